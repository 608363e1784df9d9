#pragma once

#include "links/shovel/bookmark.h"
#include "links/shovel/definition.h"

namespace waybill::links {

/// Moves what a queue holds, or what an exchange routes, to a queue or an exchange.
class Shovel final : public Link {
 public:
  /// `definition` is what `parameter` says.
  Shovel(const Environment& environment, broker::Vhost& vhost, const broker::Parameter& parameter,
         ShovelDefinition definition);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const ShovelDefinition& definition() const { return definition_; }
  [[nodiscard]] Bookmark& bookmark() { return bookmark_; }

 private:
  [[nodiscard]] bool prepare_source(int round) override;
  void prepare_target(End& target) override;
  [[nodiscard]] Subscription subscription() override;
  [[nodiscard]] bool edit(Draft& draft) override;
  /// One that is made again is another, so that it can copy a stream once more.
  [[nodiscard]] std::uint64_t identity() const override { return identity_; }
  void on_stream_offset(std::int64_t settled) override { bookmark_.move_past(settled); }
  void on_limit_reached() override;
  [[nodiscard]] std::optional<OwnQueue> own_queue() const override;

  void note_stream_offset(Draft& draft);
  void set_properties(amqp::Properties& properties) const;
  void describe_route();

  std::shared_ptr<broker::Vhost> vhost_;
  std::string name_;
  ShovelDefinition definition_;
  std::string queue_;  ///< That it consumes.
  Bookmark bookmark_;
  std::uint64_t identity_;
  amqp::Properties publish_properties_;
  bool is_said_to_be_stream_;
  amqp::TableBuilder route_;  ///< Its entry in `x-shovelled`.
};

}  // namespace waybill::links
