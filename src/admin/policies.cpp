// Listing, setting and deleting policies of either tier, and what setting one would do.

#include "admin/policies.h"

#include <boost/json/serialize.hpp>
#include <map>

#include "admin/call.h"
#include "admin/definition_lists.h"
#include "admin/encoding.h"
#include "admin/footprint.h"
#include "admin/objects.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

using broker::Tier;

constexpr std::uint64_t kSummedNamesMax = 5;
constexpr std::uint64_t kSumBytes = 8U << 10U;

Tier tier_of(const Call& call) {
  return call.request.path.at(1) == "policies" ? Tier::policy : Tier::operator_policy;
}

http::Response show_policy(const Call& call) {
  json::object object;
  call.core.look([&] {
    const auto& policies = call.vhost().policies().all(tier_of(call));
    const auto found = policies.find(call["policy"]);
    if (found == policies.end()) {
      throw not_found();
    }
    object = to_json(call["vhost"], *found->second);
  });
  return json_response(object);
}

json::value name_or_null(const broker::Policy* policy) {
  return policy != nullptr ? json::string(as_text(policy->name)) : json::value();
}

/// What a policy would do to one queue or exchange.
struct PolicyEffect {
  std::string_view effect;
  const broker::Policy* before = nullptr;
  const broker::Policy* after = nullptr;
  std::optional<std::string_view> foreign_key;

  auto operator<=>(const PolicyEffect&) const = default;

  [[nodiscard]] json::object describe() const {
    json::object item{
        {"effect", effect}, {"before", name_or_null(before)}, {"after", name_or_null(after)}};
    if (foreign_key) item["key"] = *foreign_key;
    return item;
  }
};

/// Empty unless `policy` names `holder`, or an earlier version of it applies there.
std::optional<PolicyEffect> effect_on(const broker::Policy& policy, const broker::Holder& holder) {
  const broker::Policy* before = holder.policy(policy.tier);
  const bool named = policy.names(holder);
  if (!named && (before == nullptr || before->name != policy.name)) {
    return std::nullopt;
  }
  const broker::Policy* other =
      holder.vhost().policies().winner_for(holder, policy.tier, &policy.name).get();
  const auto foreign_key = named ? policy.foreign_key(holder) : std::nullopt;
  const bool applies = named && !foreign_key && policy.beats(other);
  const char* effect = applies       ? "applies"
                       : foreign_key ? "passed_over"
                       : named       ? "shadowed"
                                     : "released";
  return PolicyEffect{effect, before, applies ? &policy : other, foreign_key};
}

Listing effects_of(const Call& call, const broker::Policy& policy) {
  const auto describe = [policy](const broker::Holder& holder) -> std::optional<Item> {
    const auto effect = effect_on(policy, holder);
    if (!effect) return std::nullopt;
    json::object item = effect->describe();
    item[name_of(holder.kind())] = as_text(holder.name());
    return Item{holder.name(), [item = std::move(item)] { return copy_of(item); }};
  };
  return listing_of(holders_of(call, Reach::seen, std::nullopt), describe);
}

/// One item for all that are affected alike, with their count and the first few names.
Writer summed_effects(const Call& call, const broker::Policy& policy) {
  struct Sum {
    json::object item;
    json::array names;
    std::uint64_t count = 0;
  };
  // The policies in a key are only compared, so it does no harm if one goes meanwhile.
  std::map<std::pair<broker::Kind, PolicyEffect>, Sum> sums;
  const Visit<broker::Holder> add = [&](const broker::Holder& holder) {
    const auto effect = effect_on(policy, holder);
    if (!effect) return;
    Sum& sum = sums[{holder.kind(), *effect}];
    if (sum.count++ == 0) sum.item = effect->describe();
    if (sum.count <= kSummedNamesMax) sum.names.emplace_back(as_text(holder.name()));
  };
  visit_and_charge(call, holders_of(call, Reach::seen, std::nullopt), add,
                   [&] { return sums.size() * kSumBytes; });
  json::array items;
  for (auto& [key, sum] : sums) {
    sum.item["kind"] = name_of(key.first);
    sum.item["count"] = sum.count;
    sum.item["names"] = std::move(sum.names);
    items.push_back(std::move(sum.item));
  }
  return literal(serialize(items));
}

/// Walks the policies of each vhost. `describe` is as for `listing_of`, and also gets the vhost.
template <typename Describe>
Listing policies_as(const Call& call, Tier tier, Describe describe) {
  auto each = each_entry(
      [describe](const std::string& /*name*/, const auto& policy, const broker::Vhost& vhost,
                 const Visit<Item>& visit) {
        if (const std::optional<Item> item = describe(vhost, policy)) visit(*item);
        return false;
      },
      call.variable("key"));
  return in_vhosts<Item>(call, Reach::seen,
                         [each, tier](broker::Vhost& vhost, const auto& visit) mutable {
                           return each(vhost.policies().all(tier), vhost, visit);
                         });
}

/// `form` describes a policy of a vhost.
Listing policies_in_form(const Call& call, Tier tier,
                         json::object (*form)(std::string_view, const broker::Policy&)) {
  return policies_as(call, tier, [form](const broker::Vhost& vhost, const auto& policy) {
    return Item{policy->name, [&] {
                  return ItemCopy{
                      sizeof(*policy) + policy->definition.size(),
                      [form, name = vhost.name(), policy] { return form(name, *policy); }};
                }};
  });
}

http::Response list_policies(const Call& call) {
  return list_response(call, policies_in_form(call, tier_of(call), to_json));
}

/// These conflict even before a queue is there to show it.
Listing policies_with_same_pattern(const Call& call, const broker::Policy& policy) {
  return policies_as(call, policy.tier,
                     [policy](const auto& /*vhost*/, const auto& other) -> std::optional<Item> {
                       if (other->name == policy.name || !policy.has_pattern_of(*other))
                         return std::nullopt;
                       return Item{other->name, [&] {
                                     return copy_of(json::object{{"name", as_text(other->name)},
                                                                 {"wins", other->beats(&policy)}});
                                   }};
                     });
}

json::array keys_without_effect(const broker::Policy& policy) {
  json::array keys;
  for (const amqp::Field field : amqp::Table(policy.definition)) {
    if (!policy.has_effect(field.name)) {
      keys.emplace_back(field.name);
    }
  }
  return keys;
}

http::Response preview_policy(const Call& call, const broker::Policy& policy) {
  const bool summed = Fields(query_of(call.request)).flag("summary");
  http::Response response = written_response(
      json_object({{"without_effect", keys_without_effect(policy)}},
                  {{"items", summed ? summed_effects(call, policy)
                                    : whole_list(call, effects_of(call, policy))},
                   {"same_pattern", whole_list(call, policies_with_same_pattern(call, policy))}}));
  response.changed_nothing = true;
  return response;
}

/// Returns once the change has reached every queue and exchange, and is committed.
void change_policies(const Call& call, const std::function<void(broker::Policies&)>& change) {
  call.core.change_in_slices([&, changed = false]() mutable {
    if (!std::exchange(changed, true)) change(call.vhost().policies());
    return is_spreading_policies(call.broker(), call["vhost"]) ? broker::Progress::more
                                                               : broker::Progress::done;
  });
}

void require_room_to_group(const Call& call, const broker::Policy& policy) {
  broker::HolderWalk queues(broker::Kind::queue);
  std::uint64_t bytes = 0;
  call.core.look_in_steps([&] {
    const broker::Holder* queue = queues.next(call.vhost());
    if (queue == nullptr) {
      require_room(call, bytes, "the policy was not set");
    } else if (!queue->settings().groups.by && policy.covers(*queue)) {
      bytes += kGroupingBytes;
    }
    return queue != nullptr;
  });
}

http::Response put_named_policy(const Call& call) {
  return store_policy(call, policy_from(tier_of(call), call["policy"], Fields(call.body())));
}

http::Response delete_named_policy(const Call& call) {
  return delete_policy(call, tier_of(call), call["policy"]);
}

}  // namespace

http::Response store_policy(const Call& call, const broker::Policy& policy) {
  const json::object parameters = query_of(call.request);
  if (Fields(parameters).flag("dry_run")) {
    return preview_policy(call, policy);
  }
  if (groups_queues(policy)) require_room_to_group(call, policy);
  bool is_new = false;
  change_policies(call, [&](broker::Policies& policies) {
    is_new = !policies.all(policy.tier).contains(policy.name);
    policies.put(policy);
  });
  if (const json::array idle = keys_without_effect(policy); !idle.empty()) {
    log::warn("in the {} '{}', these keys have no effect: {}", name_of(policy.tier), policy.name,
              serialize(idle));
  }
  return stored(is_new);
}

http::Response delete_policy(const Call& call, Tier tier, std::string_view name) {
  change_policies(call, [&](broker::Policies& policies) {
    if (!policies.remove(name, tier)) {
      throw not_found();
    }
  });
  return no_content();
}

Listing policy_listing(const Call& call) { return policies_in_form(call, Tier::policy, to_json); }

Listing operator_policies_as_parameters(const Call& call) {
  return policies_in_form(call, Tier::operator_policy, to_parameter);
}

Endpoints policy_endpoints() {
  using enum Role;
  return {
      {"GET", "policies", management, list_policies},
      {"GET", "policies/{vhost}", management, list_policies},
      {"GET", "policies/{vhost}/{policy}", management, show_policy},
      {"PUT", "policies/{vhost}/{policy}", policymaker, put_named_policy},
      {"DELETE", "policies/{vhost}/{policy}", policymaker, delete_named_policy},
      {"GET", "operator-policies", management, list_policies},
      {"GET", "operator-policies/{vhost}", management, list_policies},
      {"GET", "operator-policies/{vhost}/{policy}", administrator, show_policy},
      {"PUT", "operator-policies/{vhost}/{policy}", administrator, put_named_policy},
      {"DELETE", "operator-policies/{vhost}/{policy}", administrator, delete_named_policy},
  };
}

}  // namespace waybill::admin
