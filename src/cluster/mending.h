#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "cluster/messages.h"
#include "cluster/timing.h"
#include "store/store.h"

namespace waybill::cluster {

/// Asks other nodes for good copies of what is damaged in this node's store, and answers theirs.
///
/// It takes one stretch at a time, and asks each node in turn for what the nodes before it lacked.
class Mending {
 public:
  struct Source {
    std::uint64_t id = 0;
    std::shared_ptr<PeerConnection> connection;  ///< Null if it is expected back at any moment.
  };

  explicit Mending(store::Store& store) : store_(store) {}

  [[nodiscard]] bool has_work() const { return round_ || store_.mender().next_awaited(); }
  void step(std::span<const Source> sources, Time now);

  /// False if the frame is of another kind than `fetch` or `fetched`.
  [[nodiscard]] bool on_frame(Frame frame, const std::shared_ptr<PeerConnection>& from);

 private:
  struct Round {
    store::Stretch stretch;
    std::vector<store::Stretch> to_ask;   ///< Of the current source.
    std::vector<store::Stretch> missing;  ///< For the next.
    std::set<std::uint64_t> asked;
    std::uint64_t source = 0;
    bool continues = false;
    std::optional<Time> asked_at;  ///< Set while an answer is due.
  };

  /// False if it has to wait.
  [[nodiscard]] bool advance(std::span<const Source> sources, Time now);
  [[nodiscard]] bool choose_source(std::span<const Source> sources);
  void on_fetched(Frame frame);

  store::Store& store_;
  std::optional<Round> round_;
  std::uint64_t serial_ = 0;
};

}  // namespace waybill::cluster
