#include "broker/limits.h"

#include <boost/json/parse.hpp>

#include "broker/broker.h"

namespace waybill::broker {

std::shared_ptr<const Parameter> limits_of(const Vhost& vhost) {
  return vhost.parameters().find(kVhostLimitsComponent, kVhostLimitsName);
}

std::shared_ptr<const Parameter> limits_of(const Broker& broker, std::string_view user) {
  return broker.parameters().find(kUserLimitsComponent, user);
}

std::optional<std::uint64_t> limit_in(const Parameter* limits, std::string_view key) {
  if (limits == nullptr) return std::nullopt;
  const boost::json::value all = boost::json::parse(limits->value);
  const boost::json::value* limit = all.as_object().if_contains(key);
  if (limit == nullptr || limit->as_int64() < 0) return std::nullopt;
  return limit->as_int64();
}

std::optional<std::uint64_t> vhost_limit(const Vhost& vhost, std::string_view key) {
  return limit_in(limits_of(vhost).get(), key);
}

std::optional<std::uint64_t> user_limit(const Broker& broker, std::string_view user,
                                        std::string_view key) {
  return limit_in(limits_of(broker, user).get(), key);
}

Result<> check_queue_limit(const Vhost& vhost, std::string_view queue, std::uint64_t count,
                           std::optional<std::uint64_t> limit) {
  if (!limit || count < *limit) return {};
  return fail(Fault::invalid,
              "cannot declare queue '{}': queue limit in vhost '{}' ({}) is reached", queue,
              vhost.name(), *limit);
}

}  // namespace waybill::broker
