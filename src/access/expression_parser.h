#pragma once

#include <cstddef>
#include <string_view>

#include "access/expression.h"
#include "base/parsed.h"

namespace waybill::access {

/// Translates a pattern that PCRE2 accepts. PCRE2 cuts it into items and says which bytes each
/// class has, so the meaning is PCRE2's. An error names what only backtracking can match, or says
/// that a search could take more than `steps_max`.
[[nodiscard]] Parsed<Expression> parse_expression(std::string_view text, std::size_t steps_max);

}  // namespace waybill::access
