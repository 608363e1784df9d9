#include "cli/built_in_relay.h"

#include <fmt/ranges.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>

#include "base/log.h"
#include "cli/database_commands.h"
#include "cli/relay_metrics.h"
#include "library/sql/url.h"
#include "server/server.h"

namespace waybill::cli {
namespace {

/// As the broker lists its connection.
constexpr const char* kRelayUser = "waybill-relay";

constexpr std::chrono::seconds kRelayRestartWait{1};
constexpr std::chrono::seconds kRelayStopWait{1};
constexpr std::chrono::milliseconds kBacklogWait{500};

std::string own_broker_url(std::string_view vhost) {
  const std::vector<unsigned char> bytes(vhost.begin(), vhost.end());
  return fmt::format("amqp://{}:@this-node/%{:02X}", kRelayUser, fmt::join(bytes, "%"));
}

std::string with_remedy(const std::exception& error) {
  const auto* refusal = dynamic_cast<const sql::Error*>(&error);
  const bool lacks_table = refusal != nullptr && refusal->kind() == sql::Error::Kind::missing_table;
  return lacks_table ? fmt::format("{}; {}", error.what(), kOutboxRemedy) : error.what();
}

void sleep_unless_stopped(std::chrono::seconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
}

}  // namespace

std::vector<Option> BuiltInRelay::Settings::all_options() {
  std::vector<Option> all{
      {"relay", &database_url,
       "Publish the rows of this database's outbox; give it as a variable if it has a password",
       "URL"},
      {"relay-vhost", &vhost, "The vhost in which they are published", "NAME"}};
  std::ranges::move(row_options("relay-"), std::back_inserter(all));
  return all;
}

BuiltInRelay::BuiltInRelay(Settings settings, std::uint64_t memory_bytes_max)
    : settings_(std::move(settings)) {
  if (settings_.database_url.empty()) {
    if (settings_.vhost == Settings().vhost && !settings_.has_row_options()) return;
    throw Failure(kExitUsage, "the settings that begin with relay- need --relay");
  }
  if (settings_.vhost.empty() || settings_.vhost.size() > UINT8_MAX) {
    throw Failure(kExitUsage, "relay-vhost: a vhost's name has 1 to 255 bytes");
  }
  try {
    sql::check_url(settings_.database_url);
  } catch (const sql::Error& error) {
    throw Failure(kExitUsage, fmt::format("relay: {}", error.what()));
  }
  // Two batches are under way, each in a few copies, and all of it counts towards memory-max.
  settings_.options.batch_bytes = std::min(settings_.options.batch_bytes, memory_bytes_max / 64);
  settings_.options.broker.open_socket = [this] { return open_socket(); };
  settings_.options.broker.log = [](std::string_view line) { log::info("relay: {}", line); };
  renew_relay();
}

BuiltInRelay::~BuiltInRelay() {
  stop_.request_stop();
  if (running_.valid()) running_.wait();
}

void BuiltInRelay::start() {
  const std::lock_guard lock(mutex_);
  if (relay_ && !running_.valid()) running_ = std::async(std::launch::async, [this] { run(); });
}

std::shared_ptr<outbox::Relay> BuiltInRelay::renew_relay() {
  auto relay = std::make_shared<outbox::Relay>(settings_.database(),
                                               own_broker_url(settings_.vhost), settings_.options);
  std::shared_ptr<outbox::Relay> old;  // Its end may take time, so it comes after the lock's.
  const std::lock_guard lock(mutex_);
  old = std::exchange(relay_, relay);
  return relay;
}

/// What ends `waybill relay`, such as a missing table, must not end a broker.
void BuiltInRelay::run() {
  auto relay = renew_relay();
  for (std::string complaint; !stop_.stop_requested();) {
    try {
      relay->run(stop_.get_token());
    } catch (const std::exception& error) {
      if (std::exchange(complaint, with_remedy(error)) != with_remedy(error)) {
        log::error("relay: {}; it keeps trying", complaint);
      }
    }
    // Lets go of its sessions, and with them of any lease.
    relay = renew_relay();
    sleep_unless_stopped(kRelayRestartWait, stop_.get_token());
  }
}

BuiltInRelay::Attachment BuiltInRelay::attach(server::Server& server) {
  const std::lock_guard lock(mutex_);
  server_ = &server;
  return {nullptr, [this](void* /*nothing*/) {
            const std::lock_guard detaching(mutex_);
            server_ = nullptr;
          }};
}

int BuiltInRelay::open_socket() {
  const std::lock_guard lock(mutex_);
  if (server_ == nullptr) throw Error("only the leader's relay publishes");
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error(std::generic_category().message(errno));
  }
  server_->post([server = server_, socket = std::make_shared<Descriptor>(ends[0])] {
    server->adopt({std::move(*socket), nullptr},
                  {.remote = {"relay", 0}, .local = {"broker", 0}, .own_publisher = kRelayUser});
  });
  return ends[1];
}

bool BuiltInRelay::stop() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  const auto running = running_;
  const auto measuring = measuring_;
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + kRelayStopWait;
  const auto ends = [deadline](const auto& future) {
    return !future.valid() || future.wait_until(deadline) == std::future_status::ready;
  };
  return ends(running) && ends(measuring);
}

/// A measurement that takes longer is left for the next scrape.
std::string BuiltInRelay::metrics() {
  std::unique_lock lock(mutex_);
  if (!relay_) return {};
  std::string status = status_metrics(relay_->status());
  if (!measuring_.valid()) {
    measuring_ =
        std::async(std::launch::async, [relay = relay_] { return backlog_metrics(*relay); });
  }
  const std::shared_future<std::string> measuring = measuring_;
  lock.unlock();
  if (measuring.wait_for(kBacklogWait) != std::future_status::ready) return status;
  lock.lock();
  if (measuring_.valid() &&
      measuring_.wait_for(std::chrono::seconds{}) == std::future_status::ready) {
    measuring_ = {};
  }
  lock.unlock();
  return status + measuring.get();
}

}  // namespace waybill::cli
