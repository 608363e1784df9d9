#pragma once

#include <memory>
#include <string>

#include "broker/broker.h"

namespace waybill::admin {

struct DefinitionsFile;

/// What a broker is given before it serves.
struct Provision {
  std::string admin_user;
  std::string admin_password;
  std::string admin_password_file;
  std::string definitions_file;
};

/// Gives each broker of this process its definitions and its first administrator.
class Provisioner {
 public:
  /// Reads the files, so that a bad one stops the start and never a takeover. Throws a
  /// `std::runtime_error` that names the cause.
  explicit Provisioner(Provision given);

  /// Call it in the broker's first turn. One that has data keeps what exists, and logs each
  /// conflict. A new one takes the whole file or throws, and then the turn must not be committed.
  void provision(broker::Broker& broker) const;

  /// The same for a node that takes the lead. That may happen at any time, so it does not bring
  /// back users, permissions and policies that were deleted since the cluster first got the file.
  void provision_leader(broker::Broker& broker) const;

 private:
  void set_up(broker::Broker& broker) const;
  void top_up(broker::Broker& broker, bool keeps_deletions) const;

  Provision given_;
  std::shared_ptr<const DefinitionsFile> file_;  ///< Empty if none is given; never null.
  std::string file_digest_;
};

}  // namespace waybill::admin
