#pragma once

#include <cstdint>
#include <string_view>

#include "access/token.h"
#include "base/parsed.h"

/// What `amq.rabbitmq.event` tells of clients.
namespace waybill::protocol {

class Connection;

void emit_login(const Connection& connection, const Parsed<access::Identity>& outcome);
/// These two require that the connection has been open.
void emit_connection(std::string_view key, const Connection& connection);
void emit_channel(std::string_view key, const Connection& connection, std::uint16_t number);

}  // namespace waybill::protocol
