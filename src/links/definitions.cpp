#include "links/definitions.h"

#include "links/federation/upstream.h"
#include "links/shovel/definition.h"

namespace waybill::links {
namespace {

LocalVhosts local_vhosts_in(std::initializer_list<Addresses> lists) {
  LocalVhosts vhosts;
  for (const Addresses& addresses : lists) {
    for (const Address& address : addresses) {
      if (address.is_local()) vhosts.push_back(address.url.vhost);
    }
  }
  return vhosts;
}

}  // namespace

Parsed<LocalVhosts> check_shovel(std::string_view /*name*/, const boost::json::value& value) {
  return ShovelDefinition::parse(value).map([](const ShovelDefinition& shovel) {
    return local_vhosts_in({shovel.source.addresses, shovel.target.addresses});
  });
}

Parsed<LocalVhosts> check_upstream(std::string_view /*name*/, const boost::json::value& value) {
  return Upstream::parse(value).map(
      [](const Upstream& upstream) { return local_vhosts_in({upstream.addresses}); });
}

Parsed<LocalVhosts> check_upstream_set(std::string_view name, const boost::json::value& value) {
  return Upstream::check_set(name, value).map([] { return LocalVhosts(); });
}

}  // namespace waybill::links
