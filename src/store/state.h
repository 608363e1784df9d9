#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string>
#include <string_view>

#include "store/catalog.h"
#include "store/id_set.h"
#include "store/key_index.h"
#include "store/lists.h"
#include "store/live_bytes.h"
#include "store/records.h"

namespace waybill::store {

struct Checkpoint;

/// Whether a message that is being removed had been taken from its list.
enum class Standing : std::uint8_t { waiting, taken };

/// How the catalog and the lists differ from one checkpoint to the next.
struct CheckpointChanges {
  std::string catalog;
  std::string lists;

  /// Any thread may call it.
  void apply(const Checkpoint& previous, Checkpoint& next) const;
};

/// All that the log's records add up to. Live operation and recovery change it by the same calls.
class State {
 public:
  State(Reader& reader, WorkMeter& meter) : index{live, reader, meter}, keys(reader, meter) {}

  /// Applies a record that was read back from the log.
  void apply(RecordType type, Offset offset, std::string_view record);

  void add_message(List& list, const Row& row) {
    live.of(row.offset).add(row.id);
    live_bytes.add(segment_of(row.offset), row.record_bytes);
    list.waiting_[row.durable() ? 1 : 0] += {1, row.body_bytes};
    add_row(list, row);
    next_id = row.id + 1;
  }
  static void add_row(List& list, const Row& row) {
    list.durable_ |= row.durable();
    list.insert(row);
  }
  /// For a message whose body is kept apart, call these beside `add_message` and `remove`.
  void retain_body(const Row& row);
  [[gnu::noinline]] void release_body(const Row& row);

  void remove(List& list, const Removal& removal, Standing standing) {
    const bool durable = !in_scratch(removal.segment);
    for (MessageId id = removal.first_id; id < removal.first_id + removal.count; ++id) {
      if (!live.of(removal.segment).remove(id)) removed_twice();
      if (!attempts.empty()) forget_attempts(id);
    }
    if (removal.purged == 0) {
      auto& tallies = standing == Standing::taken ? list.taken_ : list.waiting_;
      tallies[durable ? 1 : 0] -= {removal.count, removal.body_bytes};
    }
    if (list.picked_) list.forget_pick(removal.first_id);
    list.touch();
    free_bytes(removal.segment, removal.record_bytes);
  }

  void add_key(const Row& row);
  void purge(List& list, const Purge& purge, std::span<const MessageId> spared);

  /// Gives back some of the memory that is not needed. True if there is more.
  bool release_memory();

  /// Fills in all but the place in the log, the memtables, and what the result brings.
  [[nodiscard]] CheckpointChanges save(Checkpoint& checkpoint);
  void restore(const Checkpoint& checkpoint);

  Liveness live;
  ListIndex index;
  Lists lists{index};
  KeyIndex keys;
  TrackedCatalog catalog;
  LiveBytes live_bytes;
  std::array<std::uint64_t, 2> freed_bytes{};  ///< Since the start: transient, then durable.
  boost::unordered_flat_map<MessageId, std::uint64_t> attempts;
  MessageId next_id = kFirstId;
  std::uint64_t next_serial = 1;  ///< Of the next key that lapses by time.
  bool stopped_cleanly = true;
  Offset applied_catalog_end{};  ///< Of the last change to the catalog that `apply` has seen.

 private:
  [[noreturn]] static void removed_twice();
  [[gnu::noinline]] void forget_attempts(MessageId id) { attempts.erase(id); }
  void free_bytes(Offset segment, std::uint64_t bytes) {
    if (!live_bytes.remove(segment, bytes)) removed_twice();
    freed_bytes[in_scratch(segment) ? 0 : 1] += bytes;
  }
  void apply_message(Offset offset, Decoder& in);
  void apply_removal(Decoder& in);
  void apply_stop(Decoder& in);
};

}  // namespace waybill::store
