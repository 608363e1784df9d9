#include "admin/provision.h"

#include <algorithm>

#include "admin/import.h"
#include "admin/refusal.h"
#include "base/files.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

void import_file(broker::Broker& broker, const std::string& path) {
  try {
    Import import(read_file(path), std::nullopt);
    import.apply(broker, "");
    for (const std::string& line : import.unsupported()) {
      log::warn("not imported: {}", line);
    }
  } catch (const Refusal& refusal) {
    throw std::runtime_error(fmt::format("{}: {}", path, refusal.what()));
  }
}

std::string admin_password_of(const Provision& given) {
  if (given.admin_password_file.empty()) {
    return given.admin_password;
  }
  const std::string text(without_byte_order_mark(read_file(given.admin_password_file)));
  return text.substr(0, text.find_first_of("\r\n"));
}

void add_administrator(broker::Broker& broker, const std::string& name,
                       const access::PasswordHash& password) {
  broker.users().put(name, password, {"administrator"});
  for (const auto& [vhost, contents] : broker.vhosts()) {
    broker.users().grant(name, vhost, {".*", ".*", ".*"});
  }
  log::info("made the administrator '{}'", name);
}

bool has_real_administrator(const access::Users& users) {
  return std::ranges::any_of(users.all(), [](const auto& entry) {
    return entry.second.has_tag("administrator") && !entry.second.loopback_only();
  });
}

}  // namespace

void provision(broker::Broker& broker, const Provision& given) {
  const std::string password = admin_password_of(given);
  if (given.admin_user.empty() != password.empty()) {
    throw std::runtime_error(
        "the first administrator needs admin-user, and admin-password or admin-password-file");
  }
  if (!given.definitions_file.empty()) {
    import_file(broker, given.definitions_file);
  }
  const access::Users& users = broker.users();
  if (given.admin_user.empty()) {
    if (broker.is_new() && users.all().empty()) {
      add_administrator(broker, "guest", access::guest_password_hash());
    }
  } else if (broker.is_new() ||
             (!has_real_administrator(users) && users.find(given.admin_user) == nullptr)) {
    add_administrator(broker, new_name(given.admin_user), access::hash_password(password));
  }
}

}  // namespace waybill::admin
