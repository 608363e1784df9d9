#include "admin/client_walks.h"

#include "admin/encoding.h"

namespace waybill::admin {

std::string_view client_name_of(const protocol::ClientInfo& client) {
  const auto given = amqp::Table(client.client_properties).find("connection_name");
  return amqp::clip_to_short_string(
      given.value_or(amqp::Value()).as_string().value_or(client.container_id));
}

Origin origin_of(const protocol::Connection& connection) {
  return {connection.info().name(), connection.info().user, connection.vhost().name(),
          connection.info().peer.remote, as_text(client_name_of(connection.info()))};
}

}  // namespace waybill::admin
