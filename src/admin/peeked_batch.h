#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "admin/message_json.h"

namespace waybill::admin {

/// The few messages of a listing that are in memory at one time. They are fetched from the core as
/// the client reads, and charged to its call.
class PeekedBatch {
 public:
  struct Request {
    broker::State state{};
    broker::Cursor after;
    std::size_t messages_max = 0;
    broker::Choice choice;
    Work work_max = std::numeric_limits<Work>::max();
  };
  struct End {
    std::optional<broker::Cursor> next;
    Work work = 0;
  };

  /// It reads the parameter `truncate`.
  PeekedBatch(const Call& call, const Fields& query)
      : call_(call), truncate_(query.integer("truncate", 0, INT64_MAX, INT64_MAX)) {}

  /// For whole messages as parcels.
  explicit PeekedBatch(const Call& call) : call_(call), truncate_(INT64_MAX), as_parcels_(true) {}

  /// Replaces the messages. `find_holder` runs on the core, and may give null for no messages.
  [[nodiscard]] End fetch(const std::function<broker::Holder*()>& find_holder,
                          const Request& request);

  [[nodiscard]] bool empty() const { return at_ == messages_.size(); }
  [[nodiscard]] broker::Peeked take_peeked();
  /// The next message as a JSON object, which also has the members of `item`.
  [[nodiscard]] Writer take(json::object item = {});
  /// About how much has been taken, of all batches.
  [[nodiscard]] std::size_t bytes_taken() const { return bytes_taken_; }

 private:
  const Call& call_;
  const std::size_t truncate_;
  const bool as_parcels_ = false;
  const std::uint64_t held_before_ = call_.memory.bytes();
  std::vector<broker::Peeked> messages_;
  std::string holder_name_;
  std::size_t at_ = 0;
  std::size_t bytes_taken_ = 0;
};

/// Writes `{"items", "next"}` from the `next_item` and `next_as_json` of a page.
template <typename Page>
[[nodiscard]] http::Response page_response(const std::shared_ptr<Page>& page) {
  return written_response(
      json_object({}, {{"items", json_list([page] { return page->next_item(); })},
                       {"next", deferred([page] { return page->next_as_json(); })}}));
}

}  // namespace waybill::admin
