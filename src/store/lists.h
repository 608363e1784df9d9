#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "store/list.h"

namespace waybill::store {

/// What follows a list in a checkpoint.
[[nodiscard]] Purges read_purges(const SavedList& saved, Decoder& in);

/// All lists of a store. Whatever concerns many of them is done in slices, and only for those that
/// have been used, so idle lists cost a turn nothing.
class Lists {
 public:
  explicit Lists(ListIndex& index) : index_(index) {}

  /// Makes it if need be. It stays at one address until it is closed.
  [[nodiscard]] List& open(ListId id);
  [[nodiscard]] List* find(ListId id);

  /// `spared` is sorted.
  void begin_sweep(List& list, const Purge& purge, std::span<const MessageId> spared);
  void end_sweep(List& list, MessageId end_id);
  [[nodiscard]] const std::set<ListId>& sweeping() const { return sweeping_; }
  void close(List& list);
  /// Forgets the lists that are closed and swept up.
  void drop_finished();

  /// For a start after a crash, when it is not known which messages had been delivered.
  void assume_taken_through(MessageId id);
  /// How far each list may have been delivered.
  [[nodiscard]] std::vector<TakenMark> taken_marks() const;
  /// The messages that are taken out of turn, which those marks leave out.
  [[nodiscard]] std::vector<MessageId> picked() const;
  void set_taken(const TakenMark& mark);

  /// Shrinks some of the lists that have been used. True if there are more.
  bool release_memory();

  void restore(std::string_view encoded);
  /// Notes the state of some of the lists that have changed. True if it is worth doing again.
  bool note_changes();
  /// All changes since the last call.
  [[nodiscard]] std::string take_changes();
  /// Any thread may call it.
  [[nodiscard]] static std::string with_changes(std::string_view encoded, std::string_view changes);

 private:
  bool note_some_changes();
  void note_if_finished(const List& list);

  ListIndex& index_;
  boost::unordered_flat_map<ListId, std::unique_ptr<List>> lists_;
  std::set<ListId> sweeping_;
  std::vector<ListId> finished_;
  std::string changes_;  ///< Encoded as in a checkpoint. Of several for one list, the last counts.
};

}  // namespace waybill::store
