#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace waybill::session {

using SteadyTime = std::chrono::steady_clock::time_point;

/// The release of RabbitMQ that clients are told they have reached.
inline constexpr std::string_view kRabbitMqVersion = "4.2.0";

/// What the broker tells its clients and allows them. Each is a setting.
struct Limits {
  std::string product = "Waybill";
  std::string cluster_name = "waybill";  ///< Only how the default name begins.
  std::uint32_t message_bytes_max = 128U << 20U;
  std::uint32_t frame_bytes_max = 128U << 10U;
  int table_nesting_max = 64;
  std::uint16_t channels_max = 2047;
  std::uint32_t unacked_max = 250'000;  ///< On one channel, whatever its prefetch.
  std::chrono::milliseconds heartbeat = std::chrono::seconds(60);
  std::chrono::milliseconds handshake_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds consumer_timeout = std::chrono::minutes(30);
  std::uint64_t memory_bytes_max = 1ULL << 30U;
  std::uint64_t disk_free_bytes_min = 256U << 20U;
};

}  // namespace waybill::session
