#pragma once

#include <string>

#include "broker/broker.h"

namespace waybill::admin {

/// What a broker is given before it serves.
struct Provision {
  std::string admin_user;
  std::string admin_password;
  std::string admin_password_file;
  std::string definitions_file;
};

/// Imports the definitions, and makes the first administrator: the one that is named, or else
/// guest. Call it in the broker's first turn. Throws a `std::runtime_error` that names the cause,
/// and then the turn must not be committed.
void provision(broker::Broker& broker, const Provision& given);

}  // namespace waybill::admin
