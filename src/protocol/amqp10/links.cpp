#include "protocol/amqp10/links.h"

#include "base/log.h"
#include "session/topology.h"
#include "wire/amqp10/conversion.h"

namespace waybill::protocol::amqp10 {
namespace {

/// A session may have so many during a memory alarm, since their work may be what ends it.
constexpr std::size_t kLinksAssured = 4;
constexpr std::size_t kLinkNameBytesMax = 1024;

}  // namespace

Links::Links(Channel& channel, const wire::Begin& begin)
    : channel_(channel),
      session_(channel.connection().session()),
      windows_(channel, begin),
      consuming_(channel, windows_, *this),
      management_(channel, consuming_),
      publishing_(channel, windows_, *this, consuming_, management_) {}

[[gnu::flatten, gnu::noinline]] Result<> Links::on_frame(const Body& body) {
  session_.broker().meter().add(cost::kRow);
  if (body.type == wire::Type::disposition) return on_disposition(body.performative);
  if (body.type != wire::Type::transfer) return on_other(body);
  wire::Transfer transfer;
  if (!transfer.read(body.performative)) return refuse_malformed(body.type);
  if (IncomingLink* link = publishing_.find(transfer.handle)) [[likely]] {
    return publishing_.on(*link, transfer, body.payload);
  }
  windows_.count_incoming(body.payload.size());
  return check_detaching(transfer.handle);
}

Result<> Links::on_disposition(const wire::Value& performative) {
  wire::Disposition disposition;
  if (!disposition.read(performative)) return refuse_malformed(wire::Type::disposition);
  session_.broker().meter().add(performative.raw.size());
  return consuming_.on(disposition).map([this](Progress progress) {
    (void)channel_.proceeds(progress);
  });
}

Result<> Links::on_other(const Body& body) {
  session_.broker().meter().add(cost::kLookUp + (4 * body.performative.raw.size()));
  if (auto room = windows_.check_held(); !room) return room;
  const int nesting_max = session_.sessions().limits().table_nesting_max;
  const auto handle = [this](const auto& performative) { return on(performative); };
  switch (body.type) {
    case wire::Type::attach:
      return decode<wire::Attach>(body.performative, nesting_max).and_then(handle);
    case wire::Type::flow:
      return decode<wire::Flow>(body.performative, nesting_max).and_then(handle);
    case wire::Type::detach:
      return decode<wire::Detach>(body.performative, nesting_max).and_then(handle);
    default:
      return fail(Scope::connection, condition::kIllegalState, "channel {} has a session already",
                  channel_.number());
  }
}

Result<> Links::check_detaching(std::uint32_t handle) const {
  const auto slot = slots_.find(handle);
  if (slot != slots_.end() && slot->second.detach_sent) return {};
  return fail(Scope::session, condition::kUnattachedHandle,
              "handle {} has no link that takes this frame", handle);
}

Result<> Links::on(const wire::Flow& flow) {
  if (auto valid = windows_.on_flow(flow); !valid) return valid;
  if (windows_.is_open()) consuming_.links().resume();
  if (!flow.handle) {
    if (flow.echo) windows_.send_flow({});
  } else if (OutgoingLink* outgoing = consuming_.find(*flow.handle)) {
    consuming_.on(*outgoing, flow);
  } else if (IncomingLink* incoming = publishing_.find(*flow.handle)) {
    publishing_.on(*incoming, flow);
  } else {
    return check_detaching(*flow.handle);
  }
  return {};
}

Result<> Links::on(const wire::Attach& attach) {
  session_.broker().meter().add(cost::kObject);
  if (attach.handle > Windows::kHandleMax) {
    return fail(Scope::connection, condition::kFramingError, "handle {} is over handle-max ({})",
                attach.handle, Windows::kHandleMax);
  }
  if (!slots_.try_emplace(attach.handle).second) {
    return fail(Scope::session, condition::kHandleInUse,
                "handle {} is already associated with a link", attach.handle);
  }
  wire::Attach answer{attach.name, attach.handle, !attach.role, attach.sender_settles};
  if (answer.role == wire::kSender) {
    answer.initial_delivery_count = 0;
    answer.receiver_settles = attach.receiver_settles;
    answer.target = attach.target;
    if (answer.sender_settles == wire::kMixed) answer.sender_settles = wire::kUnsettled;
  } else {
    answer.source = attach.source;
    answer.message_bytes_max = session_.sessions().limits().message_bytes_max;
  }
  Result<> opened = open_link(attach, answer);
  if (opened || opened.error().scope > Scope::link) return opened;
  windows_.send_after_detaches(answer);
  detach({attach.handle, std::string(attach.name)}, opened.error());
  return {};
}

Result<> Links::open_link(const wire::Attach& attach, wire::Attach answer) {
  const bool consumes = attach.role == wire::kReceiver;
  const wire::Value& own_end = consumes ? attach.source : attach.target;
  if (type_of(own_end) == wire::Type::coordinator)
    return fail(Scope::link, condition::kNotImplemented, "Transactions not supported");
  wire::Terminus terminus;
  if (type_of(own_end) != (consumes ? wire::Type::source : wire::Type::target) ||
      !terminus.read(own_end)) {
    return fail(Scope::link, condition::kInvalidField, "the link has no valid {}",
                consumes ? "source" : "target");
  }
  if (attach.name.size() > kLinkNameBytesMax) {
    return fail(Scope::link, condition::kInvalidField, "a link's name may have {} bytes at most",
                kLinkNameBytesMax);
  }
  if (slots_.size() > kLinksAssured) {
    const auto admitted = session_.sessions().memory().admit_object("link", attach.name.size());
    if (!admitted) return refuse(admitted.error());
  }
  Link link{attach.handle, std::string(attach.name),
            std::string(terminus.dynamic ? "" : terminus.address.value_or("")),
            answer.sender_settles};
  link.is_management = link.address == kManagementAddress;
  if (link.is_management) answer.properties = attach.properties;
  if (consumes && attach.message_bytes_max > 0) link.message_bytes_max = attach.message_bytes_max;

  const bool takes_replies =
      consumes && terminus.dynamic && terminus.capabilities.has_symbol("rabbitmq:volatile-queue");
  if (terminus.dynamic && !takes_replies) {
    if (auto made = make_own_queue(link); !made) return made;
    terminus.address = link.address;
  }
  if (consumes) {
    if (link.address.empty() && !takes_replies)
      return fail(Scope::link, condition::kInvalidField, "the source has no address");
    if (link.is_management) link.sender_settles = answer.sender_settles = wire::kSettled;
    return consuming_.attach(std::move(link), terminus, attach.properties, answer);
  }
  Buffer target;
  wire::Writer writer(target);
  terminus.write(writer, wire::Type::target);
  answer.target = wire::Reader(target.view()).next();
  link.delivery_count = attach.initial_delivery_count.value_or(0);
  return publishing_.attach(std::move(link), answer);
}

Result<> Links::make_own_queue(Link& link) {
  const auto queue = session::Topology(session_).declare_queue({.durable = false}, true);
  if (!queue) return refuse(queue.error());
  slots_[link.handle].own_queue = (*queue)->id();
  link.address = wire::queue_address((*queue)->name());
  return {};
}

void Links::delete_own_queue(Slot& slot) {
  broker::Holder* queue = session_.broker().registry().find(std::exchange(slot.own_queue, {}));
  if (queue == nullptr) return;
  const auto actor = session_.act();
  (void)session_.vhost().delete_queue(static_cast<broker::Queue&>(*queue));
}

void Links::detach(const Link& link, const Error& error) {
  log::info("detaching a link of connection {}: {}", channel_.connection().info().name(),
            error.text);
  session_.broker().meter().add(cost::kSystemCall);
  slots_[link.handle].detach_sent = true;
  windows_.send_in_order(wire::Detach{link.handle, true, error.on_wire()});
}

Result<> Links::on(const wire::Detach& detach) {
  const auto slot = slots_.find(detach.handle);
  // Some clients detach a link that was refused twice.
  if (slot == slots_.end()) return {};
  const store::Store& store = session_.broker().store();
  const store::Offset defined = store.catalog_end();
  const bool owes_outcomes = publishing_.has(detach.handle) && publishing_.link().unconfirmed() > 0;
  if (publishing_.has(detach.handle)) {
    publishing_.forget(detach.handle);
  } else {
    consuming_.forget(detach.handle);
    if (!channel_.proceeds(consuming_.links().deliveries().recover_cancelled())) return {};
    const bool are_back = channel_.connection().blocked() || session_.changes().are_visible();
    if (!channel_.proceeds(are_back ? Progress::done : Progress::waiting)) return {};
  }
  delete_own_queue(slot->second);
  const bool is_answer = slot->second.detach_sent;
  slots_.erase(slot);
  if (is_answer) return {};
  // If that has deleted a durable queue, it must stay deleted.
  const bool waits = owes_outcomes || defined != store.catalog_end();
  channel_.when_committed(waits ? store.end() : store::Offset{},
                          [this, answer = wire::Detach{detach.handle, detach.closed}] {
                            windows_.send_in_order(answer);
                          });
  return {};
}

Progress Links::release(broker::Return how) {
  publishing_.clear();
  windows_.clear();
  if (consuming_.release(how) != Progress::done) return Progress::more;
  while (!slots_.empty()) {
    if (how != broker::Return::untouched) delete_own_queue(slots_.begin()->second);
    slots_.erase(slots_.begin());
    if (session_.broker().meter().slice_is_used()) break;
  }
  return slots_.empty() ? Progress::done : Progress::more;
}

}  // namespace waybill::protocol::amqp10
