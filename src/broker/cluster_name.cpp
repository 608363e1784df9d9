#include "broker/cluster_name.h"

#include <boost/json/parse.hpp>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

std::string global_text(const Broker& broker, std::string_view name) {
  const auto parameter = broker.parameters().find(kGlobalComponent, name);
  return parameter ? std::string(boost::json::parse(parameter->value).as_string()) : "";
}

}  // namespace

void ensure_cluster_id(Broker& broker) {
  if (broker.parameters().find(kGlobalComponent, kClusterIdParameter)) return;
  const std::uint64_t id = Random(~broker.options().seed).next();
  broker.parameters().put({std::string(kGlobalComponent), std::string(kClusterIdParameter),
                           fmt::format("\"{:016x}\"", id), ""});
}

std::string cluster_name(const Broker& broker, std::string_view stem) {
  const std::string given = global_text(broker, kClusterNameParameter);
  return given.empty() ? fmt::format("{}-{}", stem, global_text(broker, kClusterIdParameter))
                       : given;
}

}  // namespace waybill::broker
