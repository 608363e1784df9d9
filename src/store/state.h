#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "store/id_set.h"
#include "store/key_index.h"
#include "store/list.h"
#include "store/live_bytes.h"
#include "store/records.h"

namespace waybill::store {

struct Checkpoint;

/// Named values, such as the definitions of queues.
using Catalog = std::map<std::string, std::string, std::less<>>;

/// Whether a message that is being removed had been taken from its list.
enum class Standing : std::uint8_t { waiting, taken };

/// All that the log's records add up to. Live operation and recovery change it by the same calls.
class State {
 public:
  explicit State(Reader& reader) : index{live, reader}, keys(reader) {}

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
    if (!live_bytes.remove(removal.segment, removal.record_bytes)) removed_twice();
    freed_bytes[durable ? 1 : 0] += removal.record_bytes;
  }

  void add_key(const Row& row);
  void purge(List& list, const Purge& purge);
  void end_sweep(List& list, MessageId end_id);
  void close(List& list);
  void define(std::string_view name, std::string_view value);

  /// Makes it if need be. It stays at one address until it is closed.
  [[nodiscard]] List& list(ListId id);
  [[nodiscard]] List* find_list(ListId id);

  /// Forgets the lists that are closed and swept up.
  void drop_closed_lists();

  /// For a start after a crash, when it is not known which messages had been delivered.
  void assume_all_taken();

  /// How far each list may have been delivered.
  [[nodiscard]] std::vector<TakenMark> taken_marks() const;

  void release_memory();

  /// Fills in all but the place in the log. Memtable rows are not part of it.
  void save(Checkpoint& checkpoint);
  void restore(const Checkpoint& checkpoint);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  Liveness live;
  ListIndex index;
  KeyIndex keys;

  LiveBytes live_bytes;
  std::array<std::uint64_t, 2> freed_bytes{};  ///< Since the start: transient, then durable.

  boost::unordered_flat_map<MessageId, std::uint64_t> attempts;
  std::set<ListId> unsettled;  ///< Lists that are being swept, or are closed.
  MessageId next_id = 1;
  std::uint64_t next_serial = 1;  ///< The id of the next key row that lapses by time.
  bool stopped_cleanly = true;
  Offset applied_catalog_end{};  ///< Of the last change to the catalog that `apply` has seen.

 private:
  [[noreturn]] static void removed_twice();
  [[gnu::noinline]] void forget_attempts(MessageId id) { attempts.erase(id); }
  void apply_stop(Decoder& in);
  void apply_message(Offset offset, std::string_view record, Decoder& in);

  boost::unordered_flat_map<ListId, std::unique_ptr<List>> lists_;
  Catalog catalog_;
  std::shared_ptr<const std::string> encoded_catalog_;
};

}  // namespace waybill::store
