#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace waybill::cli {

struct Api;

struct HolderName {
  bool is_exchange = false;
  std::string name;

  auto operator<=>(const HolderName&) const = default;
};

/// A queue or delayed exchange of the source, as its HTTP API shows it.
struct Holding {
  std::string name;
  bool is_exchange = false;

  bool is_stream = false;
  bool is_exclusive = false;
  bool is_auto_delete = false;
  bool has_ttl = false;
  bool dead_letters = false;
  std::optional<std::int64_t> delivery_limit;

  bool counted = false;  ///< Whether the source gave its figures.
  bool lags = false;     ///< Whether those are samples, and so some seconds old.
  std::uint64_t ready = 0;
  std::uint64_t unacked = 0;
  std::uint64_t scheduled = 0;
  std::uint64_t parked = 0;
  std::optional<std::int64_t> next_offset;  ///< Of a stream, if the source tells it.

  [[nodiscard]] HolderName key() const { return {is_exchange, name}; }
  /// "queue 'a'"
  [[nodiscard]] std::string label() const {
    return (is_exchange ? "exchange '" : "queue '") + name + "'";
  }
  [[nodiscard]] std::uint64_t total() const { return ready + unacked + scheduled + parked; }
  [[nodiscard]] bool surely_empty() const { return counted && total() == 0; }
};

/// All that can hold messages in the API's vhost, on RabbitMQ or Waybill. It touches no queue.
[[nodiscard]] std::vector<Holding> survey(const Api& api);

/// False too for a source that cannot have any.
[[nodiscard]] bool has_recurring_messages(const Api& api);

}  // namespace waybill::cli
