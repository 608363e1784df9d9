#include "session/handover.h"

#include "broker/amqp10/edits.h"
#include "broker/handover/carried_keys.h"
#include "broker/handover/intake.h"
#include "broker/routing/directives.h"

namespace waybill::session {
namespace {

using access::Access;

Result<> check_parcel(const Rights& rights, const broker::Holder& holder,
                      const broker::Message& message) {
  for (const amqp::Value queue : amqp::Array(message.notes.targets)) {
    if (auto allowed = rights.check(Access::write, broker::Kind::queue, queue.raw); !allowed) {
      return allowed;
    }
  }
  if (holder.kind() == broker::Kind::queue) return {};
  const auto& exchange = static_cast<const broker::Exchange&>(holder);
  return rights.check_topic(Access::write, exchange, message.routing_key).and_then([&] {
    return check_publishable(exchange)
               ? Result<>()
               : rights.check(Access::configure, broker::Kind::exchange, exchange.name());
  });
}

/// Nobody may vouch for another user, so such a `user_id` becomes a header.
void disown(const Rights& rights, broker::Message& message, std::string& edited) {
  amqp::Properties properties = message.parsed();
  if (!properties.user_id || rights.check_user_id(*properties.user_id)) return;
  const std::string_view user = *std::exchange(properties.user_id, std::nullopt);
  message.properties = edited =
      broker::with_header(properties, amqp::header::kOriginalUserId, user);
}

Result<broker::Published> take_parcel(Session& session, broker::Parcel parcel,
                                      std::string_view name, broker::Commit commit) {
  const Rights& rights = session.rights();
  return rights.check(Access::write, parcel.kind, name)
      .and_then([&]() -> Result<broker::Published> {
        broker::Holder* holder = session.vhost().find_queue(name);
        if (parcel.kind == broker::Kind::exchange) holder = session.vhost().find_exchange(name);
        if (holder == nullptr) return broker::Published{.routed = false};
        std::string edited;
        std::string envelope;
        disown(rights, parcel.message, edited);
        broker::drop_unchecked_user_id(parcel.message, envelope);
        return check_parcel(rights, *holder, parcel.message).and_then([&] {
          return broker::take_in(*holder, parcel, commit);
        });
      });
}

Result<broker::Published> take_lineages(Session& session, const broker::Publication& publication,
                                        broker::Commit commit) {
  const std::string_view name = publication.routing_key;
  broker::Queue* queue = session.vhost().find_queue(name);
  if (!name.empty()) {
    auto allowed = session.rights().check(Access::write, broker::Kind::queue, name);
    if (!allowed) return tl::unexpected(std::move(allowed.error()));
    if (queue == nullptr) return broker::Published{.routed = false};
  }
  return broker::adopt_lineages(session.vhost(), queue, publication.body, commit);
}

}  // namespace

Result<broker::Published> take_handover(Session& session, const broker::Publication& publication,
                                        broker::Commit commit) {
  auto allowed =
      session.rights().check(Access::write, broker::Kind::exchange, amqp::kHandoverExchange);
  if (!allowed) return tl::unexpected(std::move(allowed.error()));
  const std::string_view what = broker::find_header(publication.properties, amqp::header::kHandover)
                                    .value_or(amqp::Value())
                                    .raw;
  if (what == amqp::kHandoverOfKeys) {
    return broker::adopt_keys(session.vhost(), publication.body, commit);
  }
  if (what == amqp::kHandoverOfLineages) return take_lineages(session, publication, commit);
  if (what != amqp::kHandoverOfMessage) {
    return broker::fail(broker::Fault::invalid,
                        "invalid header '{}': '{}' is only for what "
                        "`waybill migrate` carries",
                        amqp::header::kHandover, amqp::kHandoverExchange);
  }
  return broker::Parcel::unpack(publication, session.broker().now())
      .and_then([&](const broker::Parcel& parcel) {
        return take_parcel(session, parcel, publication.routing_key, commit);
      });
}

}  // namespace waybill::session
