#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/holder.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// A `Parcel` has it by number.
enum class State : std::uint8_t {
  ready,
  scheduled,
  parked,
  recurring,  ///< Those of the scheduled messages that recur.
  retrying,   ///< Those of the scheduled messages that wait for a retry.
};

constexpr bool is_scheduled(State state) { return state != State::ready && state != State::parked; }

/// Where a page of messages ends.
struct Cursor {
  std::size_t lane = 0;  ///< Counted from the highest priority.
  Place after;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<Cursor> parse(std::string_view text);
};

/// Sorted, and each once.
using MessageIds = std::vector<MessageId>;

using MessageFilter = std::function<bool(const Holder&, const Message&)>;

/// Which messages count: those that meet every part that is given.
struct Choice {
  std::shared_ptr<const MessageIds> ids;
  std::string match;  ///< See `Match`.
  MessageFilter filter;
};

/// The rows of one state of a queue or exchange, in the order in which they are shown: ready ones
/// by priority and then by age, scheduled ones by due time, and parked ones by age. In a
/// grouped queue, the ready ones that have kept their place through a retry come first, and then
/// the others by age, so that each key's are in its order.
///
/// It holds one page of them, which stays good from turn to turn, though messages may leave.
class Listing {
 public:
  explicit Listing(State state, Cursor after = {}) : state_(state), cursor_(after) {}

  /// Null keeps all.
  void keep_only(std::shared_ptr<const MessageIds> ids) { ids_ = std::move(ids); }
  /// Ends a lane, or the parked messages, at that id. Scheduled ones are not in the order of ids.
  void end_at(MessageId id) { end_id_ = id; }

  /// The rest of the page.
  [[nodiscard]] std::span<const Row> ahead() const { return std::span(page_.rows).subspan(at_); }
  /// Steps over the first of those.
  void pass() { cursor_.after = page_.rows[at_++].place(); }
  /// Replaces a page that has been passed. It is `done` if there is none left.
  [[nodiscard]] Progress turn_page(Holder& holder);

  /// Whether a row's message is still in this state.
  [[nodiscard]] bool has(Holder& holder, const Row& row) const;
  /// For a row that has gone. A recurring message may then be further on, in the stretch of this
  /// page.
  void pass_gone();
  /// What only the message tells: whether its row belongs here.
  [[nodiscard]] bool shows(Holder& holder, const Row& row, const Message& message) const;
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Cursor cursor() const { return cursor_; }

 private:
  /// Pages start small for a short look, and grow, since each one has a cost of its own.
  static constexpr std::size_t kPageRowsMin = 128;
  static constexpr std::size_t kPageRowsMax = 4096;

  [[nodiscard]] std::optional<store::Page> browse(Holder& holder);
  [[nodiscard]] std::optional<store::Page> browse_groups(const Queue& queue);
  [[nodiscard]] store::Page browse_lanes_as_one(const Queue& queue);
  [[nodiscard]] bool is_chosen(MessageId id) const { return std::ranges::binary_search(*ids_, id); }
  [[nodiscard]] store::Page browse_by_id(const store::List& list);

  State state_;
  Cursor cursor_;
  std::optional<Cursor> page_end_;
  std::shared_ptr<const MessageIds> ids_;
  std::size_t ids_found_ = 0;
  MessageId end_id_ = store::kLastPlace.id;
  store::Page page_;
  std::size_t at_ = 0;
  std::size_t page_rows_ = kPageRowsMin;
};

}  // namespace waybill::broker
