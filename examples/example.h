#pragma once

#include <waybill/publisher.h>
#include <waybill/relay.h>
#include <waybill/sql.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

/// What the examples share: settings from the environment, and a relay inside the process.
namespace example {

inline std::string setting(const char* name, const char* otherwise = nullptr) {
  const char* value = std::getenv(name);
  if (value == nullptr && otherwise == nullptr) {
    throw std::runtime_error(std::string("set the variable ") + name);
  }
  return value != nullptr ? value : otherwise;
}

/// Minutes of the story, which MINUTE_MS can shorten.
inline std::chrono::milliseconds minutes(int count) {
  return std::chrono::milliseconds(count * std::stoll(setting("MINUTE_MS", "60000")));
}

inline std::unique_ptr<waybill::sql::Connection> open_database() {
  return waybill::sql::open(setting("DATABASE_URL", "sqlite:example.db"));
}

inline void say(const std::string& line) {
  std::printf("%s\n", line.c_str());
  std::fflush(stdout);
}

inline void wait_until(const std::function<bool()>& holds) {
  while (!holds()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
}

inline void require(const waybill::Outcome& outcome) {
  if (!outcome.confirmed()) {
    throw std::runtime_error(outcome.reason);
  }
}

inline int report(const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

/// Does what `waybill relay` does, until it is destroyed.
inline std::jthread start_relay() {
  return std::jthread([](const std::stop_token& stop) {
    try {
      waybill::outbox::Relay(open_database, setting("BROKER_URL")).run(stop);
    } catch (const std::exception& error) {
      std::quick_exit(report(error));
    }
  });
}

}  // namespace example
