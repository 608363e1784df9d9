#include "admin/provision.h"

#include <algorithm>

#include "admin/import.h"
#include "admin/refusal.h"
#include "base/files.h"
#include "base/log.h"
#include "broker/definitions.h"

namespace waybill::admin {
namespace {

DefinitionsFile definitions_at(const std::string& path, std::string& digest) {
  if (path.empty()) {
    return {};
  }
  const std::string text = read_file(path);
  digest = access::keyed_digest("definitions", text);
  try {
    return read_definitions(text, std::nullopt, nullptr);
  } catch (const Refusal& refusal) {
    throw std::runtime_error(fmt::format("{}: {}", path, refusal.what()));
  }
}

void log_omissions(const Omissions& omissions) {
  for (const std::string& line : omissions.unsupported) {
    log::warn("not imported: {}", line);
  }
  for (const std::string& line : omissions.skipped) {
    log::info("skipped in the definitions: {}", line);
  }
}

void add_administrator(broker::Broker& broker, const std::string& name,
                       const access::PasswordHash& password) {
  broker.users().put(name, password, {"administrator"});
  for (const auto& [vhost, contents] : broker.vhosts()) {
    broker.users().grant(name, vhost, {".*", ".*", ".*"});
  }
}

bool has_real_administrator(const access::Users& users) {
  return std::ranges::any_of(users.all(), [](const auto& entry) {
    return entry.second.has_tag("administrator") && !entry.second.loopback_only();
  });
}

}  // namespace

Provisioner::Provisioner(Provision given) : given_(std::move(given)) {
  if (!given_.admin_password_file.empty()) {
    const std::string text(without_byte_order_mark(read_file(given_.admin_password_file)));
    given_.admin_password = text.substr(0, text.find_first_of("\r\n"));
  }
  if (given_.admin_user.empty() != given_.admin_password.empty()) {
    throw std::runtime_error(
        "the first administrator needs admin-user, and admin-password or admin-password-file");
  }
  if (!given_.admin_user.empty()) {
    new_name(given_.admin_user);
  }
  file_ = std::make_shared<DefinitionsFile>(definitions_at(given_.definitions_file, file_digest_));
}

void Provisioner::provision(broker::Broker& broker) const {
  broker.is_new() ? set_up(broker) : top_up(broker, false);
}

void Provisioner::provision_leader(broker::Broker& broker) const {
  const bool is_known = !file_digest_.empty() &&
                        !broker::Definitions::note_applied_file(broker.store(), file_digest_);
  broker.is_new() ? set_up(broker) : top_up(broker, is_known);
}

void Provisioner::set_up(broker::Broker& broker) const {
  const bool is_named = !given_.admin_user.empty();
  const std::string first = is_named ? given_.admin_user : file_->users.empty() ? "guest" : "";
  const access::PasswordHash password =
      is_named ? access::hash_password(given_.admin_password) : access::guest_password_hash();
  if (!first.empty()) {
    add_administrator(broker, first, password);  // Before the file, which may grant it rights.
  }
  Import import(broker, *file_, Import::Existing::update);
  import.check_all();
  if (!import.fits_whole()) {
    throw std::runtime_error(
        fmt::format("{}: {}", given_.definitions_file, import.omissions().reason()));
  }
  import.apply_all(first);
  log_omissions(import.omissions());
  if (!first.empty()) {
    broker.users().put(first, password, {"administrator"});  // The file may list it too.
    log::info("made the administrator '{}'", first);
  } else if (std::ranges::none_of(broker.users().all(), [](const auto& entry) {
               return entry.second.can_administer();
             })) {
    log::warn("the definitions have no administrator; to make one, start with admin-user");
  }
}

void Provisioner::top_up(broker::Broker& broker, bool keeps_deletions) const {
  using enum Import::Existing;
  Import import(broker, *file_, keeps_deletions ? keep_deletions : keep);
  import.check_all();
  import.apply_all("");
  log_omissions(import.omissions());
  const std::string& name = given_.admin_user;
  if (!name.empty() && !has_real_administrator(broker.users()) &&
      broker.users().find(name) == nullptr) {
    add_administrator(broker, name, access::hash_password(given_.admin_password));
    log::info("made the administrator '{}'", name);
  }
}

}  // namespace waybill::admin
