#include "waybill/connection.h"

#include "library/client/session.h"
#include "library/client/topology.h"

namespace waybill {
namespace {

template <typename Thing>
QueueStatus declare_and_remember(client::Session& session, const Thing& thing) {
  return session.topology().declare(client::declaration_of(thing),
                                    client::Topology::Repeat::after_reconnect);
}

}  // namespace

Connection::Connection(std::string_view urls, ConnectionOptions options)
    : session_(std::make_shared<client::Session>(urls, std::move(options))) {}

Connection::~Connection() = default;

void Connection::declare(const Exchange& exchange) { declare_and_remember(*session_, exchange); }
QueueStatus Connection::declare(const Queue& queue) {
  return declare_and_remember(*session_, queue);
}
void Connection::declare(const Binding& binding) { declare_and_remember(*session_, binding); }
bool Connection::connected() const { return session_->connected(); }
bool Connection::has_extensions() const { return session_->has_extensions(); }

}  // namespace waybill
