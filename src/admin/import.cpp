#include "admin/import.h"

#include <algorithm>

#include "admin/components.h"
#include "admin/footprint.h"
#include "admin/refusal.h"
#include "broker/checks.h"
#include "broker/limits.h"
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

/// With compiling its patterns.
constexpr Work kGrantWork = 10 * cost::kObject;

/// What the file leaves out stays as it is.
access::User merged_user(const access::User* found, const DefinitionsFile::User& item) {
  return {item.name, item.password.value_or(found ? found->password : access::PasswordHash()),
          item.tags.value_or(found ? found->tags : std::vector<std::string>())};
}

broker::Vhost::Info merged_info(const broker::Vhost* found, const DefinitionsFile::Vhost& item) {
  return item.info(found ? found->info() : broker::Vhost::Info());
}

bool is_bound(const broker::Broker& broker, const BindingCopy& item) {
  const broker::Vhost* vhost = broker.find_vhost(item.vhost);
  if (vhost == nullptr) return false;
  broker::Exchange* source = vhost->find_exchange(item.source);
  broker::Holder* destination = find_holder(*vhost, item.kind, item.destination);
  return source != nullptr && destination != nullptr &&
         broker::Bindings::exists(*source, *destination, item.routing_key,
                                  amqp::Table(item.arguments));
}

bool is_of_user(const broker::Parameter& parameter) {
  return parameter.component == broker::kUserLimitsComponent;
}

/// Makes one item's change. It refuses, and changes nothing, if what the item needs has gone.
class ItemApplier {
 public:
  ItemApplier(broker::Broker& broker, const access::Identity& maker)
      : broker_(broker), maker_(maker) {}

  void operator()(const DefinitionsFile::Vhost& item) const {
    put_vhost(broker_, item.name, merged_info(broker_.find_vhost(item.name), item), maker_);
    broker_.meter().add(kGrantWork);
  }
  void operator()(const DefinitionsFile::User& item) const {
    const access::User user = merged_user(broker_.users().find(item.name), item);
    broker_.users().put(user.name, user.password, user.tags);
  }
  void operator()(const DefinitionsFile::Grant& item) const {
    const auto& [user, vhost_name, exchange, permission] = item;
    std::ignore = vhost(vhost_name);
    if (broker_.users().find(user) == nullptr) throw bad_request("its user has been deleted");
    exchange ? broker_.users().grant_topic(user, vhost_name, *exchange, permission)
             : broker_.users().grant(user, vhost_name, permission);
    broker_.meter().add(kGrantWork);
  }
  void operator()(const DefinitionsFile::Policy& item) const {
    vhost(item.vhost).policies().put(item.policy);
  }
  void operator()(const DefinitionsFile::Holder& item) const {
    declare(vhost(item.vhost), item.kind, item.declaration);
  }
  void operator()(const BindingCopy& item) const {
    broker::Exchange* source = vhost(item.vhost).find_exchange(item.source);
    broker::Holder* destination = find_holder(vhost(item.vhost), item.kind, item.destination);
    if (source == nullptr || destination == nullptr ||
        destination->declaration().exclusive_to != 0) {
      throw bad_request("one of its ends has been deleted");
    }
    or_refuse(broker::Bindings::bind(*source, *destination, item.routing_key,
                                     amqp::Table(item.arguments)));
  }
  void operator()(const DefinitionsFile::Parameter& item) const {
    broker::Parameter parameter = item.parameter;
    if (is_of_user(parameter) && broker_.users().find(parameter.name) == nullptr) {
      throw bad_request("its user has been deleted");
    }
    broker::Parameters& all = item.vhost ? vhost(*item.vhost).parameters() : broker_.parameters();
    // One that is there already keeps the rights of whoever set it.
    const auto before = all.find(parameter.component, parameter.name);
    if (before && value_of(*before) == value_of(parameter)) return;
    parameter.set_author(maker_);
    all.put(std::move(parameter));
  }

 private:
  [[nodiscard]] broker::Vhost& vhost(std::string_view name) const {
    broker::Vhost* found = broker_.find_vhost(name);
    if (found == nullptr) throw bad_request("its vhost has been deleted");
    return *found;
  }

  broker::Broker& broker_;
  const access::Identity& maker_;
};

}  // namespace

Import::Import(broker::Broker& broker, const DefinitionsFile& file, Existing existing)
    : broker_(broker),
      file_(file),
      existing_(existing),
      end_(file.vhosts.size() + file.users.size() + file.grants.size() + file.limits.size() +
           file.policies.size() + file.holders.size() + file.bindings.size() +
           file.parameters.size()),
      fits_whole_(file.omissions.unsupported.empty()) {}

template <typename Act>
bool Import::attempt(Position position, const Act& act) {
  broker_.meter().add(cost::kObject);
  bool succeeded = false;
  const auto is_in = [&](const auto& section) {
    if (position >= section.size()) {
      position -= section.size();
      return false;
    }
    const auto& [label, item] = section[position];
    try {
      act(item);
      succeeded = true;
    } catch (const Refusal& refusal) {
      misfits_.push_back(fmt::format("{}: {}", label, refusal.what()));
      broker_.meter().add(3 * cost::kObject);
    }
    return true;
  };
  std::ignore = is_in(file_.vhosts) || is_in(file_.users) || is_in(file_.grants) ||
                is_in(file_.limits) || is_in(file_.policies) || is_in(file_.holders) ||
                is_in(file_.bindings) || is_in(file_.parameters);
  return succeeded;
}

bool Import::check_next() {
  if (fits_.size() == end_) return false;
  fits_.push_back(attempt(fits_.size(), [this](const auto& item) { check(item); }));
  if (fits_.size() == file_.vhosts.size() + file_.users.size()) spare_last_administrators();
  fits_whole_ &= misfits_.empty();
  return true;
}

bool Import::apply_next(const access::Identity& maker) {
  if (applied_ < end_) {
    was_overtaken_ |= fits_[applied_] && !attempt(applied_, ItemApplier(broker_, maker));
    ++applied_;
    return true;
  }
  if (spread_ == file_.policies.size()) return false;
  if (!is_spreading_policies(broker_, file_.policies[spread_].second.vhost)) {
    ++spread_;
  } else {
    broker_.meter().add(10 * cost::kObject);  // Leaves the turn to the spreading.
  }
  return true;
}

void Import::apply_all(std::string_view maker) {
  while (applied_ < end_) std::ignore = apply_next({std::string(maker)});
}

Omissions Import::omissions() const {
  Omissions all = file_.omissions;
  all.unsupported.insert(all.unsupported.end(), misfits_.begin(), misfits_.end());
  return all;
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

broker::Vhost* Import::require_vhost(std::string_view name) const {
  broker::Vhost* vhost = broker_.find_vhost(name);
  if (vhost == nullptr && !default_queue_types_.contains(name)) {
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
  const bool is_for_events = vhost_name == broker::kEventVhost && name == broker::kEventExchange;
  const std::string_view standard_type =
      is_for_events ? "topic" : broker::standard_exchange_type(name);
  if (kind == broker::Kind::queue || standard_type.empty()) {
    throw bad_request("{} '{}' neither exists nor is imported", name_of(kind), name);
  }
  return {std::string(name), std::string(standard_type)};
}

void Import::check(const DefinitionsFile::Vhost& item) {
  const broker::Vhost* found = broker_.find_vhost(item.name);
  const broker::Vhost::Info info = merged_info(found, item);
  broker_.meter().add(2 * cost::kObject);
  require_may_update(found && to_json(found->info()) != to_json(info), "settings");
  new_bytes_ += found == nullptr ? kVhostBytes + info.description.size() : 0;
  default_queue_types_[item.name] = info.default_queue_type;
}

void Import::check(const DefinitionsFile::User& item) {
  const access::User* found = broker_.users().find(item.name);
  require_may_add(found == nullptr);
  const access::User user = merged_user(found, item);
  require_may_update(found && (found->password != user.password || found->tags != user.tags),
                     "password and tags");
  new_bytes_ += found == nullptr ? kRecordBytes : 0;
  users_[item.name] = fits_.size();
  brings_administrator_ |= user.can_administer();
}

void Import::spare_last_administrators() {
  if (brings_administrator_ || users_.empty()) return;
  broker_.meter().add(broker_.users().all().size() * cost::kMessage);
  const auto is_imported = [this](const std::string& name) { return users_.contains(name); };
  for (const std::string& name : broker_.users().last_administrators(is_imported)) {
    fits_[users_.extract(name).mapped()] = false;
    misfits_.push_back(
        fmt::format("user '{}': no administrator who can log in would remain", name));
  }
}

void Import::check(const DefinitionsFile::Grant& item) {
  require_vhost(item.vhost);
  const access::User* user = broker_.users().find(item.user);
  if (user == nullptr && !users_.contains(item.user)) {
    throw bad_request("user '{}' neither exists nor is imported", item.user);
  }
  if (item.exchange) {
    or_refuse(access::Grant::compile_topic(item.permission, item.user, item.vhost));
    broker_.meter().add(kGrantWork);
  }
  const access::Grant* found = user != nullptr ? present_grant(*user, item) : nullptr;
  require_may_add(found == nullptr);
  require_may_update(found && found->permission() != item.permission, "patterns");
  new_bytes_ += found == nullptr ? kRecordBytes : 0;
}

void Import::check(const DefinitionsFile::Policy& item) {
  if (groups_queues(item.policy)) grouping_policies_.emplace(item.vhost, &item.policy);
  if (const broker::Vhost* vhost = require_vhost(item.vhost)) {
    const broker::Policies::All& policies = vhost->policies().all(item.policy.tier);
    const auto found = policies.find(item.policy.name);
    require_may_add(found == policies.end());
    require_may_update(found != policies.end() && *found->second != item.policy, "settings");
    if (found != policies.end()) return;
  }
  new_bytes_ += kRecordBytes + item.policy.definition.size();
}

bool Import::may_be_grouped_by_policy(const broker::Vhost& vhost,
                                      const DefinitionsFile::Holder& item) {
  const auto groups = [&](const auto& entry) {
    const broker::Policy& policy = *entry.second;
    broker_.meter().add(cost::kRow);
    return groups_queues(policy) && policy.pattern.matches(item.declaration.name, &broker_.meter());
  };
  const auto [first, last] = grouping_policies_.equal_range(item.vhost);
  return item.kind == broker::Kind::queue &&
         (std::any_of(first, last, groups) || std::ranges::any_of(vhost.policies().all(), groups) ||
          std::ranges::any_of(vhost.policies().all(broker::Tier::operator_policy), groups));
}

void Import::count_new_queue(const broker::Vhost& vhost, const DefinitionsFile::Holder& item) {
  auto limit = broker::vhost_limit(vhost, broker::kMaxQueues);
  // The file may raise the limit. A lower one does not hold for it, or an export that was made
  // after lowering the limit could not be restored.
  if (const auto planned = vhost_limits_.find(item.vhost);
      planned != vhost_limits_.end() && limit) {
    limit = std::max(*limit,
                     broker::limit_in(planned->second, broker::kMaxQueues).value_or(UINT64_MAX));
  }
  std::uint64_t& added = new_queues_[item.vhost];
  or_refuse(check_queue_limit(vhost, item.declaration.name, vhost.queues().size() + added, limit));
  ++added;
}

void Import::check(const DefinitionsFile::Holder& item) {
  broker::Vhost fresh(broker_, {}, item.vhost, {});
  broker::Vhost* found = require_vhost(item.vhost);
  broker::Vhost& vhost = found != nullptr ? *found : fresh;
  // The answer depends on the default queue type, which the file may be about to change.
  const auto planned = default_queue_types_.find(item.vhost);
  const std::string& default_type =
      planned != default_queue_types_.end() ? planned->second : vhost.info().default_queue_type;
  or_refuse(check_declare(vhost, default_type, item.kind, item.declaration));
  broker_.meter().add(item.declaration.arguments.size());
  if (find_holder(vhost, item.kind, item.declaration.name) == nullptr) {
    if (item.kind == broker::Kind::queue) count_new_queue(vhost, item);
    const broker::Settings settings = resolve_settings(item.kind, item.declaration.table(), {});
    new_bytes_ +=
        kHolderBytes + (2 * item.declaration.arguments.size()) +
        (settings.max_priority * kPriorityBytes) +
        (settings.groups.by || may_be_grouped_by_policy(vhost, item) ? kGroupingBytes : 0);
  }
  holders_[{item.vhost, item.kind, item.declaration.name}] = &item.declaration;
}

void Import::check(const BindingCopy& item) {
  require_end({item.vhost, item.kind, item.destination});
  const auto source = require_end({item.vhost, broker::Kind::exchange, item.source});
  const auto router = broker::make_router(broker::Exchange::routing_type(source));
  or_refuse(router->check_route(item.kind, item.routing_key));
  or_refuse(router->check(amqp::Table(item.arguments)));
  if (!is_bound(broker_, item)) new_bytes_ += kRecordBytes + (2 * item.arguments.size());
}

void Import::check(const DefinitionsFile::Parameter& item) {
  const auto& [vhost_name, parameter] = item;
  if (is_of_user(parameter) && broker_.users().find(parameter.name) == nullptr &&
      !users_.contains(parameter.name)) {
    throw bad_request("its limits are left out with it");
  }
  std::shared_ptr<const broker::Parameter> found;
  if (!vhost_name) {
    found = broker_.parameters().find(parameter.component, parameter.name);
  } else if (const broker::Vhost* vhost = require_vhost(*vhost_name)) {
    found = vhost->parameters().find(parameter.component, parameter.name);
  }
  broker_.meter().add(parameter.value.size());
  const bool differs = found && value_of(*found) != value_of(parameter);
  require_may_add(!found);
  require_may_update(differs, "value");
  if (!found || differs) new_bytes_ += footprint_of(parameter);
  if (parameter.component == broker::kVhostLimitsComponent) vhost_limits_[*vhost_name] = &parameter;
}

}  // namespace waybill::admin
