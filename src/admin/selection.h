#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <tuple>

#include "access/pattern.h"
#include "admin/listing.h"

namespace waybill::admin {

/// Follows a path such as "message_stats.publish". Null if it leads nowhere.
[[nodiscard]] const json::value* member_at(const json::object& object, std::string_view path);

/// With no regard to ASCII case.
[[nodiscard]] bool has_part(std::string_view name, std::string_view part, WorkMeter& meter);

/// Gives the items of a listing that a query asks for, in its order.
///
/// Without a sort it holds one batch at a time. With one it holds all that come before the end of
/// the page. Both are charged to the request's memory.
class Selection {
 public:
  struct Query {
    std::string name_part;                   ///< In any case.
    std::optional<access::Pattern> pattern;  ///< In place of `name_part`.
    bool sorts = false;
    std::string sort_member;  ///< If it is empty, a sort goes by `Item::rank`.
    bool reverse = false;
    std::uint64_t first = 0;
    std::uint64_t end = std::numeric_limits<std::uint64_t>::max();
  };

  Selection(const Call& call, Listing listing, Query query)
      : call_(call), listing_(std::move(listing)), query_(std::move(query)) {}

  /// Empty at the end. Not inside work for the core.
  [[nodiscard]] std::optional<json::object> next();

  // These are complete once `next` has come to the end.
  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] std::uint64_t matched() const { return matched_; }

 private:
  struct SortKey {
    double number = 0;
    std::string text;
    std::string rank;
    std::uint64_t position = 0;  ///< In the walk.

    auto operator<=>(const SortKey&) const = default;
  };
  struct Selected {
    SortKey key;
    ItemCopy copy;
    bool lacks_key = false;  ///< It has to be rendered to find that.

    [[nodiscard]] std::size_t bytes() const {
      return sizeof(Selected) + key.text.size() + key.rank.size() + copy.bytes;
    }
  };

  void fetch_batch();
  /// On the core.
  void consider(const Item& item);
  [[nodiscard]] bool matches(std::string_view name) const;
  void sort_all();
  void keep_if_early(Selected one);
  [[nodiscard]] bool is_before(const SortKey& left, const SortKey& right) const;

  const Call& call_;
  Listing listing_;
  Query query_;
  bool walked_ = false;
  std::uint64_t total_ = 0;
  std::uint64_t matched_ = 0;
  std::deque<Selected> batch_;
  std::size_t batch_bytes_ = 0;
  std::deque<Selected> earliest_;  ///< During a sort: a heap, with the last on top.
};

}  // namespace waybill::admin
