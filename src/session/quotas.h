#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "broker/vhost.h"
#include "session/types.h"

namespace waybill::session {

/// Counts connections and channels, and keeps them within the limits of their vhosts and users. A
/// limit that is lowered closes nothing. It must outlive every place that it has given.
class Quotas {
 public:
  /// It counts for as long as it is held.
  using Place = std::shared_ptr<const void>;
  using ConnectionPlaces = std::array<Place, 2>;

  [[nodiscard]] Result<ConnectionPlaces> admit_connection(const broker::Vhost& vhost,
                                                          const std::string& user);
  [[nodiscard]] Result<Place> admit_channel(const broker::Broker& broker, const std::string& user);

 private:
  /// The places of one key share one pointer, whose use count is their number.
  template <typename Key>
  using Tally = std::map<Key, std::weak_ptr<const void>>;

  Tally<broker::ObjectId> vhost_connections_;
  Tally<std::string> user_connections_;
  Tally<std::string> user_channels_;
};

}  // namespace waybill::session
