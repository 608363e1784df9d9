#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/parsed.h"

namespace boost::json {
class value;
}

/// The parameters that define links. Any thread may check one.
namespace waybill::links {

inline constexpr std::string_view kShovelComponent = "shovel";
inline constexpr std::string_view kUpstreamComponent = "federation-upstream";
inline constexpr std::string_view kUpstreamSetComponent = "federation-upstream-set";

/// The vhosts of this broker that a definition reaches through URIs without a host.
using LocalVhosts = std::vector<std::string>;

/// An error names what is wrong, and shows no secret.
[[nodiscard]] Parsed<LocalVhosts> check_shovel(std::string_view name,
                                               const boost::json::value& value);
[[nodiscard]] Parsed<LocalVhosts> check_upstream(std::string_view name,
                                                 const boost::json::value& value);
[[nodiscard]] Parsed<LocalVhosts> check_upstream_set(std::string_view name,
                                                     const boost::json::value& value);

}  // namespace waybill::links
