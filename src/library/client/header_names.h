#pragma once

#include <string_view>

namespace waybill::client::header {

// Waybill's extensions.
inline constexpr std::string_view delivery_delay = "x-opt-delivery-delay";
inline constexpr std::string_view delivery_time = "x-opt-delivery-time";
inline constexpr std::string_view schedule_key = "x-schedule-key";
inline constexpr std::string_view schedule_cancel = "x-schedule-cancel";
inline constexpr std::string_view publish_id = "x-publish-id";
inline constexpr std::string_view dedupe_key = "x-deduplication-header";
inline constexpr std::string_view delivery_count = "x-delivery-count";

// What the library writes on the copy that it makes to retry or park a message.
inline constexpr std::string_view failures = "x-waybill-failures";
inline constexpr std::string_view first_exchange = "x-waybill-exchange";
inline constexpr std::string_view first_routing_key = "x-waybill-routing-key";

}  // namespace waybill::client::header
