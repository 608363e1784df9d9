#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "cli/migrate/survey.h"

namespace waybill::cli {

/// What became of the messages of one queue or exchange.
struct Carried {
  std::uint64_t moved = 0;
  std::uint64_t ttl_restarted = 0;  ///< The source did not tell how long they had waited.
  std::string stays_because;        ///< Why any are left, if that is known.
};

/// Has each holder whose messages were to go, even if there were none.
using CarriedByHolder = std::map<HolderName, Carried>;

/// What a run has done so far, and whether it is to end. Safe on any thread.
class MigrationProgress {
 public:
  explicit MigrationProgress(std::stop_token interrupt) : interrupt_(std::move(interrupt)) {}

  void update(const Holding& holding, const std::function<void(Carried&)>& change);
  void set_cause(const Holding& holding, std::string_view stays_because);
  [[nodiscard]] CarriedByHolder carried() const;
  [[nodiscard]] std::uint64_t moved() const;

  /// Ends the run. Only the first reason counts.
  void fail(std::string reason);
  [[nodiscard]] std::string failure() const;
  /// Prints a trouble that the run will try to outlast, unless it was the last one printed.
  void complain(const std::string& trouble);

  [[nodiscard]] bool interrupted() const { return interrupt_.stop_requested(); }
  [[nodiscard]] bool ended() const { return end_.stop_requested(); }
  /// It wakes early if the run ends.
  void sleep_for(std::chrono::milliseconds span) const;

 private:
  mutable std::mutex mutex_;
  CarriedByHolder carried_;
  std::string failure_;
  std::string last_trouble_;
  std::stop_source end_;
  std::stop_token interrupt_;
  std::stop_callback<std::function<void()>> on_interrupt_{interrupt_,
                                                          [this] { end_.request_stop(); }};
};

}  // namespace waybill::cli
