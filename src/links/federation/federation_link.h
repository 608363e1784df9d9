#pragma once

#include "links/federation/upstream.h"

namespace waybill::links {

/// Brings messages from one upstream to one exchange or queue of this broker.
class FederationLink : public Link {
 public:
  [[nodiscard]] const Upstream& upstream() const { return upstream_; }
  /// Of the exchange or queue upstream.
  [[nodiscard]] const std::string& upstream_name() const { return original_.name; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Names it in the API.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& consumer_tag() const { return consumer_tag_; }
  [[nodiscard]] bool serves(const broker::Holder& holder) const {
    return holder.id() == downstream_id_;
  }

  virtual void on_binding(const broker::Binding& /*binding*/, bool /*added*/) {}

 protected:
  FederationLink(const Environment& environment, const broker::Holder& downstream,
                 Upstream upstream);

  /// Null once it is deleted.
  [[nodiscard]] broker::Holder* downstream() const {
    return broker().registry().find(downstream_id_);
  }
  [[nodiscard]] const std::string& vhost_name() const { return vhost_name_; }
  /// Declares the upstream exchange or queue like the one here, if it is missing.
  void ensure_original() { source().add(Find{kind_, original_}); }
  /// Adds `entry` to `x-received-from`, and takes out a `user_id` that is not trusted.
  void mark_received(Draft& draft, amqp::Table entry, amqp::Array older) const;

 private:
  [[nodiscard]] std::uint64_t identity() const final { return raw(downstream_id_); }

  Upstream upstream_;
  broker::ObjectId downstream_id_;
  Kind kind_;
  std::string name_;
  std::string vhost_name_;
  broker::Declaration original_;
  std::string id_;
  std::string consumer_tag_;
};

}  // namespace waybill::links
