#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "sim/sim_disk.h"
#include "sim/sim_store.h"

namespace waybill::store {

/// What a store should hold, in plain containers.
struct Model {
  struct Message {
    Row row;
    std::uint64_t content_seed = 0;
    bool taken = false;
    bool ever_taken = false;
    std::optional<std::uint64_t> attempts;
  };
  struct ExpiryEntry {
    Row message;
    bool passed = false;
  };
  using Messages = std::map<Place, Message>;

  /// The first two are queues, in id order. The others are ranked, like timers.
  std::array<ListId, 4> ids{ListId{1}, ListId{2}, ListId{3}, ListId{4}};
  std::array<Messages, 4> lists;
  std::map<Place, ExpiryEntry> expiries;
  std::map<std::uint64_t, Row> keys;
  std::map<std::uint64_t, std::int64_t> timed_keys;
  Catalog catalog;

  [[nodiscard]] Message* find(const Row& row);

  /// Loses what a restart loses.
  void restart();

  /// Throws unless `store` holds exactly this.
  void compare(Store& store, WallTime now) const;
};

/// Does random things to a store and to its model, and throws when they differ.
class Workload {
 public:
  Workload(sim::SimDisk& disk, std::uint64_t seed, const Options& options = sim::kTinyOptions)
      : disk_(disk), options_(options), random_(seed) {}

  /// Starts the store, which must hold what some turn left, and no less than was safe.
  void open();

  void crash() { process_.reset(); }
  void close();

  /// Some changes, the end of the turn, and some of the jobs.
  void run(int turns);

  /// Makes all safe, and lets `span` pass quietly.
  void rest(Duration span = {});

  void remove_everything();
  void compare() { model_.compare(store(), now_); }

  /// Checks that the pinned files alone, read after more turns, hold what was safe.
  void check_backup();

  [[nodiscard]] Store& store() { return process_->store; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] WallTime now() const { return now_; }

 private:
  struct Turn {
    Offset end{};
    Model model;
  };

  [[nodiscard]] List& list(std::size_t slot) { return store().list(model_.ids[slot]); }
  void change();
  void add(std::size_t slot, std::uint64_t content_seed, bool durable, Offset stored = {});
  void use_front(std::size_t slot);
  void answer(std::size_t slot);
  void remove(std::size_t slot, Place place);
  void cancel_by_key();
  void use_timed_key();
  void pass_expiry_entry();
  void purge(std::size_t slot, bool closing);
  void define();
  void forget_safe_turns();

  sim::SimDisk& disk_;
  Options options_;
  sim::Random random_;
  std::optional<sim::SimStore> process_;
  Model model_;
  std::deque<Turn> turns_{Turn{}};  ///< From the last one that is known to be safe.
  WallTime now_ = time_of(1'800'000'000'000'000);
  std::uint64_t growth_percent_ = 50;
};

}  // namespace waybill::store
