#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/findings.h"

namespace waybill::store {

/// The table of a run or a pack, with one wrong byte corrected. Any thread may use it.
///
/// A large one is mapped, so that it takes none of the process's own memory. It then changes if the
/// file does, which is what `refresh` is for.
class CheckedTable {
 public:
  struct Layout {
    std::uint64_t position = 0;
    std::uint64_t bytes = 0;
    std::uint32_t checksum = 0;
    std::optional<std::uint32_t> second_checksum;
  };

  /// Throws Damage, as do the others.
  CheckedTable(File& file, std::string file_name, const Layout& layout);

  /// Valid as long as this and the file are.
  [[nodiscard]] std::string_view view() const {
    return {data_.load(std::memory_order_acquire), layout_.bytes};
  }

  /// Checks it again. True if that has changed `view`.
  bool refresh() const;

  void check(Findings& findings) const;

 private:
  void use_copy(std::vector<char> copy) const;

  std::string file_name_;
  Layout layout_;
  mutable std::atomic<const char*> data_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::vector<char> copy_;
};

}  // namespace waybill::store
