#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>

#include "admin/call.h"
#include "broker/holder_walk.h"

/// Going through many objects of the broker, a step at a time and in the order of their names.
///
/// A walk remembers only names, so it stays good from turn to turn. It visits once whatever exists
/// from its start to its end. A step visits at most one object, and returns whether more may
/// follow.
namespace waybill::admin {

template <typename T>
using Visit = std::function<void(const T&)>;
/// Only inside work for the core.
template <typename T>
using Walk = std::function<bool(const Visit<T>&)>;

/// Walks an ordered map. Each entry gets a copy of `Inner`, which is called with the key, the value
/// and the further arguments of each step until it returns false.
template <typename Key, typename Inner>
class EachEntry {
 public:
  /// With `only`, it leaves out every other key.
  explicit EachEntry(Inner fresh, const Key* only) : fresh_(std::move(fresh)) {
    if (only != nullptr) only_ = *only;
  }

  bool operator()(const auto& map, const auto&... arguments) {
    const auto at = only_    ? map.find(*only_)
                    : !key_  ? map.begin()
                    : inner_ ? map.lower_bound(*key_)
                             : map.upper_bound(*key_);
    if (at == map.end()) return false;
    if (!inner_ || at->first != *key_) {
      key_ = at->first;
      inner_.emplace(fresh_);
    }
    if (!(*inner_)(at->first, at->second, arguments...)) inner_.reset();
    return !only_ || inner_.has_value();
  }

 private:
  Inner fresh_;
  std::optional<Key> only_;
  std::optional<Key> key_;
  std::optional<Inner> inner_;
};

template <typename Key = std::string, typename Inner>
[[nodiscard]] EachEntry<Key, Inner> each_entry(Inner inner, const Key* only = nullptr) {
  return EachEntry<Key, Inner>(std::move(inner), only);
}

/// Which vhosts a walk enters if the path names none. One who monitors may count what is in all.
enum class Reach : bool { seen, monitored };

/// Walks each vhost with a copy of `inner`. Refuses if the path names one that does not exist.
template <typename T>
[[nodiscard]] Walk<T> in_vhosts(const Call& call, Reach reach,
                                std::function<bool(broker::Vhost&, const Visit<T>&)> inner) {
  const bool of_all = reach == Reach::monitored && call.has(Role::monitoring);
  auto in_one = [&call, of_all, inner](const std::string& name, const auto& vhost,
                                       const Visit<T>& visit) {
    return (of_all || call.sees(name)) && inner(*vhost, visit);
  };
  return [&call, each = each_entry(in_one, call.variable("vhost")),
          begun = false](const Visit<T>& visit) mutable {
    if (!std::exchange(begun, true)) call.require_vhost_in_path();
    return each(call.broker().vhosts(), visit);
  };
}

/// Without a kind: each vhost's queues, and then its exchanges.
[[nodiscard]] Walk<broker::Holder> holders_of(const Call& call, Reach reach,
                                              std::optional<broker::Kind> kind);

/// Walks the bindings from one exchange. Those of the default exchange are made up on the way.
class OutboundWalk {
 public:
  OutboundWalk() = default;
  /// Only those to one destination, and never those of the default exchange.
  OutboundWalk(broker::Kind kind, std::string destination)
      : after_({kind, std::move(destination), {}, "", ""}), to_one_(true) {}

  bool operator()(broker::Exchange& source, const Visit<broker::Binding>& visit);

 private:
  using Key = std::tuple<broker::Kind, std::string, broker::ObjectId, std::string, std::string>;

  Key after_{};
  bool to_one_ = false;
  broker::HolderWalk queues_{broker::Kind::queue};
};

/// Of every exchange in the vhosts that the user sees.
[[nodiscard]] Walk<broker::Binding> bindings_of(const Call& call);

/// Takes a walk to its end. Not inside work for the core.
template <typename T>
void visit_all(const Call& call, const Walk<T>& walk, const std::type_identity_t<Visit<T>>& visit) {
  call.core.look_in_steps([&] { return walk(visit); });
}

/// The same for a visit that keeps something of each object. `kept_bytes` tells how much in all,
/// which is charged a batch ahead.
template <typename T>
void visit_and_charge(const Call& call, const Walk<T>& walk, const Visit<T>& visit,
                      const std::function<std::uint64_t()>& kept_bytes) {
  constexpr std::uint64_t kBatchBytes = 128U << 10U;
  bool more = true;
  std::uint64_t charged = 0;
  while (more) {
    call.memory.grow(kBatchBytes);
    charged += kBatchBytes;
    call.core.look_in_steps([&] {
      more = walk(visit);
      return more && kept_bytes() < charged;
    });
  }
}

}  // namespace waybill::admin
