#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "wire/amqp091/url.h"

namespace waybill::bench {

/// Every body starts with its stream, its sequence number and a time.
inline constexpr std::uint32_t kStampSize = 16;

/// The broker under test.
struct Target {
  amqp::Url url;
  std::string ca_file;  ///< Empty for the system's authorities.
  /// How long the broker may make no progress before what is missing counts as lost.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  std::stop_token stop;
};

/// What the scenarios can vary. Each reads only some; `waybill bench --help` describes them.
struct Options {
  Target target;
  std::string protocol = "0-9-1";  ///< Of producers and consumers.
  std::string name;
  std::string queue_type = "classic";
  bool keep = false;

  std::uint64_t count = 0;
  std::chrono::milliseconds duration = std::chrono::seconds(5);
  std::uint32_t rate = 0;
  std::uint32_t window = 0;
  std::uint64_t ahead_bytes = 16U << 20U;

  std::uint32_t size = kStampSize;
  bool persistent = false;
  bool message_ids = false;
  std::uint32_t headers = 0;
  std::uint32_t priorities = 1;

  std::uint16_t prefetch = 1000;
  std::uint16_t ack_every = 0;

  std::uint32_t producers = 1;
  std::uint32_t consumers = 1;
  std::uint32_t clients = 1;
  std::uint32_t queues = 1;
  std::uint32_t bindings = 0;
  bool fanout = false;
  std::uint32_t hashed_keys = 0;

  std::string via;
  std::chrono::milliseconds delay_min{};
  std::chrono::milliseconds delay_max{};
  std::chrono::milliseconds burst_delay = std::chrono::seconds(10);
  std::string phase = "both";
  std::uint64_t pending = 0;
  std::uint64_t keys = 0;  ///< How many a producer goes round; 0 gives each message its own.
  bool acks_when_idle = false;
};

}  // namespace waybill::bench
