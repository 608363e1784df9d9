#include "links/federation/exchange_link.h"

#include "base/text.h"
#include "broker/routing/federation_router.h"

namespace waybill::links {
namespace {

namespace names = amqp::federation;

constexpr int kBindingsAtOnce = 128;
/// Nothing tells a link that its helper has been deleted.
constexpr auto kCheckHelperEvery = std::chrono::seconds(30);

/// Leaves room for a helper's suffix.
std::string short_enough(std::string name) {
  constexpr std::size_t kNameBytesMax = amqp::kShortStringMax - 2;
  if (name.size() <= kNameBytesMax) return name;
  const std::string digest = hex_digest(name);
  return std::string(whole_characters(name, kNameBytesMax - digest.size())) + digest;
}

}  // namespace

ExchangeLink::ExchangeLink(const Environment& environment, const broker::Holder& downstream,
                           Upstream upstream)
    : FederationLink(environment, downstream, std::move(upstream)),
      cluster_name_(sessions().cluster_name()),
      queue_(fmt::format("federation: {} -> {}", upstream_name(), cluster_name_)) {
  if (this->upstream().addresses.front().url.vhost != vhost_name()) {
    queue_ += fmt::format(":{}:{}", vhost_name(), name());
  } else if (upstream_name() != name()) {
    queue_ += ':' + name();
  }
  queue_ = short_enough(std::move(queue_));
}

std::optional<Link::OwnQueue> ExchangeLink::own_queue() const {
  return OwnQueue{queue_, upstream().queue_arguments, upstream().cleans_up};
}

bool ExchangeLink::prepare_source(int round) {
  if (round == 0) {
    mirror_.reset();
    has_switched_ = false;
    source().add(Find{Kind::queue,
                      {.name = queue_, .durable = true, .arguments = upstream().queue_arguments}});
    ensure_original();
    source().add(Find{Kind::exchange, {helper('A')}, Find::IfMissing::go_on});
    return false;
  }
  if (round == 1) {
    suffix_ = source().found().existed ? 'B' : 'A';
    declare_helper();
    mirror_.emplace();
    return false;
  }
  if (has_switched_) return true;
  has_switched_ = send_bindings();
  if (has_switched_) source().add(Delete{Kind::exchange, helper(suffix_ == 'A' ? 'B' : 'A')});
  sessions().call_by(next_check_, sessions().now() + kCheckHelperEvery);
  return false;
}

void ExchangeLink::declare_helper() {
  amqp::TableBuilder arguments;
  if (!uses_fanout_) {
    arguments.add(names::kMaxHops, upstream().max_hops)
        .add(names::kDownstreamName, cluster_name_)
        .add(names::kDownstreamVhost, vhost_name());
  }
  arguments.add(names::kPurpose, names::kPurposeValue);
  source().add(Find{Kind::exchange,
                    {.name = helper(suffix_),
                     .type = std::string(uses_fanout_ ? "fanout" : names::kExchangeType),
                     .durable = true,
                     .auto_delete = true,
                     .internal = true,
                     .arguments = arguments.release()}});
  source().add(Bind{helper(suffix_), Kind::queue, queue_});
}

bool ExchangeLink::on_source_failed(std::string_view why) {
  mirror_.reset();
  next_check_.unlink();
  return why.find(names::kExchangeType) != why.npos && !std::exchange(uses_fanout_, true);
}

void ExchangeLink::on_binding(const broker::Binding& binding, bool added) {
  if (!mirror_) return;
  mirror_->on_binding(binding, added);
  wake();
}

std::optional<std::string> ExchangeLink::arguments_upstream(amqp::Table arguments) const {
  const amqp::Array earlier = items_of(arguments.find(names::kBoundFrom).value_or(amqp::Value()));
  std::int64_t hops = upstream().max_hops;
  if (!earlier.empty()) {
    const auto before = broker::field_in(*earlier.begin(), "hops").as_integer().value_or(0);
    hops = std::clamp<std::int64_t>(before, 1, hops + 1) - 1;
  }
  if (hops == 0 ||
      broker::has_been_at(earlier, source().peer().cluster_name, source().address().url.vhost)) {
    return std::nullopt;
  }
  std::array<char, sizeof(std::uint16_t)> hops_bytes{};
  amqp::store(hops_bytes.data(), static_cast<std::uint16_t>(hops));
  amqp::TableBuilder entry;
  entry.add(names::kClusterName, cluster_name_)
      .add(names::kVhost, vhost_name())
      .add("exchange", fmt::format("{}:{} {}", vhost_name(), name(), suffix_))
      .add("hops", amqp::Value{amqp::FieldType::int16, {hops_bytes.data(), hops_bytes.size()}});
  amqp::ArrayBuilder entries;
  entries.add(entry.view());
  for (const amqp::Value item : earlier) entries.add(item);
  return amqp::TableBuilder()
      .add_all_except(arguments, names::kBoundFrom)
      .add(names::kBoundFrom, entries.view())
      .release();
}

bool ExchangeLink::send_bindings() {
  const auto* exchange = static_cast<const broker::Exchange*>(downstream());
  // While it is deleted, its bindings go one by one, and the upstream need not hear of each.
  if (exchange == nullptr) return true;
  int steps = 0;
  for (; steps < kBindingsAtOnce; ++steps) {
    const bool has_read = mirror_->read_next(*exchange);
    const auto change = mirror_->next_change();
    if (!change && !has_read) break;
    auto arguments = change ? arguments_upstream(amqp::Table(change->arguments)) : std::nullopt;
    if (!arguments) continue;
    source().add(Bind{upstream_name(), Kind::exchange, helper(suffix_), change->routing_key,
                      std::move(*arguments), !change->is_bound});
  }
  return steps == 0;
}

void ExchangeLink::tend_source() {
  if (!send_bindings()) return wake();
  if (next_check_.is_linked()) return;
  source().add(Find{Kind::exchange, {helper(suffix_)}, Find::IfMissing::fail});
  sessions().call_by(next_check_, sessions().now() + kCheckHelperEvery);
}

Subscription ExchangeLink::subscription() {
  for (const bool redelivered : {false, true}) {
    entries_[redelivered ? 1 : 0] = amqp::TableBuilder()
                                        .add("uri", source().address().shown)
                                        .add("exchange", upstream_name())
                                        .add("redelivered", redelivered)
                                        .add(names::kClusterName, source().peer().cluster_name)
                                        .add(names::kVhost, source().address().url.vhost)
                                        .release();
  }
  return {queue_, consumer_tag(), {}, upstream().prefetch};
}

bool ExchangeLink::edit(Draft& draft) {
  const amqp::Array earlier = items_of(draft.header(names::kReceivedFrom));
  if (!broker::may_travel_on(earlier, upstream().max_hops, cluster_name_, vhost_name())) {
    return false;
  }
  draft.exchange = name();
  mark_received(draft, amqp::Table(entries_[draft.redelivered ? 1 : 0]), earlier);
  return true;
}

}  // namespace waybill::links
