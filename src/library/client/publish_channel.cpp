#include "library/client/publish_channel.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <stdexcept>

#include "base/text.h"
#include "library/client/session.h"
#include "wire/amqp091/names.h"

namespace waybill::client {
namespace {

constexpr std::size_t kTurnBytesMax = 256 << 10;
constexpr std::size_t kIdPrefixSize = 24;
constexpr std::chrono::milliseconds kElectionWait{200};
constexpr std::chrono::seconds kRenewAtMostEvery{1};

Outcome unknown_outcome(std::string_view reason) {
  return {Outcome::Status::unknown, 0, printable(reason)};
}

}  // namespace

PublishChannel::PublishChannel(Session& session, const PublisherOptions& options)
    : Channel(session), options_(options), id_prefix_(unique_id().substr(0, kIdPrefixSize)) {}

void PublishChannel::add_publish_id(amqp::TableBuilder& headers) {
  if (!options_.resend || headers.view().find(amqp::header::kPublishId)) {
    return;
  }
  std::array<char, kIdPrefixSize + 16> id{};
  char* counter = std::ranges::copy(id_prefix_, id.data()).out;
  const char* end = std::to_chars(counter, id.data() + id.size(), ids_issued_++, 16).ptr;
  headers.add(amqp::header::kPublishId, std::string_view(id.data(), end));
}

void PublishChannel::submit(const Draft& draft, OnOutcome on_outcome) {
  enqueue({Outgoing(draft), std::move(on_outcome)});
}

void PublishChannel::refuse(Outcome outcome, OnOutcome on_outcome) {
  enqueue({{}, std::move(on_outcome), std::make_unique<Outcome>(std::move(outcome))});
}

void PublishChannel::enqueue(Entry entry) {
  const std::size_t bytes = entry.message.size();
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] {
    const Sequence open = submitted_count_ - released_count_;
    return (open < options_.window && window_bytes_used_ + bytes <= options_.window_bytes) ||
           open == 0 || session_.on_own_thread();
  });
  ++submitted_count_;
  window_bytes_used_ += bytes;
  submitted_.push_back(std::move(entry));
  const bool first = submitted_.size() == 1;
  lock.unlock();
  if (first) {
    session_.wake();
  }
}

void PublishChannel::flush() {
  session_.require_may_block();
  std::unique_lock lock(mutex_);
  released_.wait(lock, [this, goal = submitted_count_] { return released_count_ >= goal; });
}

void PublishChannel::drain() {
  session_.require_may_block();
  std::unique_lock lock(mutex_);
  released_.wait(lock, [this] { return released_count_ == submitted_count_; });
}

Time PublishChannel::work(Time now) {
  take_submitted(now);
  release_settled(now);
  if (renewing_ && in_flight_ == 0) {
    close();
  }
  const bool more = is_open() && !renewing_ && session_.accepts_publishes() && send_waiting();
  release_settled(now);
  if (more) {
    return now;
  }
  return window_.empty() ? kNever : window_.front().deadline;
}

void PublishChannel::take_submitted(Time now) {
  {
    const std::lock_guard lock(mutex_);
    taken_.swap(submitted_);
  }
  const Time deadline = after(now, options_.timeout);
  for (Entry& taken : taken_) {
    Entry& entry = window_.emplace_back(std::move(taken));
    entry.deadline = deadline;
    if (entry.refusal) {
      settle(entry, *entry.refusal);
    }
  }
  taken_.clear();
}

bool PublishChannel::send_waiting() {
  const std::size_t limit = out().size() + kTurnBytesMax;
  for (; next_to_send_ < first_ + window_.size(); ++next_to_send_) {
    if (out().size() >= limit) {
      return true;
    }
    Entry& entry = *find(next_to_send_);
    if (entry.stage == Stage::waiting && !try_send(entry)) {
      break;
    }
  }
  return false;
}

bool PublishChannel::try_send(Entry& entry) {
  if (const auto trip = entry.message.trip();
      trip && !session_.has_extensions() && !has_ladder_steps(entry, *trip)) {
    return entry.stage == Stage::settled;
  }
  const bool doubtful = next_to_send_ < suspects_end_ || is_doubtful(entry.message);
  if (in_flight_ > 0 && (doubtful || alone_)) {
    return false;
  }
  if (const auto refused = entry.message.write(*session_.socket(), number())) {
    settle(entry, *refused);
    return true;
  }
  alone_ = doubtful;
  waiting_at_last_send_ = first_ + window_.size();
  entry.stage = Stage::in_flight;
  ++in_flight_;
  sent_.push_back(next_to_send_);
  return true;
}

bool PublishChannel::is_doubtful(const Outgoing& message) const {
  const std::string_view user_id = message.user_id();
  return !proven_exchanges_.contains(message.exchange()) ||
         message.body().size() > proven_body_bytes_ ||
         (!user_id.empty() && user_id != proven_user_id_);
}

bool PublishChannel::has_ladder_steps(Entry& entry, const TtlLadder::Trip& trip) {
  if (declaring_) {
    return false;
  }
  try {
    std::vector<Declaration> steps = ttl_ladder_.missing_for(trip);
    if (steps.empty()) {
      return true;
    }
    declaring_ = true;
    session_.topology().request(
        std::move(steps), [self = shared_from_this(), sequence = next_to_send_](
                              const auto& answer) { self->on_ladder_steps(sequence, answer); });
  } catch (const std::invalid_argument& error) {
    settle(entry, refusal(amqp::ReplyCode::precondition_failed, error.what()));
  }
  return false;
}

void PublishChannel::on_ladder_steps(Sequence sequence, const Topology::Answer& answer) {
  declaring_ = false;
  Entry* entry = find(sequence);
  if (entry == nullptr || entry->stage != Stage::waiting) {
    return;
  }
  if (!answer.error) {
    ttl_ladder_.note_declared(*entry->message.trip());
    return;
  }
  const int code = answer.error->code();
  const bool no_queue = answer.step == 0 && entry->message.exchange().empty() &&
                        code == static_cast<int>(amqp::ReplyCode::not_found);
  if (no_queue && !entry->message.mandatory()) {
    settle(*entry, {Outcome::Status::confirmed});
  } else if (no_queue) {
    settle(*entry, {Outcome::Status::returned, static_cast<int>(amqp::ReplyCode::no_route),
                    answer.error->what()});
  } else if (code != 0) {
    settle(*entry, {Outcome::Status::nacked, code, answer.error->what()});
  }
}

void PublishChannel::on_open() {
  opened_at_ = Clock::now();
  send(amqp::ConfirmSelect{});
}

void PublishChannel::on_close(const Closure& closure) {
  const bool refused =
      !closure.whole_connection && closure.failed_method == amqp::BasicPublish::kId;
  const bool culprit_known = refused && in_flight_ == 1;
  if (!refused || !alone_) {
    proven_exchanges_.clear();
    ttl_ladder_ = {};
  }
  if (std::exchange(renewing_, false) && session_.may_be_electing()) {
    reopen_at(Clock::now() + kElectionWait);
  }
  if (refused) {
    suspects_end_ = culprit_known ? 0 : next_to_send_;
  } else if (!closure.whole_connection && closure.code != 0) {
    session_.log("cannot publish: " + closure.reason);
    reopen_at(after(Clock::now(), session_.options().reconnect_wait_max));
  }
  for (const Sequence sequence : sent_) {
    Entry* entry = find_in_flight(sequence);
    if (entry == nullptr) {
      continue;
    }
    if (culprit_known) {
      blame(*entry, closure);
    } else if (options_.resend || (refused && entry->message.has_publish_id())) {
      entry->stage = Stage::waiting;
    } else {
      settle(*entry, unknown_outcome(closure.reason));
    }
  }
  sent_.clear();
  first_tag_ = 1;
  in_flight_ = 0;
  next_to_send_ = next_returnable_ = first_;
}

void PublishChannel::blame(Entry& culprit, const Closure& closure) {
  const Outcome outcome{Outcome::Status::nacked, closure.code, printable(closure.reason)};
  const std::string_view exchange = culprit.message.exchange();
  proven_exchanges_.erase(std::string(exchange));
  settle(culprit, outcome);
  if (culprit.message.trip() && !session_.has_extensions()) {
    ttl_ladder_ = {};  // What is missing may be a part of the ladder.
  } else if (closure.code == static_cast<int>(amqp::ReplyCode::not_found)) {
    // Those that were already waiting would have met the same fate, at a channel each.
    for (Sequence sequence = next_to_send_; sequence < waiting_at_last_send_; ++sequence) {
      Entry& entry = *find(sequence);
      if (entry.stage == Stage::waiting && entry.message.exchange() == exchange) {
        settle(entry, outcome);
      }
    }
  }
}

void PublishChannel::on_method(amqp::MethodId id, std::string_view payload) {
  if (id == amqp::BasicAck::kId) {
    const auto ack = expect(amqp::decode<amqp::BasicAck>(payload));
    on_confirm(ack.delivery_tag, ack.multiple, {Outcome::Status::confirmed});
  } else if (id == amqp::BasicNack::kId) {
    const auto nack = expect(amqp::decode<amqp::BasicNack>(payload));
    on_confirm(nack.delivery_tag, nack.multiple,
               {Outcome::Status::nacked, 0, "the broker nacked it; the queue may be full"});
  } else if (id == amqp::BasicReturn::kId) {
    const auto returned = expect(amqp::decode<amqp::BasicReturn>(payload));
    expect_content(returned.exchange, returned.routing_key);
    return_outcome_ = {
        Outcome::Status::returned, static_cast<int>(returned.reply_code),
        printable(fmt::format("{}: exchange '{}', routing key '{}'", returned.reply_text,
                              returned.exchange, returned.routing_key))};
  }
}

void PublishChannel::on_content(Content& returned) {
  for (Sequence sequence = std::max(next_returnable_, first_); sequence < next_to_send_;
       ++sequence) {
    Entry& entry = *find(sequence);
    if (entry.stage == Stage::in_flight &&
        entry.message.resembles(returned, session_.has_extensions())) {
      next_returnable_ = sequence + 1;
      if (entry.message.trip()) {
        ttl_ladder_ = {};  // Someone has deleted a part of the ladder.
      }
      answer(entry, return_outcome_);
      return;
    }
  }
}

void PublishChannel::on_confirm(std::uint64_t tag, bool multiple, const Outcome& outcome) {
  const bool passing = !outcome.confirmed() && session_.may_be_electing();
  if (!outcome.confirmed() && !session_.has_extensions()) {
    renewing_ |= passing || Clock::now() >= opened_at_ + kRenewAtMostEvery;
  }
  for (std::uint64_t each = multiple ? first_tag_ : std::max(tag, first_tag_);
       each <= tag && each - first_tag_ < sent_.size(); ++each) {
    Entry* entry = find_in_flight(sent_[each - first_tag_]);
    if (entry == nullptr) {
      continue;
    }
    if (!passing) {
      answer(*entry, outcome);
    } else if (options_.resend) {
      entry->stage = Stage::waiting;
      --in_flight_;
    } else {
      settle(*entry, unknown_outcome("the broker nacked it just after an outage"));
    }
  }
  for (; !sent_.empty() && find_in_flight(sent_.front()) == nullptr; sent_.pop_front()) {
    ++first_tag_;
  }
}

void PublishChannel::answer(Entry& entry, const Outcome& outcome) {
  if (alone_) {
    const Outgoing& message = entry.message;
    proven_exchanges_.emplace(message.exchange());
    proven_body_bytes_ = std::max(proven_body_bytes_, message.body().size());
    if (!message.user_id().empty()) {
      proven_user_id_ = message.user_id();
    }
  }
  settle(entry, outcome);
}

void PublishChannel::settle(Entry& entry, const Outcome& outcome) {
  if (std::exchange(entry.stage, Stage::settled) == Stage::in_flight) {
    --in_flight_;
  }
  try {
    if (const OnOutcome on_outcome = std::exchange(entry.on_outcome, nullptr)) {
      on_outcome(outcome);
    }
  } catch (const std::exception& error) {
    session_.log(fmt::format("a publisher's callback threw: {}", error.what()));
  } catch (...) {
    session_.log("a publisher's callback threw");
  }
}

void PublishChannel::release_settled(Time now) {
  const Sequence first_before = first_;
  std::size_t bytes = 0;
  for (; !window_.empty(); window_.pop_front(), ++first_) {
    Entry& entry = window_.front();
    if (entry.stage != Stage::settled) {
      if (entry.deadline > now) {
        break;
      }
      settle(entry, unknown_outcome(fmt::format("no outcome within {} ms: {}",
                                                options_.timeout.count(), session_.trouble())));
    }
    bytes += entry.message.size();
  }
  if (first_ == first_before) {
    return;
  }
  next_to_send_ = std::max(next_to_send_, first_);
  {
    const std::lock_guard lock(mutex_);
    released_count_ = first_;
    window_bytes_used_ -= bytes;
  }
  released_.notify_all();
}

PublishChannel::Entry* PublishChannel::find(Sequence sequence) {
  return sequence < first_ ? nullptr : &window_[sequence - first_];
}

PublishChannel::Entry* PublishChannel::find_in_flight(Sequence sequence) {
  Entry* entry = find(sequence);
  return entry != nullptr && entry->stage == Stage::in_flight ? entry : nullptr;
}

}  // namespace waybill::client
