#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "broker/broker.h"
#include "sim/random.h"
#include "sim/sim_transport.h"

namespace waybill::cluster {

/// An application of two streams. One keeps all that it publishes. The other gets every message of
/// the fanout, whose bodies it shares with queues, and has retention. It throws if an offset ever
/// names two messages.
class StreamUsers {
 public:
  explicit StreamUsers(sim::Random& random);
  StreamUsers(const StreamUsers&) = delete;
  StreamUsers& operator=(const StreamUsers&) = delete;
  ~StreamUsers();

  /// For each broker that starts.
  static void declare(broker::Vhost& vhost);
  /// In place of the instance before. It reads both streams, each from a random place.
  void start_instance(std::shared_ptr<sim::SimTransport> transport);
  void run(bool publishes);

  /// For the end, on the leader. Throws if a message that was confirmed or read is not there.
  void check_and_remove(broker::Vhost& vhost);

 private:
  class Instance;

  void note(const std::string& stream, std::int64_t offset, const std::string& body);

  sim::Random& random_;
  std::unique_ptr<Instance> instance_;
  std::map<std::string, std::map<std::int64_t, std::string>> seen_;
  std::set<std::string> confirmed_;
  std::uint64_t published_ = 0;
  bool checked_ = false;
};

}  // namespace waybill::cluster
