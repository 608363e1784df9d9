// Looking at messages without taking them.

#include <algorithm>
#include <memory>

#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/peeked_batch.h"
#include "broker/inspection/summary.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t kPeekLimitDefault = 100;
/// A search that has done this much answers with what it has found, in about a third of a second.
constexpr Work kSearchWorkMax = 300'000'000;

/// An empty one is refused, though any other empty parameter counts as missing.
std::string match_in_query(const http::Request& request) {
  const auto given = std::ranges::find(request.query, "match", &http::Fields::value_type::first);
  return given != request.query.end() ? checked_match(given->second) : "";
}

/// One page of messages, fetched from the core a small batch at a time as the client reads.
class PeekedPage {
 public:
  PeekedPage(const Call& call, const Fields& query)
      : call_(call),
        state_(static_cast<broker::State>(query.choice("state", {"ready", "scheduled", "parked"}))),
        limit_(
            std::min(query.integer("limit", 1, INT64_MAX, kPeekLimitDefault), kAnswerMessagesMax)),
        batch_(call, query),
        match_(match_in_query(call.request)),
        next_(broker::Cursor::parse(query.text("after", broker::Cursor().text()))) {
    if (!next_) throw bad_request("'after' must be the 'next' of an earlier page");
  }

  /// Empty at the end of the page.
  [[nodiscard]] Writer next_item() {
    if (batch_.empty() && next_ && shown_ < limit_ && batch_.bytes_taken() < kAnswerBodyBytesMax &&
        work_left_ > 0) {
      try {
        fetch_batch();
      } catch (const Refusal&) {
        // The page ends early. The request for the next one is refused, if the cause lasts.
        if (shown_ == 0) throw;
      }
    }
    if (batch_.empty()) return nullptr;
    ++shown_;
    return batch_.take();
  }

  [[nodiscard]] std::string next_as_json() const {
    return next_ ? fmt::format(R"("{}")", next_->text()) : "null";
  }

 private:
  void fetch_batch() {
    const auto end = batch_.fetch([this] { return &call_.readable_holder(); },
                                  {state_, *next_, limit_ - shown_, match_, work_left_});
    work_left_ -= std::min(work_left_, end.work);
    next_ = end.next;
  }

  const Call& call_;
  const broker::State state_;
  const std::size_t limit_;
  PeekedBatch batch_;
  const std::string match_;
  std::optional<broker::Cursor> next_;
  std::size_t shown_ = 0;
  Work work_left_ = match_.empty() ? std::numeric_limits<Work>::max() : kSearchWorkMax;
};

http::Response peek_messages(const Call& call) {
  const json::object query = query_of(call.request);
  const auto page = std::make_shared<PeekedPage>(call, Fields(query));
  return page_response(page);
}

}  // namespace

Endpoints peek_endpoints() {
  return {{"GET", "queues/{vhost}/{queue}/messages", Role::management, peek_messages},
          {"GET", "exchanges/{vhost}/{exchange}/messages", Role::management, peek_messages}};
}

}  // namespace waybill::admin
