#pragma once

#include <stop_token>

namespace waybill::cli {

/// Turns the first SIGINT or SIGTERM into a stop request; a second one ends the process at once.
/// SIGPIPE is ignored from here on. Call it once, before starting any thread. A
/// `std::stop_callback` on the token runs on an ordinary thread, not in a signal handler.
[[nodiscard]] std::stop_token stop_on_signals();

}  // namespace waybill::cli
