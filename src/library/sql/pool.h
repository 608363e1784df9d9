#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "waybill/sql.h"

namespace waybill::sql {

/// Lends connections, opening as many as are in use at once. Safe on any thread.
template <typename T>
class Pool {
 public:
  explicit Pool(std::function<std::unique_ptr<T>()> open) : open_(std::move(open)) {}

  /// A connection whose `action` throws is closed. After an outage the idle ones are too, because
  /// each would otherwise have to fail once.
  template <typename Action>
  auto use(Action action) {
    try {
      std::unique_ptr<T> connection = take();
      auto result = action(*connection);
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(connection));
      return result;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::unavailable) {
        const std::lock_guard lock(mutex_);
        idle_.clear();
      }
      throw;
    }
  }

 private:
  std::unique_ptr<T> take() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return open_();
    }
    std::unique_ptr<T> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  std::function<std::unique_ptr<T>()> open_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace waybill::sql
