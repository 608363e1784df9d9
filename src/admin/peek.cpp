// Looking at messages without taking them.

#include <algorithm>
#include <memory>

#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/message_json.h"
#include "broker/inspection/summary.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t kPeekLimitDefault = 100;
constexpr std::size_t kPeekBatchMessages = 100;
constexpr std::size_t kPeekBatchBytes = 64U << 10U;
/// A search that has done this much answers with what it has found, in about a third of a second.
constexpr Work kSearchWorkMax = 300'000'000;

/// An empty one is refused, though any other empty parameter counts as missing.
std::string match_in_query(const http::Request& request) {
  const auto given = std::ranges::find(request.query, "match", &http::Fields::value_type::first);
  return given != request.query.end() ? checked_match(given->second) : "";
}

json::object describe_peeked(const broker::Peeked& message) {
  json::object item{{"id", raw(message.id)}, {"first_id", raw(message.first_id)}};
  const amqp::Properties properties = amqp::view_properties(message.properties);
  item["message_id"] =
      properties.message_id ? json::string(as_text(*properties.message_id)) : json::value();
  if (const auto& schedule = message.schedule) {
    item["due_at"] = due_ms(schedule->due_at);
    if (schedule->key) item["schedule_key"] = as_text(*schedule->key);
    if (!schedule->cron.empty()) {
      item["cron"] = as_text(schedule->cron);
      item["zone"] = as_text(schedule->zone);
    }
  }
  if (const auto error = broker::last_error_in(properties)) {
    item["last_error"] = as_text(*error);
  }
  if (message.parked_at) {
    item["parked_at"] = epoch_ms(*message.parked_at);
  }
  if (message.delivery_count) {
    item["delivery_count"] = *message.delivery_count;
  }
  if (message.reason != broker::Reason::none) {
    item["reason"] = name_of(message.reason);
  }
  return item;
}

/// One page of messages, fetched from the core a small batch at a time as the client reads.
class PeekedPage {
 public:
  PeekedPage(const Call& call, const Fields& query)
      : call_(call),
        state_(static_cast<broker::State>(query.choice("state", {"ready", "scheduled", "parked"}))),
        limit_(
            std::min(query.integer("limit", 1, INT64_MAX, kPeekLimitDefault), kAnswerMessagesMax)),
        truncate_(query.integer("truncate", 0, INT64_MAX, INT64_MAX)),
        match_(match_in_query(call.request)),
        next_(broker::Cursor::parse(query.text("after", broker::Cursor().text()))) {
    if (!next_) throw bad_request("'after' must be the 'next' of an earlier page");
  }

  /// Empty at the end of the page.
  [[nodiscard]] Writer next_item() {
    if (at_ == batch_.size() && next_ && shown_ < limit_ && bytes_ < kAnswerBodyBytesMax &&
        work_left_ > 0) {
      try {
        fetch_batch();
      } catch (const Refusal&) {
        // The page ends early. The request for the next one is refused, if the cause lasts.
        if (shown_ == 0) throw;
      }
    }
    if (at_ == batch_.size()) return nullptr;
    ++shown_;
    broker::Peeked& message = batch_[at_++];
    bytes_ += memory_of(message, truncate_);
    json::object members = describe_peeked(message);
    return message_writer(call_.core, std::move(message), truncate_, std::move(members), false);
  }

  [[nodiscard]] std::string next_as_json() const {
    return next_ ? fmt::format(R"("{}")", next_->text()) : "null";
  }

 private:
  void fetch_batch() {
    batch_.clear();
    at_ = 0;
    call_.memory.shrink(call_.memory.bytes() - held_before_);
    broker::PeekPage page;
    const broker::PeekLimits limits{.messages = std::min(kPeekBatchMessages, limit_ - shown_),
                                    .body_bytes = truncate_,
                                    .page_bytes = kPeekBatchBytes,
                                    .whole_body_bytes = kWholeBodyBytesMax,
                                    .work = work_left_};
    call_.core.await([&](const Core::Done& done) {
      broker::peek(
          call_.readable_holder(), state_, *next_, limits,
          [&page, done](broker::PeekPage found) {
            page = std::move(found);
            done();
          },
          match_);
    });
    work_left_ -= std::min(work_left_, page.work);
    for (broker::Peeked& message : page.items) {
      const std::size_t bytes = memory_of(message, truncate_);
      if (message.body_stream && !call_.memory.could_grow(bytes)) continue;
      call_.memory.grow(bytes);
      if (!message.body_stream) continue;
      call_.core.look_in_slices(
          [&] { return read_body(message, truncate_, call_.broker().meter()); });
    }
    batch_ = std::move(page.items);
    next_ = page.next;
  }

  const Call& call_;
  const broker::State state_;
  const std::size_t limit_;
  const std::size_t truncate_;
  const std::string match_;
  const std::uint64_t held_before_ = call_.memory.bytes();
  std::optional<broker::Cursor> next_;
  std::vector<broker::Peeked> batch_;
  std::size_t at_ = 0;
  std::size_t shown_ = 0;
  std::size_t bytes_ = 0;
  Work work_left_ = match_.empty() ? std::numeric_limits<Work>::max() : kSearchWorkMax;
};

http::Response peek_messages(const Call& call) {
  const json::object query = query_of(call.request);
  const auto page = std::make_shared<PeekedPage>(call, Fields(query));
  return written_response(
      json_object({}, {{"items", json_list([page] { return page->next_item(); })},
                       {"next", deferred([page] { return page->next_as_json(); })}}));
}

}  // namespace

Endpoints peek_endpoints() {
  return {{"GET", "queues/{vhost}/{queue}/messages", Role::management, peek_messages},
          {"GET", "exchanges/{vhost}/{exchange}/messages", Role::management, peek_messages}};
}

}  // namespace waybill::admin
