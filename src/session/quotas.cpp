#include "session/quotas.h"

#include "broker/limits.h"

namespace waybill::session {
namespace {

/// Null if the key has `limit` places already.
template <typename Tally, typename Key>
Quotas::Place take_place(Tally& tally, const Key& key, std::optional<std::uint64_t> limit) {
  const auto entry = tally.try_emplace(key).first;
  Quotas::Place place = entry->second.lock();
  if (!place) {
    place = Quotas::Place(&tally, [&tally, entry](const void* /*unowned*/) { tally.erase(entry); });
    entry->second = place;
  }
  return limit && std::cmp_greater(place.use_count(), *limit) ? nullptr : place;
}

}  // namespace

Result<Quotas::ConnectionPlaces> Quotas::admit_connection(const broker::Vhost& vhost,
                                                          const std::string& user) {
  const auto of_vhost = broker::vhost_limit(vhost, broker::kMaxConnections);
  Place in_vhost = take_place(vhost_connections_, vhost.id(), of_vhost);
  if (!in_vhost) {
    return fail(Fault::forbidden,
                "access to vhost '{}' refused for user '{}': connection limit ({}) is reached",
                vhost.name(), user, *of_vhost);
  }
  const auto of_user = broker::user_limit(vhost.broker(), user, broker::kMaxConnections);
  Place by_user = take_place(user_connections_, user, of_user);
  if (!by_user) {
    return fail(Fault::forbidden,
                "connection refused for user '{}': user connection limit ({}) is reached", user,
                *of_user);
  }
  return ConnectionPlaces{std::move(in_vhost), std::move(by_user)};
}

Result<Quotas::Place> Quotas::admit_channel(const broker::Broker& broker, const std::string& user) {
  const auto limit = broker::user_limit(broker, user, broker::kMaxChannels);
  if (Place place = take_place(user_channels_, user, limit)) return place;
  return fail(Fault::forbidden,
              "number of channels opened for user '{}' has reached the maximum allowed user limit "
              "of ({})",
              user, *limit);
}

}  // namespace waybill::session
