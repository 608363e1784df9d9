// Looking at messages without taking them.

#include <algorithm>
#include <memory>

#include "admin/choice.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/peeked_batch.h"
#include "broker/inspection/summary.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t kPeekLimitDefault = 100;
/// A search that has done this much answers with what it has found, in about a third of a second.
constexpr Work kSearchWorkMax = 300'000'000;

/// Here an empty parameter counts, though any other is taken as missing.
broker::Choice choice_in_query(const http::Request& request, broker::State state) {
  json::object given;
  for (const auto& [name, value] : request.query) given.emplace(name, value);
  broker::Choice choice{.filter = filter_from(given, state)};
  if (given.contains("match")) choice.match = checked_match(Fields(given).long_text("match"));
  if (given.contains("id")) {
    const auto id = static_cast<broker::MessageId>(Fields(given).integer("id", 1, INT64_MAX));
    choice.ids = std::make_shared<const broker::MessageIds>(1, id);
  }
  return choice;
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
        choice_(choice_in_query(call.request, state_)),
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
                                  {state_, *next_, limit_ - shown_, choice_, work_left_});
    work_left_ -= std::min(work_left_, end.work);
    next_ = end.next;
  }

  const Call& call_;
  const broker::State state_;
  const std::size_t limit_;
  PeekedBatch batch_;
  const broker::Choice choice_;
  std::optional<broker::Cursor> next_;
  std::size_t shown_ = 0;
  Work work_left_ =
      choice_.match.empty() && !choice_.filter ? std::numeric_limits<Work>::max() : kSearchWorkMax;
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
