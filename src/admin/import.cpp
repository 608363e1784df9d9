#include "admin/import.h"

#include <algorithm>

#include "admin/refusal.h"
#include "broker/checks.h"
#include "broker/routing/bindings.h"

namespace waybill::admin {
namespace {

const access::Grant* present_grant(const access::User& user, const DefinitionsFile::Grant& item) {
  if (!item.exchange) {
    return user.grant_in(item.vhost);
  }
  const auto in_vhost = user.topic_grants.find(item.vhost);
  if (in_vhost == user.topic_grants.end() || !in_vhost->second.contains(*item.exchange)) {
    return nullptr;
  }
  return &in_vhost->second.at(*item.exchange);
}

}  // namespace

Import::Import(broker::Broker& broker, const DefinitionsFile& file, Existing existing)
    : broker_(broker), existing_(existing), omissions_(file.omissions) {
  plan_each(file.vhosts);
  plan_each(file.users);
  spare_last_administrators();
  plan_each(file.grants);
  plan_each(file.policies);
  plan_each(file.holders);
  plan_each(file.bindings);
}

template <typename Item>
void Import::plan_each(const DefinitionsFile::Section<Item>& section) {
  for (const auto& [label, item] : section) {
    try {
      plan(item);
    } catch (const Refusal& refusal) {
      omissions_.unsupported.push_back(fmt::format("{}: {}", label, refusal.what()));
    }
  }
}

void Import::require_may_update(bool differs, std::string_view what) const {
  if (differs && existing_ != Existing::update) {
    throw bad_request("it exists, and keeps its own {}", what);
  }
}

void Import::require_may_add(bool missing) const {
  if (missing && existing_ == Existing::keep_deletions) {
    throw bad_request("it has been deleted since this file was applied");
  }
}

broker::Vhost* Import::require_vhost(const std::string& name) const {
  broker::Vhost* vhost = broker_.find_vhost(name);
  if (vhost == nullptr && !vhosts_.contains(name)) {
    throw bad_request("vhost '{}' neither exists nor is imported", name);
  }
  return vhost;
}

broker::Declaration Import::require_end(const Key& key) const {
  if (const auto planned = holders_.find(key); planned != holders_.end()) {
    return *planned->second;
  }
  const auto& [vhost_name, kind, name] = key;
  const broker::Vhost* vhost = require_vhost(vhost_name);
  if (const broker::Holder* holder = vhost != nullptr ? find_holder(*vhost, kind, name) : nullptr) {
    if (holder->declaration().exclusive_to != 0) {
      throw refusal_of(broker::refuse_locked(*holder).value());
    }
    return holder->declaration();
  }
  const std::string_view standard_type = broker::standard_exchange_type(name);
  if (kind == broker::Kind::queue || standard_type.empty()) {
    throw bad_request("{} '{}' neither exists nor is imported", name_of(kind), name);
  }
  return {name, std::string(standard_type)};
}

void Import::plan(const DefinitionsFile::Vhost& item) {
  const broker::Vhost* found = broker_.find_vhost(item.name);
  const broker::Vhost::Info info = item.info(found ? found->info() : broker::Vhost::Info());
  require_may_update(found && to_json(found->info()) != to_json(info), "settings");
  vhosts_[item.name] = info;
}

void Import::plan(const DefinitionsFile::User& item) {
  const access::User* found = broker_.users().find(item.name);
  require_may_add(found == nullptr);
  const access::User user{item.name,
                          item.password.value_or(found ? found->password : access::PasswordHash()),
                          item.tags.value_or(found ? found->tags : std::vector<std::string>())};
  require_may_update(found && (found->password != user.password || found->tags != user.tags),
                     "password and tags");
  users_[item.name] = user;
}

void Import::spare_last_administrators() {
  if (std::ranges::any_of(users_, [](const auto& one) { return one.second.can_administer(); })) {
    return;
  }
  const auto is_imported = [this](const std::string& name) { return users_.contains(name); };
  for (const std::string& name : broker_.users().last_administrators(is_imported)) {
    users_.erase(name);
    omissions_.unsupported.push_back(
        fmt::format("user '{}': no administrator who can log in would remain", name));
  }
}

void Import::plan(const DefinitionsFile::Grant& item) {
  require_vhost(item.vhost);
  const access::User* user = broker_.users().find(item.user);
  if (user == nullptr && !users_.contains(item.user)) {
    throw bad_request("user '{}' neither exists nor is imported", item.user);
  }
  if (item.exchange) {
    or_refuse(access::Grant::compile_topic(item.permission, item.user, item.vhost));
  }
  const access::Grant* found = user != nullptr ? present_grant(*user, item) : nullptr;
  require_may_add(found == nullptr);
  require_may_update(found && found->permission() != item.permission, "patterns");
  grants_.push_back(&item);
}

void Import::plan(const DefinitionsFile::Policy& item) {
  if (const broker::Vhost* vhost = require_vhost(item.vhost)) {
    const auto found = vhost->policies().all().find(item.policy.name);
    require_may_add(found == vhost->policies().all().end());
    require_may_update(found != vhost->policies().all().end() && *found->second != item.policy,
                       "settings");
  }
  policies_.push_back(&item);
}

void Import::plan(const DefinitionsFile::Holder& item) {
  broker::Vhost fresh(broker_, {}, item.vhost, {});
  broker::Vhost* found = require_vhost(item.vhost);
  broker::Vhost& vhost = found != nullptr ? *found : fresh;
  // The answer depends on the default queue type, which the file may be about to change.
  const auto planned = vhosts_.find(item.vhost);
  const broker::Vhost::Info& info = planned != vhosts_.end() ? planned->second : vhost.info();
  or_refuse(check_declare(vhost, info.default_queue_type, item.kind, item.declaration));
  holders_[{item.vhost, item.kind, item.declaration.name}] = &item.declaration;
}

void Import::plan(const BindingCopy& item) {
  require_end({item.vhost, item.kind, item.destination});
  const auto source = require_end({item.vhost, broker::Kind::exchange, item.source});
  const auto router = broker::make_router(broker::Exchange::routing_type(source));
  or_refuse(router->check(amqp::Table(item.arguments)));
  bindings_.push_back(&item);
}

void Import::apply(std::string_view maker) const {
  for (const auto& [name, info] : vhosts_) {
    put_vhost(broker_, name, info, maker);
  }
  access::Users& users = broker_.users();
  for (const auto& [name, user] : users_) {
    users.put(name, user.password, user.tags);
  }
  for (const DefinitionsFile::Grant* item : grants_) {
    const auto& [user, vhost, exchange, permission] = *item;
    exchange ? users.grant_topic(user, vhost, *exchange, permission)
             : users.grant(user, vhost, permission);
  }
  for (const DefinitionsFile::Policy* item : policies_) {
    broker_.find_vhost(item->vhost)->policies().put(item->policy);
  }
  for (const auto& [key, declaration] : holders_) {
    declare(*broker_.find_vhost(std::get<0>(key)), std::get<1>(key), *declaration);
  }
  for (const BindingCopy* binding : bindings_) {
    broker::Vhost& vhost = *broker_.find_vhost(binding->vhost);
    or_refuse(broker::Bindings::bind(*vhost.find_exchange(binding->source),
                                     *find_holder(vhost, binding->kind, binding->destination),
                                     binding->routing_key, amqp::Table(binding->arguments)));
  }
}

}  // namespace waybill::admin
