#pragma once

#include <functional>
#include <stop_token>

namespace waybill::cli {

/// Turns the first SIGINT or SIGTERM into a stop request; a second one ends the process at once.
/// SIGPIPE is ignored from here on. Call it once, before starting any thread. A
/// `std::stop_callback` on the token runs on an ordinary thread, not in a signal handler.
/// So does `on_hangup`, if given, for each SIGHUP until the stop request.
[[nodiscard]] std::stop_token stop_on_signals(std::function<void()> on_hangup = nullptr);

}  // namespace waybill::cli
