#include "session/consumer_links.h"

#include "base/log.h"
#include "broker/streams/stream.h"
#include "session/topology.h"
#include "wire/amqp091/names.h"

namespace waybill::session {
namespace {

/// A session may have so many during a memory alarm, since consuming may be what ends it.
constexpr std::size_t kConsumersAssured = 4;

std::string new_reply_address() { return random_name(fmt::format("{}.", broker::kReplyQueue)); }

void emit_consumer(std::string_view key, const Session& session, const ConsumerLink& link) {
  if (link.queue() == nullptr) return;
  const auto actor = session.act();
  session.broker().events().emit(key, [&](amqp::TableBuilder& headers) {
    headers.add("consumer_tag", link.tag)
        .add("queue", link.queue()->name())
        .add("vhost", session.vhost().name())
        .add("ack_required", !link.no_ack)
        .add("exclusive", link.exclusive)
        .add("prefetch_count", std::int64_t{link.prefetch()})
        .add("arguments", amqp::Table(link.arguments()));
  });
}

}  // namespace

ConsumerLinks::ConsumerLinks(Session& session, DeliverySink& sink)
    : Task(broker::Stage::background, session.vhost().id()),
      session_(session),
      sink_(sink),
      starved_(session, [this] { return !is_closing() && has_room(no_ack_links_ > 0); }),
      deliveries_(session, sink, starved_),
      rights_version_(session.rights().version()) {
  session.add(*this);
}

ConsumerLinks::~ConsumerLinks() {
  const bool stopping = session_.sessions().is_stopping();
  while (close(stopping ? broker::Return::untouched : broker::Return::lost) != Progress::done) {
  }
  session_.past_counts().absorb(deliveries_.counts());
}

Result<> ConsumerLinks::attach_to_replies(ConsumerLink& link) {
  if (!link.no_ack) return fail(Fault::invalid, "reply consumer cannot acknowledge");
  if (!reply_address_.empty()) return fail(Fault::invalid, "reply consumer already set");
  reply_address_ = new_reply_address();
  session_.vhost().reply_addresses().add(reply_address_, link);
  return {};
}

Result<> ConsumerLinks::attach_to_queue(ConsumerLink& link,
                                        std::optional<broker::StreamRequest> request) {
  const amqp::Table arguments(link.arguments());
  if (auto valid = check_consumer_arguments(*link.queue(), arguments); !valid) return valid;
  link.is_link = arguments.find(amqp::kLinkName).value_or(amqp::Value()).as_flag() == true;
  if (link.is_link) deliveries_.spare_attempts();
  if (broker::Stream* stream = link.queue()->stream()) {
    auto asked = request ? Result<broker::StreamRequest>(std::move(*request))
                         : broker::StreamRequest::of(*link.queue(), arguments);
    return asked.and_then([&](broker::StreamRequest& valid) {
      return link.queue()->dispatcher().attach(link).map(
          [&] { stream->readers().add(link, std::move(valid)); });
    });
  }
  if (const auto priority = arguments.find("x-priority")) {
    if (!priority->as_integer()) {
      return fail(Fault::invalid, "invalid arg 'x-priority' for {}: expected an integer",
                  link.queue()->label());
    }
    link.priority = *priority->as_integer();
  }
  const auto moving = arguments.find(amqp::kMovingName);
  link.wants_ttl_left = moving && moving->as_flag() == true;
  if (link.wants_ttl_left) deliveries_.spare_attempts();
  return link.queue()->dispatcher().attach(link);
}

Result<ConsumerLink*> ConsumerLinks::add(broker::Queue* queue, ConsumerLink::Options options,
                                         const auto& attach) {
  const auto kind = queue == nullptr ? ConsumerLink::Kind::reply : ConsumerLink::Kind::consume;
  if (session_.consumers() >= kConsumersAssured) {
    auto admitted = session_.sessions().memory().admit_object("consumer", options.arguments.size());
    if (!admitted) return tl::unexpected(std::move(admitted.error()));
  }
  session_.broker().meter().add(cost::kObject);
  if (options.tag.empty()) options.tag = random_name("amq.ctag-");
  ConsumerLink& link = links_.emplace_front(*this, kind, queue, std::move(options));
  link.place_ = links_.begin();
  if (auto attached = attach(link); !attached) {
    destroy(link);
    return tl::unexpected(std::move(attached.error()));
  }
  by_tag_.emplace(link.tag, &link);
  ++session_.consumers_;
  emit_consumer("consumer.created", session_, link);
  no_ack_links_ += link.no_ack ? 1 : 0;
  return &link;
}

Result<ConsumerLink*> ConsumerLinks::subscribe(std::string_view queue,
                                               ConsumerLink::Options options,
                                               std::optional<broker::StreamRequest> request) {
  if (queue == broker::kReplyQueue) {
    return add(nullptr, std::move(options),
               [this](ConsumerLink& link) { return attach_to_replies(link); });
  }
  return Topology(session_).readable_queue(queue).and_then([&](broker::Queue* found) {
    return add(found, std::move(options),
               [&](ConsumerLink& link) { return attach_to_queue(link, std::move(request)); });
  });
}

Result<ConsumerLink*> ConsumerLinks::subscribe_to_replies(ConsumerLink::Options options) {
  options.tag = new_reply_address();
  return add(nullptr, std::move(options), [this](ConsumerLink& link) {
    session_.vhost().reply_addresses().add(link.tag, link);
    return Result<>();
  });
}

void ConsumerLinks::unsubscribe(std::string_view tag) {
  if (const auto found = by_tag_.find(tag); found != by_tag_.end()) detach(*found->second, true);
}

void ConsumerLinks::detach(ConsumerLink& link, bool may_delete_queue) {
  if (link.queue() == nullptr) {
    broker::ReplyAddresses& addresses = session_.vhost().reply_addresses();
    addresses.remove(addresses.find(link.tag) == &link ? link.tag
                                                       : std::exchange(reply_address_, {}));
  } else if (may_delete_queue) {
    session_.vhost().detach(*link.queue(), link);
  } else {
    link.queue()->dispatcher().detach(link);
  }
  forget(link);
}

void ConsumerLinks::forget(ConsumerLink& link) {
  session_.broker().meter().add(cost::kMove + cost::kLookUp);
  by_tag_.erase(link.tag);
  --session_.consumers_;
  emit_consumer("consumer.deleted", session_, link);
  no_ack_links_ -= link.no_ack ? 1 : 0;
  if (link.unacked == 0) return destroy(link);
  link.cancelled_ = true;
  link.among_starved_.unlink();
  std::string().swap(link.arguments_);
}

void ConsumerLinks::destroy(ConsumerLink& link) { links_.erase(link.place_); }

Result<broker::Dispatcher::Outcome> ConsumerLinks::get(std::string_view queue, bool no_ack) {
  using Outcome = broker::Dispatcher::Outcome;
  const auto found = Topology(session_).readable_queue(queue);
  if (!found) return tl::unexpected(found.error());
  if (auto valid = check_not_stream(**found, "basic.get"); !valid) {
    return tl::unexpected(std::move(valid.error()));
  }
  if (const auto most = session_.sessions().limits().unacked_max;
      !no_ack && deliveries_.size() >= most) {
    return fail(Fault::invalid, "the channel has reached the limit of {} unacknowledged messages",
                most);
  }
  if (!no_ack && !deliveries_.has_room()) {
    return fail(Fault::exhausted,
                "unacknowledged messages take as much memory as memory-max allows them; answer "
                "some before getting more");
  }
  (*found)->touch();
  broker::Dispatcher& dispatcher = (*found)->dispatcher();
  ConsumerLink getter(*this, ConsumerLink::Kind::get, *found, {.no_ack = no_ack});
  const Outcome outcome = sink_.has_room() ? dispatcher.take(getter) : Outcome::waiting;
  const bool is_withheld = outcome == Outcome::waiting && dispatcher.withholds();
  if (outcome != Outcome::empty && !is_withheld) return outcome;
  deliveries_.counts().add(Counted::got_nothing);
  ++session_.sessions().totals().got_nothing;
  return Outcome::empty;
}

void ConsumerLinks::set_shared_prefetch(std::uint32_t count, bool stops_no_ack) {
  shared_prefetch_ = count;
  prefetch_stops_no_ack_ = stops_no_ack;
  resume();
}

Progress ConsumerLinks::close(broker::Return how) {
  closing_ = true;
  if (deliveries_.close(how) != Progress::done) return Progress::more;
  // The queues hold their messages back meanwhile, so a consumer that takes over gets them in
  // order.
  while (!by_tag_.empty()) {
    detach(*by_tag_.begin()->second, how != broker::Return::untouched);
    if (session_.broker().meter().slice_is_used()) break;
  }
  if (!session_.sessions().is_stopping()) session_.changes().start_returns();
  return by_tag_.empty() ? Progress::done : Progress::more;
}

void ConsumerLinks::review() {
  if (closing_) return;
  deliveries_.review();
  const std::uint64_t version = session_.rights().version();
  if (std::exchange(rights_version_, version) == version || by_tag_.empty()) return;
  reviewed_to_.reset();
  session_.broker().scheduler().wake(*this);
}

Progress ConsumerLinks::run() {
  WorkMeter& meter = session_.broker().meter();
  // They outlast a token, since the next may be a moment late, unless others would wait for them.
  const auto may_wait = [this](const ConsumerLink& link) {
    return session_.rights().has_expired() && !link.queue()->settings().single_active_consumer;
  };
  while (!is_closing()) {
    const auto next = reviewed_to_ ? by_tag_.upper_bound(*reviewed_to_) : by_tag_.begin();
    if (next == by_tag_.end()) break;
    ConsumerLink& link = *next->second;
    reviewed_to_ = link.tag;
    meter.add(cost::kLookUp);
    if (!link.may_read() && !may_wait(link)) {
      log::info("cancelling a consumer of {}: user '{}' may no longer read it",
                link.queue()->label(), session_.rights().user_name());
      meter.add(cost::kSystemCall);
      sink_.on_cancelled(link);
      detach(link, true);
    }
    if (meter.slice_is_used()) return Progress::more;
  }
  // One may have starved for a right that it has since been given back.
  resume();
  return Progress::done;
}

}  // namespace waybill::session
