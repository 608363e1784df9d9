#include "links/federation/federation.h"

#include "broker/holder_walk.h"
#include "links/federation/exchange_link.h"
#include "links/federation/queue_link.h"

namespace waybill::links {
namespace {

/// What federation has declared itself is passed over, or a wide policy would never end.
bool wants_links(const broker::Holder& holder) {
  const broker::Declaration& declaration = holder.declaration();
  return !holder.deleted() && holder.settings().federated && !declaration.internal &&
         !declaration.table().find(amqp::federation::kPurpose);
}

broker::Holder* find_holder(broker::Vhost* vhost, const Federation::Key& key) {
  if (vhost == nullptr) return nullptr;
  if (key.first == Kind::queue) return vhost->find_queue(key.second);
  return vhost->find_exchange(key.second);
}

}  // namespace

Federation::Federation(const Environment& environment, LeavingLinks& leaving)
    : Task(broker::Stage::background, {}),
      environment_(environment),
      broker_(environment.sessions.broker()),
      leaving_(leaving) {
  broker_.registry().watch(this);
  const auto look_through = [this](broker::Vhost& vhost, const auto&... /*parameter*/) {
    if (!vhost.deleted()) visit_in_slices(vhost, [this](auto& holder) { on_changed(holder); });
  };
  for (const std::string_view component : {kUpstreamComponent, kUpstreamSetComponent}) {
    broker_.parameter_watchers().watch(component, look_through);
  }
  for (const auto& [name, vhost] : broker_.vhosts()) {
    if (!vhost->parameters().of(kUpstreamComponent).empty()) look_through(*vhost);
  }
}

Federation::~Federation() {
  broker_.registry().watch(nullptr);
  for (const std::string_view component : {kUpstreamComponent, kUpstreamSetComponent}) {
    broker_.parameter_watchers().watch(component, nullptr);
  }
}

const Federation::ByHolder& Federation::in(std::string_view vhost) const {
  static const ByHolder kNone;
  const auto found = by_vhost_.find(vhost);
  return found != by_vhost_.end() ? found->second : kNone;
}

const Federation::ByPosition& Federation::links_of(const broker::Holder& holder) const {
  static const ByPosition kNone;
  const ByHolder& all = in(holder.vhost().name());
  const auto found = all.empty() ? all.end() : all.find({holder.kind(), holder.name()});
  return found != all.end() ? found->second : kNone;
}

void Federation::on_changed(broker::Holder& holder) {
  if (!wants_links(holder) && links_of(holder).empty()) return;
  stale_.emplace(holder.vhost().name(), Key(holder.kind(), holder.name()));
  broker_.scheduler().wake(*this);
}

void Federation::on_binding(const broker::Binding& binding, bool added) {
  for (const auto& [position, link] : links_of(*binding.source)) {
    if (link->serves(*binding.source)) link->on_binding(binding, added);
  }
}

void Federation::on_demand_changed(broker::Queue& queue) {
  for (const auto& [position, link] : links_of(queue)) link->wake();
}

void Federation::restart(const std::string& vhost, const Key& holder, const std::string& id) {
  update(vhost, holder, id);
}

Progress Federation::run() {
  while (!stale_.empty()) {
    const auto [vhost, key] = std::move(stale_.extract(stale_.begin()).value());
    update(vhost, key);
    if (broker_.meter().slice_is_used()) break;
  }
  return stale_.empty() ? Progress::done : Progress::more;
}

void Federation::update(const std::string& vhost_name, const Key& key, std::string_view restarted) {
  broker_.meter().add(cost::kObject);
  const broker::Holder* holder = find_holder(broker_.find_vhost(vhost_name), key);
  ByHolder& holders = by_vhost_[vhost_name];
  ByPosition& links = holders[key];
  ByPosition old = std::exchange(links, {});
  std::vector<FederationLink*> added;
  for (Upstream& upstream : holder != nullptr && wants_links(*holder) ? Upstream::of(*holder)
                                                                      : std::vector<Upstream>()) {
    std::unique_ptr<FederationLink>& link = links[links.size()];
    const auto kept = std::ranges::find_if(old, [&](const auto& entry) {
      const FederationLink& one = *entry.second;
      return one.serves(*holder) && one.upstream().is_same(upstream) && one.id() != restarted;
    });
    if (kept != old.end()) {
      link = std::move(old.extract(kept).mapped());
      link->wake();
    } else if (key.first == Kind::queue) {
      link = std::make_unique<QueueLink>(environment_, *holder, std::move(upstream));
      added.push_back(link.get());
    } else {
      link = std::make_unique<ExchangeLink>(environment_, *holder, std::move(upstream));
      added.push_back(link.get());
    }
  }
  for (auto& [position, link] : old) {
    const auto heir = std::ranges::find_if(links, [&link = link](const auto& entry) {
      return link->shares_queue_with(*entry.second);
    });
    leaving_.stop(std::move(link), heir != links.end() ? heir->second.get() : nullptr);
  }
  for (FederationLink* link : added) leaving_.start(*link);
  if (links.empty()) holders.erase(key);
  if (holders.empty()) by_vhost_.erase(vhost_name);
}

}  // namespace waybill::links
