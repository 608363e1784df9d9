#include "broker/queues/error_texts.h"

#include "base/text.h"
#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kTextsPerReview = 256;
constexpr Duration kReviewTextsEvery = std::chrono::minutes(1);
/// A requeue never waits for the disk, so while that is far behind it must write little.
constexpr std::size_t kCongestedErrorBytesMax = 200;

}  // namespace

ErrorTexts::ErrorTexts(Queue& queue)
    : Task(Stage::background, queue.vhost().id()),
      queue_(queue),
      list_(queue.store().list(queue.list_id(Area::errors))) {
  plan_review();
}

store::KeyHash ErrorTexts::key_of(MessageId message) const {
  return hash_key(queue_.id(), KeySpace::errors, store::bytes_of(message));
}

store::KeyHash ErrorTexts::key_of(TraceKey trace, WallTime at) const {
  const std::array<std::int64_t, 2> event{static_cast<std::int64_t>(trace), ticks(at)};
  return hash_key(queue_.id(), KeySpace::errors, store::bytes_of(event));
}

store::LookUp<Row> ErrorTexts::find(store::KeyHash key, IfCold if_cold) const {
  if (list_.waiting().count == 0) return {};
  auto look_up = queue_.store().keys().find_message(key, if_cold);
  if (look_up.found && !list_.holds(*look_up.found)) look_up.found.reset();
  return look_up;
}

store::LookUp<std::string> ErrorTexts::read(store::KeyHash key, IfCold if_cold) const {
  using State = store::Content::State;
  const auto [row, deferred] = find(key, if_cold);
  if (!row) return {.deferred = deferred};
  const store::Content content = queue_.store().contents().read(*row, if_cold);
  if (content.state != State::sound) return {.deferred = content.state == State::deferred};
  return {std::string(content.head)};
}

bool ErrorTexts::is_congested() const {
  return queue_.store().congestion().exceeds(2) || queue_.broker().moves().are_held_up();
}

void ErrorTexts::put(store::KeyHash key, std::int64_t stamp, bool durable, std::string_view error) {
  store::Store& store = queue_.store();
  const store::Copy copy{&list_, 0, stamp};
  const auto added = store.add({&copy, 1}, durable, error.size(), {});
  error.copy(added.head, error.size());
  store.keys().add(key, added.first);
  plan_review();
}

void ErrorTexts::set_for(const Row& message, FailureNote note) {
  const store::KeyHash key = key_of(message.id);
  if (is_congested()) {
    note.error.resize(whole_characters(note.error, kCongestedErrorBytesMax).size());
    if (note.annotations.size() > kCongestedErrorBytesMax) note.annotations.clear();
  }
  const auto before = read(key, note.annotations.empty() ? IfCold::defer : IfCold::wait).found;
  if (before) note.follow(FailureNote::decode(*before));
  const std::string error = note.encode();
  // A message that spins has the same error each time.
  if (before == error) return;
  if (const auto earlier = find(key, IfCold::wait).found) {
    if (queue_.store().is_overwhelmed()) return;
    queue_.store().remove(list_, *earlier, store::Standing::waiting);
  }
  put(key, -static_cast<std::int64_t>(message.id), message.durable(), error);
}

store::LookUp<std::string> ErrorTexts::of_message(MessageId id, IfCold if_cold) const {
  return read(key_of(id), if_cold);
}

void ErrorTexts::set_for(TraceKey trace, std::string_view error) {
  if (!has_room_for(queue_, Event::returned)) return;
  if (is_congested()) error = whole_characters(error, kCongestedErrorBytesMax);
  const WallTime now = queue_.broker().now();
  put(key_of(trace, now), ticks(now + *queue_.settings().track), queue_.stored(), error);
}

std::string ErrorTexts::of_event(TraceKey trace, WallTime at) const {
  return read(key_of(trace, at), IfCold::wait).found.value_or("");
}

bool ErrorTexts::is_needed(const Row& text) const {
  if (text.stamp > 0) return time_of(text.stamp) > queue_.broker().now();
  // It is durable just if its message is.
  return list_.holds({.id = static_cast<MessageId>(-text.stamp), .offset = text.offset});
}

void ErrorTexts::plan_review() {
  Broker& broker = queue_.broker();
  const std::uint64_t count = list_.waiting().count;
  if (count > (2 * count_after_review_) + kTextsPerReview) {
    broker.scheduler().wake(*this, Scheduler::Size::lengthy);
  } else if (count > 0) {
    broker.scheduler().wake_by(*this, broker.now() + kReviewTextsEvery);
  }
}

Progress ErrorTexts::run() {
  store::Store& store = queue_.store();
  const store::Page page = list_.browse(reviewed_to_, kTextsPerReview, IfCold::defer);
  store.meter().add(cost::kLookUp + (page.rows.size() * cost::kMessage));
  for (const Row& text : page.rows) {
    if (!is_needed(text)) store.remove(list_, text, store::Standing::waiting);
  }
  reviewed_to_ = page.at_end ? Place{} : page.reached;
  if (!page.at_end) return page.deferred ? Progress::waiting : Progress::more;
  count_after_review_ = list_.waiting().count;
  plan_review();
  return Progress::done;
}

void ErrorTexts::close() { queue_.store().close(list_); }

std::string error_of(const TraceEvent& event, std::string_view message_id) {
  const auto* queue = dynamic_cast<const Queue*>(event.holder);
  const bool is_failure = event.event == Event::returned || event.reason == Reason::rejected ||
                          event.reason == Reason::delivery_limit;
  if (queue == nullptr || queue->find_error_texts() == nullptr || !is_failure) return {};
  return queue->find_error_texts()->of_event(trace_key(queue->vhost(), message_id), event.at);
}

LastError::LastError(const Queue& queue, const Row& row, IfCold if_cold) {
  const ErrorTexts* texts = queue.find_error_texts();
  if (texts == nullptr || !queue.store().was_taken(queue.lane_of(row), row)) return;
  auto [found, deferred] = texts->of_message(row.id, if_cold);
  if (found) note_ = FailureNote::decode(*found);
  deferred_ = deferred;
}

[[gnu::noinline]] void LastError::add_to(Message& message) {
  if (note_ && !message.damaged) note_->add_to(message, edited_);
}

}  // namespace waybill::broker
