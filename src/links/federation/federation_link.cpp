#include "links/federation/federation_link.h"

#include "base/text.h"

namespace waybill::links {
namespace {

Link::Plan federation_plan(const broker::Holder& downstream, const Upstream& upstream) {
  const Address here{.url = {.has_host = false, .vhost = downstream.vhost().name()},
                     .shown = "this broker"};
  // What is bound to an exchange may have gone since the message was queued for it.
  return {
      {fmt::format("federation link from upstream '{}' to {}", upstream.name, downstream.label()),
       upstream.ack_mode, downstream.kind() == Kind::queue},
      {upstream.addresses, upstream.owner},
      {{here}, broker_as_owner()},
      upstream.reconnect_delay};
}

}  // namespace

FederationLink::FederationLink(const Environment& environment, const broker::Holder& downstream,
                               Upstream upstream)
    : Link(environment, downstream.vhost().id(), federation_plan(downstream, upstream)),
      upstream_(std::move(upstream)),
      downstream_id_(downstream.id()),
      kind_(downstream.kind()),
      name_(downstream.name()),
      vhost_name_(downstream.vhost().name()),
      original_(downstream.declaration()),
      consumer_tag_(upstream_.consumer_tag.empty() ? "federation-link-" + upstream_.name
                                                   : upstream_.consumer_tag) {
  const std::string& chosen = kind_ == Kind::queue ? upstream_.queue : upstream_.exchange;
  if (!chosen.empty()) original_.name = chosen;
  original_.exclusive_to = 0;
  consumer_tag_ = whole_characters(consumer_tag_, amqp::kShortStringMax);
  id_ = hex_digest(label() + original_.name).substr(0, 8);
}

void FederationLink::mark_received(Draft& draft, amqp::Table entry, amqp::Array older) const {
  draft.prepend_to_header(amqp::federation::kReceivedFrom, entry, older);
  if (!upstream_.trusts_user_id) draft.edit_properties().user_id.reset();
}

}  // namespace waybill::links
