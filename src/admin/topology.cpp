// A piece of the graph of queues and exchanges that is small enough to draw.

#include <algorithm>
#include <array>
#include <map>

#include "admin/encoding.h"
#include "admin/holder_json.h"
#include "admin/selection.h"
#include "broker/routing/dead_ends.h"

namespace waybill::admin {
namespace {

using broker::Holder;
using broker::Kind;
using broker::ObjectId;

constexpr std::size_t kNodesMax = 60;
/// Of each node, so that an exchange with thousands of queues hides no others.
constexpr std::size_t kEdgesFollowed = 12;
constexpr std::size_t kEdgeKeysMax = 10;

/// Where a queue sends its dead letters, or an exchange what it cannot route.
struct Fallback {
  Kind kind{};
  std::string_view name;
  const Holder* holder = nullptr;  ///< Null if it does not exist.
};

std::optional<Fallback> fallback_of(const Holder& from) {
  const broker::Settings& settings = from.settings();
  const auto& exchange =
      from.kind() == Kind::queue ? settings.dead_letter_exchange : settings.alternate_exchange;
  if (!exchange) return std::nullopt;
  if (const auto& key = settings.dead_letter_key; exchange->empty() && key) {
    return Fallback{Kind::queue, *key, from.vhost().find_queue(*key)};
  }
  return Fallback{Kind::exchange, *exchange, from.vhost().find_exchange(*exchange)};
}

using Bindings = std::set<broker::Binding, broker::Exchange::BindingOrder>;

const Bindings& outbound_of(const Holder& holder) {
  static const Bindings kNone;
  return holder.kind() == Kind::exchange ? static_cast<const broker::Exchange&>(holder).bindings()
                                         : kNone;
}

/// The first binding to `to`, or with `past` the first one after those.
auto find_bindings(const Bindings& all, const Holder& to, bool past = false) {
  const ObjectId id{raw(to.id()) + (past ? 1 : 0)};
  return all.lower_bound(broker::Exchange::BindingOrder::Key(to.kind(), to.name(), id, "", ""));
}

/// Chooses the nodes: those whose name matches, faults first, each with the paths through it.
class NodeChoice {
 public:
  NodeChoice(const Call& call, std::string filter) : call_(call), filter_(std::move(filter)) {
    visit_all(call, holders_of(call, Reach::seen, std::nullopt),
              [this](const Holder& holder) { consider(holder); });
    for (const std::vector<ObjectId>& ranked : seeds_) {
      for (const ObjectId seed : ranked) {
        if (!is_full()) call.core.look([&] { take_paths_through(seed); });
      }
    }
    // Nothing lists the queues that dead-letter into a holder, so they take a second walk.
    if (is_full() || filter_.empty()) return;
    visit_all(call, holders_of(call, Reach::seen, std::nullopt),
              [this](const Holder& holder) { take_if_it_feeds(holder); });
  }

  std::vector<ObjectId> taken;
  std::uint64_t total = 0;
  std::uint64_t dead_ends = 0;  ///< Among those that match.

 private:
  enum Rank : std::uint8_t { kNamed, kFaulty, kConnected, kAlone, kRanks };
  enum class Way : bool { onward, back };

  [[nodiscard]] bool is_full() const { return taken.size() == kNodesMax; }

  void consider(const Holder& holder) {
    const std::string& name = holder.name();
    const bool connected =
        !holder.inbound().empty() || !outbound_of(holder).empty() || fallback_of(holder);
    const auto* queue =
        holder.kind() == Kind::queue ? static_cast<const broker::Queue*>(&holder) : nullptr;
    if (queue == nullptr && !connected && (name.empty() || name.starts_with("amq."))) return;
    ++total;
    if (!has_part(name, filter_, call_.broker().meter())) return;
    const bool dead_end = queue != nullptr && find_dead_end(*queue);
    dead_ends += dead_end ? 1 : 0;
    const bool faulty = dead_end || (queue != nullptr && queue->requeue_loop() != nullptr);
    const Rank rank = name == filter_ ? kNamed : faulty ? kFaulty : connected ? kConnected : kAlone;
    if (seeds_[rank].size() < kNodesMax) seeds_[rank].push_back(holder.id());
  }

  void take_paths_through(ObjectId seed) {
    if (const Holder* holder = call_.broker().registry().find(seed)) {
      take_path(*holder, Way::onward);
      take_path(*holder, Way::back);
    }
  }

  void take_if_it_feeds(const Holder& holder) {
    const auto to = fallback_of(holder);
    const auto fed = to && to->holder != nullptr ? feeders_.find(to->holder->id()) : feeders_.end();
    if (fed != feeders_.end() && fed->second++ < kEdgesFollowed) take_path(holder, Way::back);
  }

  /// The nearest first.
  void take_path(const Holder& start, Way way) {
    std::vector<const Holder*> found{&start};
    for (std::size_t at = 0; at < found.size() && !is_full(); ++at) {
      const Holder& holder = *found[at];
      if (std::ranges::count(taken, holder.id()) == 0) taken.push_back(holder.id());
      if (way == Way::back) feeders_.try_emplace(holder.id());
      for (const Holder* next : neighbours(holder, way)) {
        call_.broker().meter().add(2 * cost::kLookUp);
        if (!next->deleted() && std::ranges::count(found, next) == 0) found.push_back(next);
      }
    }
  }

  static std::vector<const Holder*> neighbours(const Holder& holder, Way way) {
    std::vector<const Holder*> found;
    if (way == Way::back) {
      for (const broker::Binding* binding : holder.inbound()) {
        found.push_back(binding->source);
        if (found.size() == kEdgesFollowed) break;
      }
      return found;
    }
    if (const auto to = fallback_of(holder); to && to->holder != nullptr)
      found.push_back(to->holder);
    const Bindings& all = outbound_of(holder);
    for (auto next = all.begin(); next != all.end() && found.size() < kEdgesFollowed;
         next = find_bindings(all, *next->destination, true)) {
      found.push_back(next->destination);
    }
    return found;
  }

  const Call& call_;
  std::string filter_;
  std::array<std::vector<ObjectId>, kRanks> seeds_;
  std::map<ObjectId, std::size_t> feeders_;  ///< How many each holder on a way back has been given.
};

json::object end_of_edge(Kind kind, std::string_view name) {
  return {{"kind", name_of(kind)}, {"name", as_text(name)}};
}

json::object edge_from(const Holder& from, std::string_view type, json::object to) {
  return {{"vhost", from.vhost().name()},
          {"type", type},
          {"from", end_of_edge(from.kind(), from.name())},
          {"to", std::move(to)}};
}

/// Those from one node to the others, and to a fallback that does not exist.
void add_edges(const Holder& from, const std::vector<ObjectId>& nodes, json::array& edges) {
  broker::Broker& broker = from.broker();
  const auto fallback = fallback_of(from);
  if (fallback &&
      (fallback->holder == nullptr || std::ranges::count(nodes, fallback->holder->id()) > 0)) {
    edges.push_back(edge_from(from, from.kind() == Kind::queue ? "dead-letter" : "alternate",
                              end_of_edge(fallback->kind, fallback->name)));
  }
  const Bindings& all = outbound_of(from);
  for (const ObjectId id : nodes) {
    const Holder* to = all.empty() ? nullptr : broker.registry().find(id);
    if (to == nullptr) continue;
    json::array keys;
    for (auto next = find_bindings(all, *to);
         next != all.end() && next->destination == to && keys.size() < kEdgeKeysMax; ++next) {
      keys.emplace_back(as_text(next->routing_key));
    }
    broker.meter().add((keys.size() + 1) * cost::kMove);
    if (keys.empty()) continue;
    json::object edge = edge_from(from, "binding", end_of_edge(to->kind(), to->name()));
    edge["routing_keys"] = std::move(keys);
    edges.push_back(std::move(edge));
  }
}

http::Response show_topology(const Call& call) {
  const NodeChoice choice(call, std::string(call.request.parameter("name").value_or("")));
  json::array nodes;
  json::array edges;
  for (const ObjectId id : choice.taken) {
    ItemCopy copy;
    Kind kind{};
    const std::size_t edges_before = edges.size();
    call.core.look([&] {
      const Holder* holder = call.broker().registry().find(id);
      if (holder == nullptr) return;
      kind = holder->kind();
      copy = copy_holder(call, {.explain = true}, *holder);
      add_edges(*holder, choice.taken, edges);
    });
    if (!copy.render) continue;
    call.memory.grow((8 * copy.bytes) + (4096 * (edges.size() - edges_before)));
    nodes.emplace_back(copy.render()).get_object()["kind"] = name_of(kind);
  }
  return json_response(json::object{{"total", choice.total},
                                    {"dead_ends", choice.dead_ends},
                                    {"nodes", std::move(nodes)},
                                    {"edges", std::move(edges)}});
}

}  // namespace

Endpoints topology_endpoints() {
  return {{"GET", "topology", Role::management, show_topology},
          {"GET", "topology/{vhost}", Role::management, show_topology}};
}

}  // namespace waybill::admin
