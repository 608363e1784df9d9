#pragma once

#include "broker/scheduler.h"

namespace waybill::broker {

class Stream;

/// Removes a stream's oldest messages, by `x-max-age` and `x-max-length-bytes`.
class Retention final : public Task {
 public:
  explicit Retention(Stream& stream);

  void on_added(const Row& row);
  void on_settings_changed();

  [[nodiscard]] Progress run() override;

 private:
  /// When the front message has to go, if nothing else changes.
  [[nodiscard]] WallTime deadline_of(const Row& front) const;
  void sleep_until(WallTime deadline);
  void remove_front(const Row& front);

  Stream& stream_;
  Queue& queue_;
};

}  // namespace waybill::broker
