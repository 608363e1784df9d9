#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/connection.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::bench {

/// The durable queues and exchanges of one run. Their names all start with "bench.", so a run
/// touches nothing else. They are deleted at the end, unless the options say to keep them.
class Topology {
 public:
  explicit Topology(const Options& options);
  ~Topology();

  /// Each returns the full name.
  std::string add_queue(std::string_view suffix, amqp::TableBuilder arguments = {});
  std::string add_exchange(std::string_view type, amqp::Table arguments = {});

  void bind(std::string_view queue, std::string_view exchange, std::string_view key);
  void purge(std::string_view queue);
  [[nodiscard]] std::uint64_t depth(std::string_view queue);

 private:
  const Options& options_;
  std::string prefix_;
  Connection connection_;
  std::vector<std::string> queues_;
  std::vector<std::string> exchanges_;
};

}  // namespace waybill::bench
