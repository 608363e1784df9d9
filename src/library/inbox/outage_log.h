#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "base/log.h"

namespace waybill::inbox {

/// Logs the start and the end of a store's outage, not each message that meets it. Safe on any
/// thread.
class OutageLog {
 public:
  OutageLog(std::string_view inbox, std::string store, std::function<void(std::string_view)> write)
      : subject_(fmt::format("inbox '{}': {}", inbox, store)), write_(std::move(write)) {
    if (!write_) {
      write_ = [](std::string_view line) { log::warn("{}", line); };
    }
  }

  void failed(std::string_view reason) {
    if (!down_.exchange(true)) {
      write_(fmt::format("{} is failing: {}", subject_, reason));
    }
  }

  void worked() {
    if (down_.exchange(false)) {
      write_(subject_ + " is back");
    }
  }

 private:
  std::string subject_;
  std::function<void(std::string_view)> write_;
  std::atomic<bool> down_ = false;
};

}  // namespace waybill::inbox
