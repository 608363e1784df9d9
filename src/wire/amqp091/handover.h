#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/amqp091/table.h"

namespace waybill::amqp {

/// One publish to `kHandoverExchange`, as a source's HTTP API gives it to `waybill migrate`.
struct HandoverRecord {
  std::string_view receipt;  ///< To be given back to the source once the target has confirmed it.
  std::string_view routing_key;
  Table headers;
  std::string_view body;

  /// The body must follow.
  void write_head(std::string& out, std::size_t body_bytes) const {
    Writer writer(out);
    writer.short_string(receipt);
    writer.short_string(routing_key);
    writer.long_string(headers.raw());
    writer.u32(static_cast<std::uint32_t>(body_bytes));
  }

  /// Takes one from the front of `bytes`, unless it is not all there.
  [[nodiscard]] static std::optional<HandoverRecord> take(std::string_view& bytes) {
    Reader reader(bytes);
    const HandoverRecord record{reader.short_string(), reader.short_string(),
                                Table(reader.long_string()), reader.long_string()};
    if (!reader.ok()) return std::nullopt;
    bytes = reader.rest();
    return record;
  }
};

}  // namespace waybill::amqp
