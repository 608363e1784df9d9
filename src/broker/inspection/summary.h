#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/holder.h"

namespace waybill::broker {

/// The text of the message's header `x-last-error`.
[[nodiscard]] std::optional<std::string_view> last_error_in(const amqp::Properties& properties);

/// The part of an error by which a summary counts it.
[[nodiscard]] std::string_view first_line_of(std::string_view error);

/// How many messages are parked for one reason and with one error.
struct ParkedCount {
  Reason reason = Reason::none;
  std::optional<std::string> error;  ///< Its first line.
  std::uint64_t count = 0;
  bool other = false;  ///< It stands for all the errors of this reason that have no count each.
};

/// What a summary may take for each distinct error, beside the text.
inline constexpr std::size_t kParkedCountBytes = 256;

/// Counts the parked messages in a walk, and gives the counts in no order. If the distinct errors
/// need more than `bytes_max`, the rarer ones are counted together.
void summarise_parked(Holder& holder, std::size_t bytes_max,
                      std::function<void(std::vector<ParkedCount>)> done);

}  // namespace waybill::broker
