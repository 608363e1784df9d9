#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/relay_settings.h"

namespace waybill::server {
class Server;
}

namespace waybill::cli {

/// `serve --relay`: the library's relay on a thread of the broker's process. It reaches the broker
/// over a socket pair, which needs no login, so it publishes only while this node leads.
///
/// With no database URL, every call does nothing. Any thread may call it.
class BuiltInRelay {
 public:
  struct Settings : RelaySettings {
    std::string vhost = "/";

    [[nodiscard]] std::vector<Option> all_options();
  };

  /// The relay may connect to the server for as long as this is kept.
  using Attachment = std::shared_ptr<void>;

  /// Throws `Failure` for a malformed URL, or for settings without one.
  BuiltInRelay(Settings settings, std::uint64_t memory_bytes_max);
  BuiltInRelay(const BuiltInRelay&) = delete;
  BuiltInRelay& operator=(const BuiltInRelay&) = delete;
  ~BuiltInRelay();

  /// Does nothing the second time.
  void start();

  /// Requires that the server has a broker.
  [[nodiscard]] Attachment attach(server::Server& server);

  /// Waits a moment for the last confirms to be recorded. False if the database holds it up; the
  /// destructor would then wait for that.
  bool stop();

  /// Waits only a moment for the database.
  [[nodiscard]] std::string metrics();

 private:
  void run();
  std::shared_ptr<outbox::Relay> renew_relay();
  [[nodiscard]] int open_socket();

  Settings settings_;
  std::stop_source stop_;

  std::mutex mutex_;
  server::Server* server_ = nullptr;
  std::shared_ptr<outbox::Relay> relay_;
  std::shared_future<std::string> measuring_;
  std::shared_future<void> running_;
};

}  // namespace waybill::cli
