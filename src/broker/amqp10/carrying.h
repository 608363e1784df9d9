#pragma once

#include <cstddef>
#include <string_view>

#include "broker/routing/publish.h"

/// Links and `waybill migrate` speak AMQP 0-9-1. Between Waybills, a header lets an AMQP 1.0
/// message stay the one that was sent.
namespace waybill::broker {

inline constexpr std::string_view kEnvelopeHeader = "x-amqp10-envelope";
/// A link is given the header if the properties then take no more. They have to fit one frame.
inline constexpr std::size_t kLinkPropertiesBytesMax = 120U << 10U;

/// `publish` for a publication that has the header.
[[nodiscard, gnu::noinline]] Result<Published> publish_with_envelope(Exchange& exchange,
                                                                     const Publication& publication,
                                                                     Commit commit);

}  // namespace waybill::broker
