#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "store/mender.h"

namespace waybill::store {

/// Checks part of a file that is about to be sent to another node, and has it mended first.
class CheckAhead {
 public:
  explicit CheckAhead(Mender& mender) : mender_(mender) {}

  /// Starts one step of the check. Requires that it is not `busy`.
  void start(FileCheck check, std::uint64_t from);
  [[nodiscard]] bool busy() const { return step_ != nullptr; }

  /// What is still wrong after mending. Empty until that is known; then it is no longer busy.
  [[nodiscard]] std::optional<Findings> take_result();

 private:
  struct Step {
    FileCheck check;
    std::uint64_t from = 0;
    bool is_second = false;
    std::optional<Findings> findings;
  };

  void submit();

  Mender& mender_;
  std::shared_ptr<Step> step_;
};

}  // namespace waybill::store
