#include "links/forwarder.h"

#include <algorithm>

#include "access/secrets.h"
#include "base/log.h"
#include "broker/amqp10/carrying.h"
#include "broker/queues/link_id.h"
#include "broker/routing/directives.h"

namespace waybill::links {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRetryWaitMin{20};
constexpr milliseconds kRetryWaitMax{1000};
constexpr milliseconds kMemoryWait{10};
/// Busy links take turns all the time, which is no problem to report.
constexpr milliseconds kMemoryWaitShown{1000};

}  // namespace

Forwarder::Forwarder(session::Sessions& sessions, const Options& options, const Ends& ends,
                     Route& route)
    : sessions_(sessions),
      meter_(sessions.broker().meter()),
      options_(options),
      source_(ends.source),
      target_(ends.target),
      route_(route),
      window_(sessions.ledger()) {}

std::string Forwarder::hindrance() const {
  if (!target_->blocked_by().empty()) return "the target is blocked: " + target_->blocked_by();
  if (window_.has_refused()) {
    return refusal_ == Refusal::nacked ? "the target refuses messages"
                                       : "messages reach no queue at the target";
  }
  const bool lacks_memory = short_of_memory_since_ && memory_wait_.is_linked() &&
                            sessions_.now() - *short_of_memory_since_ >= kMemoryWaitShown;
  return lacks_memory ? "a large message waits for memory that other links hold" : "";
}

void Forwarder::on_new_source() {
  tag_scope_ = store::hash_key(access::random_bytes(sizeof tag_scope_), 0).low;
}

void Forwarder::on_target_ready() {
  if (options_.ack_mode == AckMode::on_confirm) target_->enable_confirms();
  target_dedupes_ = target_->peer().dedupes;
  envelope_frame_max_ = target_->peer().knows_links ? target_->peer().frame_max : 0;
}

void Forwarder::start_over(bool keeps_messages) {
  keeps_messages ? window_.rewind() : window_.clear();
  retry_at_.reset();
}

bool Forwarder::takes_deliveries() const {
  if (mode_ == Mode::draining) return options_.ack_mode == AckMode::no_ack;
  return mode_ <= Mode::running && (!figures_.remaining || window_.size() < *figures_.remaining);
}

bool Forwarder::has_room(std::uint64_t body_bytes) {
  // Those that it no longer takes are read and left unanswered, since a reply may be behind them.
  if (!takes_deliveries()) return source_ && !source_->address().is_local();
  if (target_ && !target_->blocked_by().empty()) return false;
  if (window_.has_room(body_bytes)) return true;
  if (window_.holds_little()) {
    if (!short_of_memory_since_) short_of_memory_since_ = sessions_.now();
    sessions_.call_by(memory_wait_, sessions_.now() + kMemoryWait);
  }
  return false;
}

void Forwarder::on_delivery(const Head& head, std::uint64_t tag, bool redelivered) {
  skips_body_ = !takes_deliveries();
  if (skips_body_) return;
  meter_.add(3 * cost::kMessage);
  short_of_memory_since_.reset();
  draft_.begin(head, redelivered);
  const bool is_forwarded = route_.edit(draft_);
  adapt_publish_id(tag);
  adapt_envelope(head);
  Message message(is_forwarded ? draft_.finish() : Head(), tag);
  message.stream_offset = draft_.stream_offset;
  skips_body_ = message.is_dropped = !is_forwarded;
  window_.add(std::move(message));
}

void Forwarder::on_body(std::string_view piece) {
  if (!skips_body_) window_.append(piece);
}

void Forwarder::adapt_publish_id(std::uint64_t tag) {
  const amqp::Value id = draft_.header(amqp::header::kPublishId);
  const bool is_link_id = broker::is_link_id(id);
  const bool sends_again = options_.ack_mode == AckMode::on_confirm;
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
                                  : broker::make_link_id(route_.identity(), broker::key_text(id));
  draft_.set_header(amqp::header::kPublishId, broker::value_of(made));
}

void Forwarder::adapt_envelope(const Head& head) {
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
          options_.label);
    }
  }
}

void Forwarder::hide_user_id(const Message& message) {
  const Head head = message.head();
  if ((amqp::property_flags(head.properties) & amqp::property_flag::kUserId) == 0) return;
  draft_.begin(head, false);
  const std::string_view user = *std::exchange(draft_.edit_properties().user_id, std::nullopt);
  draft_.set_header(amqp::header::kOriginalUserId, user);
  window_.rewrite_next(draft_.finish().properties);
}

Progress Forwarder::forward() {
  const bool sends = mode_ == Mode::running || (mode_ == Mode::draining && takes_deliveries());
  if (!sends || !target_ || !target_->is_ready()) return Progress::done;
  // A message that is partly sent must stay the next.
  if (retry_at_ && sessions_.now() >= *retry_at_ && !target_->is_mid_publish()) {
    retry_at_.reset();
    window_.retry();
  }
  const bool confirms = options_.ack_mode == AckMode::on_confirm;
  for (bool first = true; window_.next() != nullptr; first = false) {
    // Newer messages wait behind those that a full queue has refused.
    if (retry_at_ && refusal_ == Refusal::nacked && !target_->is_mid_publish()) break;
    if (!first && meter_.slice_is_used()) return Progress::more;
    if (window_.next()->is_dropped) {
      window_.mark_sent(false);
      continue;
    }
    if (hides_user_id_) hide_user_id(*window_.next());
    const Progress sent = target_->publish(*window_.next(), confirms && options_.mandatory);
    if (sent == Progress::waiting) break;
    if (sent == Progress::done) window_.mark_sent(confirms);
    if (retry_at_ && sessions_.now() >= *retry_at_) return Progress::more;
  }
  return Progress::done;
}

void Forwarder::settle() {
  if (!source_ || mode_ == Mode::over) return;
  const Window::Settled settled = window_.settle();
  if (options_.ack_mode != AckMode::no_ack && source_->failure().empty()) {
    for (const auto [tag, multiple] : settled.acks) source_->ack(tag, multiple);
  }
  figures_.forwarded += settled.forwarded;
  if (figures_.remaining) *figures_.remaining -= settled.forwarded;
  if (settled.stream_offset) route_.on_stream_offset(*settled.stream_offset);
  if (!window_.has_refused() || settled.forwarded > 0) retry_wait_ /= 2;
  if (settled.refusal == Refusal::none || retry_at_) return;

  ++figures_.refusals;
  refusal_ = settled.refusal;
  if (refusal_ == Refusal::unroutable && target_->is_ready()) route_.prepare_target(*target_);
  retry_wait_ = std::clamp(2 * retry_wait_, kRetryWaitMin, kRetryWaitMax);
  retry_at_ = sessions_.now() + retry_wait_;
  sessions_.call_by(retry_, *retry_at_);
}

}  // namespace waybill::links
