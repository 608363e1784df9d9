#include "links/ends/end.h"

#include "links/ends/local_end.h"
#include "links/ends/remote_end.h"

namespace waybill::links {

Owner broker_as_owner() {
  using enum access::Access;
  static const auto kEveryRight = std::make_shared<const access::Token>(
      access::Token{.tags = {"impersonator"}, .scopes = {{configure}, {write}, {read}}});
  return {"", kEveryRight};
}

std::unique_ptr<End> End::open(const Environment& environment, const Address& address,
                               const Owner& owner, std::string_view name, Listener& listener) {
  environment.sessions.broker().meter().add(10 * cost::kObject);
  if (address.is_local()) {
    return std::make_unique<LocalEnd>(environment.sessions, address, owner, listener);
  }
  return std::make_unique<RemoteEnd>(environment, address, name, listener);
}

}  // namespace waybill::links
