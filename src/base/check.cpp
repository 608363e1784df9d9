#include "base/check.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace waybill {

void broken_invariant(const char* what, const std::source_location& where) {
  fmt::print(stderr, "waybill: broken invariant at {}:{}: {}\n", where.file_name(), where.line(),
             what);
  std::abort();
}

}  // namespace waybill
