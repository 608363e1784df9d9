// Listing, setting and deleting policies, and what setting one would do.

#include <boost/json/serialize.hpp>

#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/objects.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

http::Response list_policies(const Call& call) {
  json::array rows;
  call.core.look([&] {
    for (const broker::Vhost* vhost : call.vhosts()) {
      for (const auto& [name, policy] : vhost->policies().all()) {
        rows.push_back(to_json(vhost->name(), *policy));
      }
    }
  });
  return list_response(call, rows);
}

http::Response show_policy(const Call& call) {
  json::object object;
  call.core.look([&] {
    const auto& policies = call.vhost().policies().all();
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

/// Adds what `policy` would do to `holder`, if it names it or an earlier version applies to it.
void add_effect(json::array& effects, const broker::Policy& policy, const broker::Holder& holder) {
  const broker::Policy* before = holder.policy();
  const bool named = policy.names(holder);
  if (!named && (before == nullptr || before->name != policy.name)) {
    return;
  }
  const broker::Policy* other = holder.vhost().policies().winner_for(holder, &policy.name).get();
  const auto foreign_key = named ? policy.foreign_key(holder) : std::nullopt;
  const bool applies = named && !foreign_key && policy.beats(other);
  const char* effect = applies       ? "applies"
                       : foreign_key ? "passed_over"
                       : named       ? "shadowed"
                                     : "released";
  json::object item{{name_of(holder.kind()), as_text(holder.name())},
                    {"effect", effect},
                    {"before", name_or_null(before)},
                    {"after", name_or_null(applies ? &policy : other)}};
  if (foreign_key) {
    item["key"] = *foreign_key;
  }
  effects.push_back(std::move(item));
}

/// These conflict even before a queue is there to show it.
json::array policies_with_same_pattern(const broker::Vhost& vhost, const broker::Policy& policy) {
  json::array rivals;
  for (const auto& [name, other] : vhost.policies().all()) {
    if (name != policy.name && policy.has_pattern_of(*other)) {
      rivals.push_back(json::object{{"name", as_text(name)}, {"wins", other->beats(&policy)}});
    }
  }
  return rivals;
}

json::array keys_without_effect(const broker::Policy& policy) {
  json::array keys;
  for (const amqp::Field field : amqp::Table(policy.definition)) {
    if (!broker::policy_key_has_effect(field.name)) {
      keys.emplace_back(field.name);
    }
  }
  return keys;
}

http::Response preview_policy(const Call& call, const broker::Policy& policy) {
  json::array effects;
  json::array rivals;
  call.core.look([&] {
    const broker::Vhost& vhost = call.vhost();
    for (const auto& [name, queue] : vhost.queues()) {
      add_effect(effects, policy, *queue);
    }
    for (const auto& [name, exchange] : vhost.exchanges()) {
      add_effect(effects, policy, *exchange);
    }
    rivals = policies_with_same_pattern(vhost, policy);
  });
  return json_response(json::object{{"items", std::move(effects)},
                                    {"same_pattern", std::move(rivals)},
                                    {"without_effect", keys_without_effect(policy)}});
}

http::Response store_policy(const Call& call) {
  const json::object body = call.body();
  const broker::Policy policy = policy_from(call["policy"], Fields(body));
  const json::object parameters = query_of(call.request);
  if (Fields(parameters).flag("dry_run")) {
    return preview_policy(call, policy);
  }
  bool is_new = false;
  call.core.change([&] {
    is_new = !call.vhost().policies().all().contains(policy.name);
    call.vhost().policies().put(policy);
  });
  if (const json::array idle = keys_without_effect(policy); !idle.empty()) {
    log::warn("in the policy '{}', these keys have no effect: {}", policy.name, serialize(idle));
  }
  return stored(is_new);
}

http::Response delete_policy(const Call& call) {
  call.core.change([&] {
    if (!call.vhost().policies().remove(call["policy"])) {
      throw not_found();
    }
  });
  return no_content();
}

}  // namespace

Routes policy_routes() {
  using enum Role;
  return {
      {"GET", "policies", management, list_policies},
      {"GET", "policies/{vhost}", management, list_policies},
      {"GET", "policies/{vhost}/{policy}", management, show_policy},
      {"PUT", "policies/{vhost}/{policy}", policymaker, store_policy},
      {"DELETE", "policies/{vhost}/{policy}", policymaker, delete_policy},
  };
}

}  // namespace waybill::admin
