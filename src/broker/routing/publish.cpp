#include "broker/routing/publish.h"

#include "broker/amqp10/carrying.h"
#include "broker/broker.h"
#include "broker/routing/placement.h"
#include "broker/streams/restore.h"

namespace waybill::broker {

Message message_of(const Exchange& exchange, const Publication& publication) {
  return {exchange.name(),
          publication.routing_key,
          publication.raw_properties,
          {static_cast<std::uint32_t>(publication.body.size()),
           publication.body,
           {},
           publication.buffer},
          publication.properties.expiration ? std::uint8_t{Message::kExpires} : std::uint8_t{},
          Reason::none,
          publication.envelope != nullptr ? Message::Format::amqp10 : Message::Format::amqp091,
          false,
          {},
          publication.envelope != nullptr ? *publication.envelope : std::string_view()};
}

void prefetch_keys(const Vhost& vhost, const Published& like, const amqp::Properties& properties) {
  const store::Keys& keys = vhost.broker().store().keys();
  if (like.deduped_in != nullptr) {
    if (const auto key = dedupe_key(*like.deduped_in, properties)) keys.prefetch(*key);
  }
  if (const auto id =
          like.had_publish_id ? find_header(properties, header::kPublishId) : std::nullopt) {
    keys.prefetch(hash_key(vhost.id(), KeySpace::publish_ids, *id));
  }
}

[[gnu::flatten]] Result<Published> publish(Exchange& exchange, const Publication& publication,
                                           Commit commit) {
  Broker& broker = exchange.broker();
  Vhost& vhost = exchange.vhost();
  const amqp::Properties& properties = publication.properties;
  if (properties.expiration && !parse_expiration(*properties.expiration)) {
    return fail(Fault::invalid,
                "invalid expiration '{}': expected whole milliseconds, from 0 up to 3650 days",
                *properties.expiration);
  }
  broker.meter().add(cost::kMessage + (properties.headers ? properties.headers->raw().size() : 0));
  if (publication.envelope != nullptr) broker.meter().add(2 * publication.envelope->size());
  Directives directives;
  if (properties.headers) {
    auto valid = directives.read(*properties.headers, broker.now());
    if (!valid || directives.moving || directives.has_envelope) [[unlikely]] {
      if (find_header(properties, kEnvelopeHeader)) {
        return publish_with_envelope(exchange, publication, commit);
      }
      if (auto restored = restore_in_stream(exchange, publication, commit)) return *restored;
      if (!valid) return tl::unexpected(std::move(valid.error()));
    }
  }
  const IfCold if_cold = commit == Commit::always ? IfCold::wait : IfCold::defer;
  const Message message = message_of(exchange, publication);
  Placement placement(vhost, message, properties, directives, Origin::publish);
  if (auto valid = placement.route(exchange); !valid)
    return tl::unexpected(std::move(valid.error()));

  KeyHash publish_id;
  if (directives.publish_id) {
    publish_id = hash_key(vhost.id(), KeySpace::publish_ids, *directives.publish_id);
    Known known = is_remembered(broker, publish_id, if_cold);
    if (known == Known::no && !vhost.lineages().empty()) {
      known =
          vhost.lineages().knows(broker, KeySpace::publish_ids, *directives.publish_id, if_cold);
    }
    if (known == Known::yes && commit != Commit::never) placement.drop_as_duplicate();
    if (known == Known::yes) {
      return Published{.durable = true, .had_publish_id = true, .duplicate = Duplicate::in_all};
    }
    if (known == Known::later || (known == Known::partly && !placement.pass_over_takers(if_cold))) {
      return Published{.deferred = true};
    }
  }
  if (!placement.plan(if_cold)) return Published{.deferred = true};
  if (commit == Commit::never) return Published{};
  placement.commit();

  Published published{.routed = placement.routed(),
                      .nacked = placement.nacked(),
                      .refused = placement.refused(),
                      .durable = placement.durable(),
                      .had_publish_id = directives.publish_id.has_value(),
                      .deduped_in = placement.deduped_in()};
  if (placement.duplicates() > 0) [[unlikely]] {
    published.duplicate =
        placement.duplicates() == placement.targets() ? Duplicate::in_all : Duplicate::in_some;
  }
  ++broker.statistics().totals.published;
  broker.statistics().targets_reached += placement.targets();
  broker.statistics().body_sizes.add(publication.body.size());
  exchange.count(&Counters::taken_in);
  exchange.count(published.routed ? &Counters::routed_on : &Counters::unroutable);
  if (directives.publish_id && (published.nacked ? placement.remember_takers()
                                                 : published.routed || !publication.mandatory)) {
    remember_publish_id(exchange.vhost(), publish_id,
                        published.nacked ? Known::partly : Known::yes);
    published.durable = true;
  }
  broker.scheduler().run_urgent();
  return published;
}

}  // namespace waybill::broker
