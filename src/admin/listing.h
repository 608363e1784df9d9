#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "admin/walks.h"
#include "admin/writer.h"

/// Lists of any length. The core walks and copies a batch at a time, and an HTTP thread makes the
/// JSON. Only what is shown, or is needed for a sort, is copied.
namespace waybill::admin {

/// What has been copied of an item, for use on any thread.
struct ItemCopy {
  std::size_t bytes = 0;  ///< About how much memory it holds.
  std::function<json::object()> render;
};

/// For a small object that the core has described already.
[[nodiscard]] ItemCopy copy_of(json::object object);

/// One object of a list. It is valid only while it is being visited.
struct Item {
  std::string_view name;
  std::function<ItemCopy()> copy;
  /// Optional: a numeric member, to sort by without a copy. Empty for any other member.
  std::function<std::optional<double>(std::string_view member)> count;
  /// Its place in a list that is walked in no order. See `Walked::unordered`.
  std::string rank;
  std::string_view other_name;  ///< A filter by name finds it by this too.
};

using Listing = Walk<Item>;

/// For a list of the vhosts that have something.
[[nodiscard]] Item vhost_item(const broker::Vhost& vhost);

/// `describe` gives an object's `Item`, or nothing to leave it out.
template <typename T, typename Describe>
[[nodiscard]] Listing listing_of(Walk<T> walk, Describe describe) {
  return [walk = std::move(walk), describe](const Visit<Item>& visit) {
    return walk([&](const T& object) {
      if (const std::optional<Item> item = describe(object)) visit(*item);
    });
  };
}

enum class Walked : bool { in_order, unordered };

/// The answer, after RabbitMQ's query parameters: `name`, `use_regex`, `sort`, `sort_reverse`,
/// `columns`, and `page` and `page_size`, which wrap the list in an object.
[[nodiscard]] http::Response list_response(const Call& call, Listing listing,
                                           Walked walked = Walked::in_order);
/// The same for a few objects that are at hand.
[[nodiscard]] http::Response list_response(const Call& call, json::array objects);

/// Refuses if there is none.
[[nodiscard]] json::object first_item(const Call& call, Listing listing);

/// Every item as a JSON list, whatever the query says. Each is without the member `except`.
[[nodiscard]] Writer whole_list(const Call& call, Listing listing, std::string_view except = {});

/// Keeps only the members that `columns` names, if it is given. A dot reaches into a member.
[[nodiscard]] json::object with_columns(const http::Request& request, json::object object);

/// The query string as an object, for `Fields`. Parameters without a value are left out.
[[nodiscard]] json::object query_of(const http::Request& request);

}  // namespace waybill::admin
