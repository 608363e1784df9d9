#include "links/link.h"

#include <algorithm>

#include "access/secrets.h"
#include "base/log.h"
#include "broker/amqp10/carrying.h"
#include "broker/queues/link_id.h"
#include "broker/routing/directives.h"

namespace waybill::links {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kDrainTimeout{2000};
constexpr milliseconds kCleanUpTimeout{30'000};
constexpr milliseconds kCloseTimeout{5000};
constexpr milliseconds kRetryWaitMin{20};
constexpr milliseconds kRetryWaitMax{1000};
constexpr milliseconds kMemoryWait{10};
/// Busy links take turns all the time, which is no problem to report.
constexpr milliseconds kMemoryWaitShown{1000};

bool has_failed(const std::unique_ptr<End>& end) { return end && !end->failure().empty(); }

Progress most_urgent(Progress one, Progress other) {
  return one == Progress::more || other == Progress::done ? one : other;
}

}  // namespace

std::string hex_digest(std::string_view text) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(store::hash_key(text, 0).low));
}

Link::Link(const Environment& environment, broker::ObjectId vhost, Plan plan)
    : Task(broker::Stage::input, vhost),
      environment_(environment),
      plan_(std::move(plan)),
      status_{.since = broker().now(),
              .source_uri = plan_.source.addresses.front().shown,
              .target_uri = plan_.target.addresses.front().shown},
      window_(environment.sessions.ledger()) {}

Link::Status Link::status() const {
  Status status = status_;
  status.pending = window_.size();
  if (phase_ != Phase::running || status.state != State::running) return status;
  if (!target_->blocked_by().empty()) {
    status.problem = "the target is blocked: " + target_->blocked_by();
  } else if (window_.has_refused()) {
    status.problem = refusal_ == Refusal::nacked ? "the target refuses messages"
                                                 : "messages reach no queue at the target";
  } else if (short_of_memory_since_ && memory_wait_.is_linked() &&
             sessions().now() - *short_of_memory_since_ >= kMemoryWaitShown) {
    status.problem = "a large message waits for memory that other links hold";
  }
  return status;
}

void Link::wake() {
  // One that is waiting counts as scheduled, but causes no turn.
  is_scheduled() ? sessions().ask_for_turn() : broker().scheduler().wake(*this);
}

void Link::start(milliseconds delay) {
  if (!plan_.obstacle.empty()) return report(State::failed, plan_.obstacle);
  if (phase_ == Phase::resting && status_.state == State::starting) enter(Phase::resting, delay);
}

void Link::stop(const Link* successor, std::function<void()> on_ended) {
  on_ended_ = std::move(on_ended);
  cleans_up_ = own_queue() && own_queue()->is_deleted_with_link &&
               (successor == nullptr || !shares_queue_with(*successor));
  status_.remaining.reset();
  enter(Phase::draining, kDrainTimeout);
  wake();
}

bool Link::shares_queue_with(const Link& other) const {
  const auto mine = own_queue();
  const auto theirs = other.own_queue();
  return mine && theirs && mine->name == theirs->name && mine->arguments == theirs->arguments &&
         overlap(plan_.source.addresses, other.plan_.source.addresses);
}

void Link::set_limit(std::uint64_t messages) {
  if (!status_.remaining) status_.remaining = messages;
}

void Link::enter(Phase phase, std::optional<milliseconds> timeout) {
  phase_ = phase;
  timeout_.unlink();
  timeout_at_ = timeout ? sessions().now() + *timeout : session::SteadyTime::max();
  if (timeout) sessions().call_by(timeout_, timeout_at_);
}

void Link::report(State state, std::string problem) {
  if (state == status_.state && problem == status_.problem) return;
  status_.state = state;
  status_.since = broker().now();
  status_.problem = std::move(problem);
  if (state == State::failed) return log::warn("{} has stopped: {}", plan_.label, status_.problem);
  log::info("{} runs, from {} to {}", plan_.label, status_.source_uri, status_.target_uri);
}

Progress Link::run() {
  Progress progress = Progress::done;
  if (target_) progress = target_->receive();
  settle();
  // What was left over goes first, so that a source which always has more cannot starve it.
  progress = most_urgent(progress, forward());
  if (source_) progress = most_urgent(progress, source_->receive());
  progress = most_urgent(progress, forward());
  settle();
  while (advance()) progress = Progress::more;
  for (End* end : {source_.get(), target_.get()}) {
    if (end != nullptr) progress = most_urgent(progress, end->flush());
  }
  return progress;
}

bool Link::advance() {
  if (phase_ <= Phase::running && recover_from_failure()) return true;
  switch (phase_) {
    case Phase::resting:
      if (!is_timed_out()) return false;
      enter(source_ ? Phase::opening_target : Phase::opening_source);
      return true;
    case Phase::opening_source:
      return open_source();
    case Phase::opening_target:
      return open_target();
    case Phase::running:
      return keep_running();
    case Phase::draining:
      return drain();
    case Phase::cleaning:
      return clean_up();
    case Phase::closing:
      return close_ends();
    case Phase::ended:
      break;
  }
  return false;
}

std::unique_ptr<End> Link::open(const Side& side, std::size_t tries) {
  const Address& address = side.addresses[tries % side.addresses.size()];
  return End::open(environment_, address, side.owner, plan_.label, *this);
}

bool Link::open_source() {
  if (!source_) {
    source_ = open(plan_.source, source_failures_);
    status_.source_uri = source_->address().shown;
    source_round_ = 0;
    tag_scope_ = store::hash_key(access::random_bytes(sizeof tag_scope_), 0).low;
    return true;
  }
  if (!source_->is_ready()) return false;
  if (prepare_source(source_round_++)) {
    enter(Phase::opening_target);
    return true;
  }
  wake();
  return false;
}

bool Link::open_target() {
  if (!target_) {
    target_ = open(plan_.target, target_failures_);
    status_.target_uri = target_->address().shown;
    prepare_target(*target_);
    return true;
  }
  if (!target_->is_ready()) return false;
  if (plan_.ack_mode == AckMode::on_confirm) target_->enable_confirms();
  target_dedupes_ = target_->peer().dedupes;
  envelope_frame_max_ = target_->peer().knows_links ? target_->peer().frame_max : 0;
  enter(Phase::running);
  return true;
}

void Link::subscribe() {
  Subscription wanted = subscription();
  wanted.no_ack = plan_.ack_mode == AckMode::no_ack;
  if (status_.remaining && (wanted.prefetch == 0 || *status_.remaining < wanted.prefetch)) {
    wanted.prefetch = std::min<std::uint64_t>(*status_.remaining, UINT16_MAX);
  }
  if (source_->peer().knows_links) {
    wanted.arguments += amqp::TableBuilder().add(amqp::kLinkName, true).release();
  }
  source_->subscribe(wanted);
}

bool Link::keep_running() {
  if (status_.remaining == 0U) {
    enter(Phase::closing, kCloseTimeout);
    return true;
  }
  const bool wants = takes_deliveries() && wants_messages();
  if (wants && source_->consuming() == End::Consuming::no) subscribe();
  if (!wants && source_->consuming() == End::Consuming::yes) source_->unsubscribe();
  if (source_->is_ready()) tend_source();
  if (source_->consuming() != End::Consuming::starting && !has_failed(source_)) {
    report(State::running, {});
  }
  return has_failed(source_);
}

bool Link::recover_from_failure() {
  const bool at_source = has_failed(source_);
  if (!at_source && !has_failed(target_)) return false;
  End& failed = at_source ? *source_ : *target_;
  const std::string why = fmt::format("{} {}: {}", at_source ? "source" : "target",
                                      failed.address().shown, failed.failure());
  const bool is_worked_around = at_source ? on_source_failed(why)
                                          : why.find("user_id property") != std::string::npos &&
                                                !std::exchange(hides_user_id_, true);
  // The other addresses of a list are tried before it rests.
  failures_in_a_row_ = failed.is_open() ? 0 : failures_in_a_row_ + 1;
  const std::size_t addresses = (at_source ? plan_.source : plan_.target).addresses.size();
  const bool tries_next = failures_in_a_row_ % addresses != 0;
  if (!is_worked_around) ++(at_source ? source_failures_ : target_failures_);
  const bool gives_up = !is_worked_around && !tries_next && plan_.reconnect_delay.count() == 0;

  // Where a requeue spends an attempt, or is not possible, what it has taken waits for the target.
  const bool keeps_source = !at_source && !gives_up && window_.size() > 0 &&
                            (!source_->peer().knows_links || plan_.ack_mode == AckMode::no_ack);
  for (std::unique_ptr<End>* end : {&target_, &source_}) {
    if (!*end || (end == &source_ && keeps_source)) continue;
    // Nothing awaits the answer, but the broker then logs no lost connection.
    (*end)->close();
    (void)(*end)->flush();
    end->reset();
  }
  keeps_source ? window_.rewind() : window_.clear();
  retry_at_.reset();

  if (is_worked_around || tries_next) {
    log::info("{} tries again at once: {}", plan_.label, why);
    enter(Phase::resting, milliseconds{});
  } else {
    ++status_.failures;
    report(State::failed, why);
    enter(Phase::resting, gives_up ? std::nullopt : std::optional(plan_.reconnect_delay));
  }
  return true;
}

bool Link::drain() {
  const bool is_sound = source_ && target_ && !has_failed(source_) && !has_failed(target_);
  if (is_sound && source_->consuming() == End::Consuming::yes) source_->unsubscribe();
  // Without acks, nothing that the source has sent can be left to it.
  const bool is_busy =
      plan_.ack_mode != AckMode::no_ack
          ? window_.unconfirmed() > 0
          : is_sound && (window_.size() > 0 || source_->consuming() != End::Consuming::no);
  if (is_sound && is_busy && !is_timed_out()) return false;
  // Steps that are under way may be what a source cannot get past.
  if (source_ && !source_->is_ready()) source_.reset();
  if (is_busy && plan_.ack_mode == AckMode::no_ack) source_.reset();
  source_round_ = 0;
  failures_in_a_row_ = 0;
  cleans_up_ ? enter(Phase::cleaning, kCleanUpTimeout) : enter(Phase::closing, kCloseTimeout);
  return true;
}

bool Link::clean_up() {
  const std::string queue = own_queue()->name;
  const bool is_last_try = failures_in_a_row_ + 1 >= plan_.source.addresses.size();
  if (is_timed_out() || (has_failed(source_) && is_last_try)) {
    log::warn("{} could not delete its queue '{}' at {}: {}", plan_.label, queue,
              status_.source_uri, has_failed(source_) ? source_->failure() : "no answer");
  } else if (!source_ || has_failed(source_)) {
    failures_in_a_row_ += source_ ? 1 : 0;
    source_ = open(plan_.source, source_failures_ + failures_in_a_row_);
    source_round_ = 0;
    return true;
  } else if (!source_->is_ready() || source_->consuming() != End::Consuming::no) {
    if (source_->consuming() == End::Consuming::yes) source_->unsubscribe();
    return source_->is_ready() && source_->consuming() == End::Consuming::no;
  } else if (source_round_++ == 0) {
    source_->add(Delete{Kind::queue, queue});
    return true;
  }
  enter(Phase::closing, kCloseTimeout);
  return true;
}

bool Link::close_ends() {
  for (std::unique_ptr<End>* end : {&source_, &target_}) {
    if (!*end) continue;
    (*end)->close();
    if ((*end)->is_closed() || has_failed(*end) || is_timed_out()) end->reset();
  }
  if (source_ || target_) return false;
  window_.clear();
  enter(Phase::ended);
  on_ended_ ? on_ended_() : on_limit_reached();
  return false;
}

bool Link::takes_deliveries() const {
  if (phase_ == Phase::draining) return plan_.ack_mode == AckMode::no_ack;
  return phase_ <= Phase::running && (!status_.remaining || window_.size() < *status_.remaining);
}

bool Link::has_room(std::uint64_t body_bytes) {
  // Those that it no longer takes are read and left unanswered, since a reply may be behind them.
  if (!takes_deliveries()) return source_ && !source_->address().is_local();
  if (target_ && !target_->blocked_by().empty()) return false;
  if (window_.has_room(body_bytes)) return true;
  if (window_.holds_little()) {
    if (!short_of_memory_since_) short_of_memory_since_ = sessions().now();
    sessions().call_by(memory_wait_, sessions().now() + kMemoryWait);
  }
  return false;
}

void Link::on_delivery(const Head& head, std::uint64_t tag, bool redelivered) {
  skips_body_ = !takes_deliveries();
  if (skips_body_) return;
  broker().meter().add(3 * cost::kMessage);
  short_of_memory_since_.reset();
  draft_.begin(head, redelivered);
  const bool is_forwarded = edit(draft_);
  adapt_publish_id(tag);
  adapt_envelope(head);
  Message message(is_forwarded ? draft_.finish() : Head(), tag);
  message.stream_offset = draft_.stream_offset;
  skips_body_ = message.is_dropped = !is_forwarded;
  window_.add(std::move(message));
}

void Link::on_body(std::string_view piece) {
  if (!skips_body_) window_.append(piece);
}

void Link::adapt_publish_id(std::uint64_t tag) {
  const amqp::Value id = draft_.header(amqp::header::kPublishId);
  const bool is_link_id = broker::is_link_id(id);
  const bool sends_again = plan_.ack_mode == AckMode::on_confirm;
  if (!target_dedupes_ || (!sends_again && (is_link_id || id.raw.empty()))) {
    if (is_link_id) draft_.remove_header(amqp::header::kPublishId);
    return;
  }
  // A queue gives a message to one link. Several may bring that of a stream or a publisher's own id
  // to one vhost, where all but the first would be taken for duplicates.
  if (is_link_id && !broker::stream_in_link_id(id)) return;
  // Without any id, each new try after a nack would be a new message to the queues that took it.
  const broker::LinkId made = id.raw.empty()
                                  ? broker::make_link_id(tag_scope_, store::bytes_of(tag))
                                  : broker::make_link_id(identity(), broker::key_text(id));
  draft_.set_header(amqp::header::kPublishId, broker::value_of(made));
}

void Link::adapt_envelope(const Head& head) {
  // For the frame's own bytes, and the headers that a link adds.
  constexpr std::size_t kSpareBytes = 2U << 10U;
  const amqp::Table headers = draft_.properties().headers.value_or(amqp::Table());
  const auto envelope = headers.find(broker::kEnvelopeHeader);
  if (envelope &&
      (!envelope->as_string() || head.properties.size() + kSpareBytes > envelope_frame_max_)) {
    draft_.remove_header(broker::kEnvelopeHeader);
    if (!std::exchange(has_converted_, true)) {
      log::warn(
          "{} converts AMQP 1.0 messages to 0-9-1, as its target cannot take them as they are",
          plan_.label);
    }
  }
}

void Link::hide_user_id(const Message& message) {
  const Head head = message.head();
  if ((amqp::property_flags(head.properties) & amqp::property_flag::kUserId) == 0) return;
  draft_.begin(head, false);
  const std::string_view user = *std::exchange(draft_.edit_properties().user_id, std::nullopt);
  draft_.set_header(amqp::header::kOriginalUserId, user);
  window_.rewrite_next(draft_.finish().properties);
}

Progress Link::forward() {
  const bool sends = phase_ == Phase::running || (phase_ == Phase::draining && takes_deliveries());
  if (!sends || !target_ || !target_->is_ready()) return Progress::done;
  // A message that is partly sent must stay the next.
  if (retry_at_ && sessions().now() >= *retry_at_ && !target_->is_mid_publish()) {
    retry_at_.reset();
    window_.retry();
  }
  const bool confirms = plan_.ack_mode == AckMode::on_confirm;
  for (bool first = true; window_.next() != nullptr; first = false) {
    // Newer messages wait behind those that a full queue has refused.
    if (retry_at_ && refusal_ == Refusal::nacked && !target_->is_mid_publish()) break;
    if (!first && broker().meter().slice_is_used()) return Progress::more;
    if (window_.next()->is_dropped) {
      window_.mark_sent(false);
      continue;
    }
    if (hides_user_id_) hide_user_id(*window_.next());
    const Progress sent = target_->publish(*window_.next(), confirms && plan_.mandatory);
    if (sent == Progress::waiting) break;
    if (sent == Progress::done) window_.mark_sent(confirms);
    if (retry_at_ && sessions().now() >= *retry_at_) return Progress::more;
  }
  return Progress::done;
}

void Link::settle() {
  if (!source_ || phase_ > Phase::draining) return;
  const Window::Settled settled = window_.settle();
  if (plan_.ack_mode != AckMode::no_ack && !has_failed(source_)) {
    for (const auto [tag, multiple] : settled.acks) source_->ack(tag, multiple);
  }
  status_.forwarded += settled.forwarded;
  if (status_.remaining) *status_.remaining -= settled.forwarded;
  if (settled.stream_offset) on_stream_offset(*settled.stream_offset);
  if (!window_.has_refused() || settled.forwarded > 0) retry_wait_ /= 2;
  if (settled.refusal == Refusal::none || retry_at_) return;

  ++status_.refusals;
  refusal_ = settled.refusal;
  if (refusal_ == Refusal::unroutable && target_->is_ready()) prepare_target(*target_);
  retry_wait_ = std::clamp(2 * retry_wait_, kRetryWaitMin, kRetryWaitMax);
  retry_at_ = sessions().now() + retry_wait_;
  sessions().call_by(retry_, *retry_at_);
}

}  // namespace waybill::links
