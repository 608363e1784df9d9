#include "links/federation/upstream.h"

#include <boost/json/serialize.hpp>

#include "links/keys.h"

namespace waybill::links {
namespace {

constexpr std::string_view kSetOfAll = "all";
constexpr std::string_view kMemberKey = "upstream";

/// Those that a set may overrule.
void read_options(Keys& keys, Upstream& upstream) {
  constexpr std::int64_t kLongestMs = broker::kLongestLifetime.count();
  upstream.exchange = keys.name("exchange");
  upstream.queue = keys.name("queue");
  upstream.consumer_tag = keys.name("consumer-tag");
  upstream.prefetch = keys.prefetch("prefetch-count");
  upstream.reconnect_delay = keys.reconnect_delay();
  upstream.ack_mode = keys.ack_mode();
  upstream.trusts_user_id = keys.flag("trust-user-id") == true;
  upstream.max_hops = keys.integer("max-hops", 1, INT16_MAX).value_or(1);
  upstream.cleans_up = keys.word("resource-cleanup-mode", {"default", "never"}) == "default";

  amqp::TableBuilder arguments;
  if (const auto expires = keys.integer("expires", 1, kLongestMs)) {
    arguments.add("x-expires", *expires);
  }
  if (const auto ttl = keys.integer("message-ttl", 0, kLongestMs)) {
    arguments.add(amqp::argument::kMessageTtl, *ttl);
  }
  upstream.queue_arguments =
      arguments.add(amqp::federation::kPurpose, amqp::federation::kPurposeValue)
          .add(amqp::argument::kQueueType, keys.word("queue-type", {"classic", "quorum"}))
          .release();

  // Hints for speed. Bindings never wait for each other here, nor hold deliveries up.
  (void)keys.flag("bind-nowait");
  (void)keys.word("channel-use-mode", {"multiple", "single"});
}

/// `set` is where `overrides` come from, or null.
void add_upstream(std::vector<Upstream>& all, const broker::Parameter& parameter,
                  const broker::Parameter* set = nullptr,
                  const boost::json::object& overrides = {}) {
  boost::json::value merged = parse_stored(parameter.value);
  for (const auto& [key, value] : overrides) {
    if (key != kMemberKey) merged.as_object()[key] = value;
  }
  auto upstream = Upstream::parse(merged);
  if (!upstream) return;
  upstream->name = parameter.name;
  // Whoever chooses what to read must have the right to.
  const bool is_redirected = overrides.contains("exchange") || overrides.contains("queue");
  upstream->owner = owner_of(is_redirected ? *set : parameter);
  upstream->text = serialize(merged);
  if (std::ranges::none_of(all, [&](const Upstream& one) { return one.is_same(*upstream); })) {
    all.push_back(std::move(*upstream));
  }
}

}  // namespace

Parsed<Upstream> Upstream::parse(const boost::json::value& value) {
  Keys keys(value);
  Upstream upstream{.addresses = keys.addresses("uri")};
  read_options(keys, upstream);
  return keys.finish().map([&] { return std::move(upstream); });
}

Parsed<void> Upstream::check_set(std::string_view name, const boost::json::value& value) {
  if (name == kSetOfAll)
    return tl::unexpected<std::string>("the set 'all' is built in, and cannot be changed");
  if (!value.is_array()) return tl::unexpected<std::string>("expected a list of objects");
  for (const boost::json::value& member : value.get_array()) {
    Keys keys(member);
    if (keys.name(kMemberKey).empty()) keys.refuse("'upstream' is missing");
    Upstream unused;
    read_options(keys, unused);
    if (auto valid = keys.finish(); !valid) return valid;
  }
  return {};
}

std::vector<Upstream> Upstream::of(const broker::Holder& holder) {
  namespace key = amqp::federation;
  const broker::Parameters& parameters = holder.vhost().parameters();
  const amqp::Table policy = definition_of(holder.policy());
  const auto named = [&](std::string_view name) {
    return policy.find(name).value_or(amqp::Value()).as_string();
  };
  WorkMeter& meter = holder.broker().meter();
  std::vector<Upstream> all;
  if (const auto name = named(key::kUpstreamKey)) {
    if (const auto one = parameters.find(kUpstreamComponent, *name)) add_upstream(all, *one);
  } else if (const auto text = named(key::kPatternKey); text || named(key::kSetKey) == kSetOfAll) {
    const auto pattern = access::Pattern::compile(text.value_or(""));
    for (const auto& [each, one] : parameters.of(kUpstreamComponent)) {
      if (!text || (pattern && pattern->matches(each, &meter))) add_upstream(all, *one);
    }
  } else if (const auto set =
                 parameters.find(kUpstreamSetComponent, named(key::kSetKey).value_or(""))) {
    const boost::json::value members = parse_stored(set->value);
    for (const boost::json::value& member : members.as_array()) {
      const auto one = parameters.find(kUpstreamComponent, member.at(kMemberKey).as_string());
      if (one) add_upstream(all, *one, set.get(), member.as_object());
    }
  }
  meter.add((1 + all.size()) * 10 * cost::kObject);
  return all;
}

}  // namespace waybill::links
