#pragma once

#include <source_location>

namespace waybill {

[[noreturn]] void broken_invariant(const char* what, const std::source_location& where);

/// Aborts unless `holds`, in release builds too. Nothing that a peer sends may reach one.
inline void check(bool holds, const char* what,
                  const std::source_location& where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    broken_invariant(what, where);
  }
}

}  // namespace waybill
