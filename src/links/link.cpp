#include "links/link.h"

#include <algorithm>

#include "base/log.h"

namespace waybill::links {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kDrainTimeout{2000};
constexpr milliseconds kCleanUpTimeout{30'000};
constexpr milliseconds kCloseTimeout{5000};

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
      forwarder_(environment.sessions, plan_.forwarding, ends_, *this) {
  status_.since = broker().now();
  status_.source_uri = plan_.source.addresses.front().shown;
  status_.target_uri = plan_.target.addresses.front().shown;
}

Link::Status Link::status() const {
  Status status = status_;
  static_cast<Forwarder::Figures&>(status) = forwarder_.figures();
  status.pending = pending();
  if (phase_ == Phase::running && status.state == State::running) {
    status.problem = forwarder_.hindrance();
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
  forwarder_.set_remaining(std::nullopt);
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
  if (!forwarder_.figures().remaining) forwarder_.set_remaining(messages);
}

void Link::enter(Phase phase, std::optional<milliseconds> timeout) {
  using enum Forwarder::Mode;
  phase_ = phase;
  if (phase <= Phase::running) {
    forwarder_.set_mode(phase == Phase::running ? running : connecting);
  } else {
    forwarder_.set_mode(phase == Phase::draining ? draining : over);
  }
  timeout_.unlink();
  timeout_at_ = timeout ? sessions().now() + *timeout : session::SteadyTime::max();
  if (timeout) sessions().call_by(timeout_, timeout_at_);
}

void Link::report(State state, std::string problem) {
  if (state == status_.state && problem == status_.problem) return;
  status_.state = state;
  status_.since = broker().now();
  status_.problem = std::move(problem);
  if (state == State::failed) return log::warn("{} has stopped: {}", label(), status_.problem);
  log::info("{} runs, from {} to {}", label(), status_.source_uri, status_.target_uri);
}

Progress Link::run() {
  Progress progress = Progress::done;
  if (ends_.target) progress = ends_.target->receive();
  forwarder_.settle();
  // What was left over goes first, so that a source which always has more cannot starve it.
  progress = most_urgent(progress, forwarder_.forward());
  if (ends_.source) progress = most_urgent(progress, ends_.source->receive());
  progress = most_urgent(progress, forwarder_.forward());
  forwarder_.settle();
  while (advance()) progress = Progress::more;
  for (End* end : {ends_.source.get(), ends_.target.get()}) {
    if (end != nullptr) progress = most_urgent(progress, end->flush());
  }
  return progress;
}

bool Link::advance() {
  if (phase_ <= Phase::running && recover_from_failure()) return true;
  switch (phase_) {
    case Phase::resting:
      if (!is_timed_out()) return false;
      enter(ends_.source ? Phase::opening_target : Phase::opening_source);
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
  return End::open(environment_, address, side.owner, label(), forwarder_);
}

bool Link::open_source() {
  if (!ends_.source) {
    ends_.source = open(plan_.source, source_failures_);
    status_.source_uri = ends_.source->address().shown;
    source_round_ = 0;
    forwarder_.on_new_source();
    return true;
  }
  if (!ends_.source->is_ready()) return false;
  if (prepare_source(source_round_++)) {
    enter(Phase::opening_target);
    return true;
  }
  wake();
  return false;
}

bool Link::open_target() {
  if (!ends_.target) {
    ends_.target = open(plan_.target, target_failures_);
    status_.target_uri = ends_.target->address().shown;
    prepare_target(*ends_.target);
    return true;
  }
  if (!ends_.target->is_ready()) return false;
  forwarder_.on_target_ready();
  enter(Phase::running);
  return true;
}

void Link::subscribe() {
  Subscription wanted = subscription();
  wanted.no_ack = plan_.forwarding.ack_mode == AckMode::no_ack;
  const auto remaining = forwarder_.figures().remaining;
  if (remaining && (wanted.prefetch == 0 || *remaining < wanted.prefetch)) {
    wanted.prefetch = std::min<std::uint64_t>(*remaining, UINT16_MAX);
  }
  if (ends_.source->peer().knows_links) {
    wanted.arguments += amqp::TableBuilder().add(amqp::kLinkName, true).release();
  }
  ends_.source->subscribe(wanted);
}

bool Link::keep_running() {
  if (forwarder_.figures().remaining == 0U) {
    enter(Phase::closing, kCloseTimeout);
    return true;
  }
  const bool wants = forwarder_.takes_deliveries() && wants_messages();
  if (wants && ends_.source->consuming() == End::Consuming::no) subscribe();
  if (!wants && ends_.source->consuming() == End::Consuming::yes) ends_.source->unsubscribe();
  if (ends_.source->is_ready()) tend_source();
  if (ends_.source->consuming() != End::Consuming::starting && !has_failed(ends_.source)) {
    report(State::running, {});
  }
  return has_failed(ends_.source);
}

bool Link::recover_from_failure() {
  const bool at_source = has_failed(ends_.source);
  if (!at_source && !has_failed(ends_.target)) return false;
  End& failed = at_source ? *ends_.source : *ends_.target;
  const std::string why = fmt::format("{} {}: {}", at_source ? "source" : "target",
                                      failed.address().shown, failed.failure());
  const bool is_worked_around = at_source ? on_source_failed(why)
                                          : why.find("user_id property") != std::string::npos &&
                                                forwarder_.start_hiding_user_id();
  // The other addresses of a list are tried before it rests.
  failures_in_a_row_ = failed.is_open() ? 0 : failures_in_a_row_ + 1;
  const std::size_t addresses = (at_source ? plan_.source : plan_.target).addresses.size();
  const bool tries_next = failures_in_a_row_ % addresses != 0;
  if (!is_worked_around) ++(at_source ? source_failures_ : target_failures_);
  const bool gives_up = !is_worked_around && !tries_next && plan_.reconnect_delay.count() == 0;

  // Where a requeue spends an attempt, or is not possible, what it has taken waits for the target.
  const bool keeps_source =
      !at_source && !gives_up && pending() > 0 &&
      (!ends_.source->peer().knows_links || plan_.forwarding.ack_mode == AckMode::no_ack);
  for (std::unique_ptr<End>* end : {&ends_.target, &ends_.source}) {
    if (!*end || (end == &ends_.source && keeps_source)) continue;
    // Nothing awaits the answer, but the broker then logs no lost connection.
    (*end)->close();
    (void)(*end)->flush();
    end->reset();
  }
  forwarder_.start_over(keeps_source);

  if (is_worked_around || tries_next) {
    log::info("{} tries again at once: {}", label(), why);
    enter(Phase::resting, milliseconds{});
  } else {
    ++status_.failures;
    report(State::failed, why);
    enter(Phase::resting, gives_up ? std::nullopt : std::optional(plan_.reconnect_delay));
  }
  return true;
}

bool Link::drain() {
  const bool is_sound =
      ends_.source && ends_.target && !has_failed(ends_.source) && !has_failed(ends_.target);
  if (is_sound && ends_.source->consuming() == End::Consuming::yes) ends_.source->unsubscribe();
  // Without acks, nothing that the source has sent can be left to it.
  const bool is_busy =
      plan_.forwarding.ack_mode != AckMode::no_ack
          ? forwarder_.window().unconfirmed() > 0
          : is_sound && (pending() > 0 || ends_.source->consuming() != End::Consuming::no);
  if (is_sound && is_busy && !is_timed_out()) return false;
  // Steps that are under way may be what a source cannot get past.
  if (ends_.source && !ends_.source->is_ready()) ends_.source.reset();
  if (is_busy && plan_.forwarding.ack_mode == AckMode::no_ack) ends_.source.reset();
  source_round_ = 0;
  failures_in_a_row_ = 0;
  cleans_up_ ? enter(Phase::cleaning, kCleanUpTimeout) : enter(Phase::closing, kCloseTimeout);
  return true;
}

bool Link::clean_up() {
  const std::string queue = own_queue()->name;
  const bool is_last_try = failures_in_a_row_ + 1 >= plan_.source.addresses.size();
  if (is_timed_out() || (has_failed(ends_.source) && is_last_try)) {
    log::warn("{} could not delete its queue '{}' at {}: {}", label(), queue, status_.source_uri,
              has_failed(ends_.source) ? ends_.source->failure() : "no answer");
  } else if (!ends_.source || has_failed(ends_.source)) {
    failures_in_a_row_ += ends_.source ? 1 : 0;
    ends_.source = open(plan_.source, source_failures_ + failures_in_a_row_);
    source_round_ = 0;
    return true;
  } else if (!ends_.source->is_ready() || ends_.source->consuming() != End::Consuming::no) {
    if (ends_.source->consuming() == End::Consuming::yes) ends_.source->unsubscribe();
    return ends_.source->is_ready() && ends_.source->consuming() == End::Consuming::no;
  } else if (source_round_++ == 0) {
    ends_.source->add(Delete{Kind::queue, queue});
    return true;
  }
  enter(Phase::closing, kCloseTimeout);
  return true;
}

bool Link::close_ends() {
  for (std::unique_ptr<End>* end : {&ends_.source, &ends_.target}) {
    if (!*end) continue;
    (*end)->close();
    if ((*end)->is_closed() || has_failed(*end) || is_timed_out()) end->reset();
  }
  if (ends_.source || ends_.target) return false;
  forwarder_.start_over(false);
  enter(Phase::ended);
  on_ended_ ? on_ended_() : on_limit_reached();
  return false;
}

}  // namespace waybill::links
