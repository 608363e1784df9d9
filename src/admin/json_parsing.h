#pragma once

#include <boost/json/value.hpp>
#include <string_view>

#include "net/http/reservation.h"
#include "wire/amqp091/table.h"

namespace waybill::admin {

inline constexpr std::size_t kJsonDepthMax = amqp::kTableNestingDefault + 8;

/// Reads a request's body or a definitions file. No text at all is an empty object. Anything that
/// is not a JSON object is thrown as a `Refusal` that names the line.
///
/// The result can take many times the memory of its text. If there is a `memory`, each allocation
/// is charged to it first, and one that does not fit ends the parse with its refusal.
[[nodiscard]] boost::json::object parse_object(std::string_view text, http::Reservation* memory);

}  // namespace waybill::admin
