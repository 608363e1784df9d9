#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::cli {

/// The API's preview of a policy, in sentences that are not yet escaped.
[[nodiscard]] std::vector<std::string> describe_effects(std::string_view policy,
                                                        const boost::json::value& preview);

}  // namespace waybill::cli
