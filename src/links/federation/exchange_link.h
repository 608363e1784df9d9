#pragma once

#include "links/federation/binding_mirror.h"
#include "links/federation/federation_link.h"

namespace waybill::links {

/// Has the upstream queue what the bindings here would take, and publishes that to the exchange.
///
/// The bindings upstream lead to a helper exchange in front of the queue. Each connection fills a
/// new one and then deletes the old, which drops stale bindings and leaves no gap. The names are
/// RabbitMQ's.
class ExchangeLink final : public FederationLink {
 public:
  ExchangeLink(const Environment& environment, const broker::Holder& downstream, Upstream upstream);

  void on_binding(const broker::Binding& binding, bool added) override;

 private:
  [[nodiscard]] bool prepare_source(int round) override;
  [[nodiscard]] Subscription subscription() override;
  [[nodiscard]] bool edit(Draft& draft) override;
  void tend_source() override;
  [[nodiscard]] bool on_source_failed(std::string_view why) override;
  [[nodiscard]] std::optional<OwnQueue> own_queue() const override;

  [[nodiscard]] std::string helper(char suffix) const { return queue_ + ' ' + suffix; }
  void declare_helper();
  /// True if nothing was left to send.
  [[nodiscard]] bool send_bindings();
  /// Empty if the binding travels no further.
  [[nodiscard]] std::optional<std::string> arguments_upstream(amqp::Table arguments) const;

  std::string cluster_name_;
  std::string queue_;
  char suffix_ = 'A';
  bool uses_fanout_ = false;  ///< The upstream lacks the helper's own type.
  bool has_switched_ = false;
  std::optional<BindingMirror> mirror_;  ///< While it has a helper.
  std::array<std::string, 2> entries_;   ///< For `x-received-from`, by whether it is redelivered.
  session::Deadline next_check_{[this] { wake(); }};
};

}  // namespace waybill::links
