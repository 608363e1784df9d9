#pragma once

#include <cstdint>
#include <string_view>

#include "base/descriptor.h"
#include "session/limits.h"
#include "store/store.h"

namespace waybill::server {

/// Watches memory and disk, and says when publishers have to be blocked.
class Resources {
 public:
  struct Figures {
    std::uint64_t memory_bytes = 0;  ///< Resident and anonymous: the page cache is not counted.
    std::uint64_t disk_free_bytes = 0;
    bool memory_alarm = false;
    bool disk_alarm = false;
  };

  explicit Resources(const session::Limits& limits);

  /// Measures, if it has not just done so.
  void update(store::Store& store, session::SteadyTime now);

  [[nodiscard]] const Figures& figures() const { return figures_; }

  /// Measures now, and keeps and logs nothing. Any thread may call it.
  [[nodiscard]] Figures sample(store::Disk& disk) const;

 private:
  [[nodiscard]] std::uint64_t memory_in_use() const;
  void log_alarms(const Figures& before) const;

  const session::Limits& limits_;
  Descriptor statm_;
  Figures figures_;
  session::SteadyTime memory_due_at_;
  session::SteadyTime disk_due_at_;
};

/// Has freed memory reused until the broker is idle or short of it. Otherwise each large message
/// gets new pages from the kernel, which costs more than moving it.
void keep_freed_memory(std::uint64_t memory_bytes_max);

/// Raises the limit on open files as far as it goes, and returns it.
std::uint64_t raise_descriptor_limit();

}  // namespace waybill::server
