#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "broker/topology_watcher.h"
#include "links/federation/federation_link.h"
#include "links/leaving_links.h"

namespace waybill::links {

/// Runs one link for each upstream that a policy gives an exchange or queue.
class Federation final : private broker::Task, private broker::TopologyWatcher {
 public:
  using Key = std::pair<Kind, std::string>;
  using ByPosition = std::map<std::size_t, std::unique_ptr<FederationLink>>;
  using ByHolder = std::map<Key, ByPosition>;

  Federation(const Environment& environment, LeavingLinks& leaving);
  ~Federation() override;

  [[nodiscard]] const ByHolder& in(std::string_view vhost) const;
  /// Has that link replaced by a new one.
  void restart(const std::string& vhost, const Key& holder, const std::string& id);

 private:
  void on_changed(broker::Holder& holder) override;
  void on_binding(const broker::Binding& binding, bool added) override;
  void on_demand_changed(broker::Queue& queue) override;

  [[nodiscard]] const ByPosition& links_of(const broker::Holder& holder) const;
  [[nodiscard]] Progress run() override;
  /// Makes the holder's links what they should be. `restarted` is the id of one not to keep.
  void update(const std::string& vhost_name, const Key& key, std::string_view restarted = {});

  Environment environment_;
  broker::Broker& broker_;
  LeavingLinks& leaving_;
  std::map<std::string, ByHolder, std::less<>> by_vhost_;
  std::set<std::pair<std::string, Key>> stale_;
};

}  // namespace waybill::links
