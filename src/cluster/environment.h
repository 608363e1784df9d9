#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cluster/messages.h"
#include "cluster/record.h"
#include "store/store.h"

namespace waybill::cluster {

/// All that a node needs from the process around it. No call waits, and none calls the node back.
class Environment {
 public:
  virtual ~Environment() = default;

  /// Renews the lease. With `announce`, etcd is not known to have this presence.
  virtual void renew(const Presence& presence, bool announce) = 0;

  /// Each of these is answered later by one `Node::on_answer`. `replace` takes effect only if the
  /// record is still at `revision`, and may do so at any time after an answer that is an error.
  virtual void read() = 0;
  virtual void replace(std::int64_t revision, const Record& record) = 0;

  [[nodiscard]] virtual std::shared_ptr<PeerConnection> dial(const std::string& address) = 0;

  /// Builds a broker on the store, and ends it after sending the confirms that are due.
  virtual void start_serving(store::Store& store) = 0;
  virtual void stop_serving() = 0;

  /// Never 0.
  [[nodiscard]] virtual std::uint64_t random() = 0;
};

struct NodeSettings {
  std::string cluster;
  std::string name;
  std::string address;
  std::size_t min_copies = 2;
  bool replica = false;  ///< It copies everything, is never waited for and never leads.
};

}  // namespace waybill::cluster
