#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "store/store.h"

namespace waybill::server {

/// The publisher confirms of one channel. They go out in order, many in one frame, and each only
/// when all that it vouches for is safe.
class Confirms {
 public:
  void ack(bool durable) {
    ++published_;
    durable_ |= durable;
  }

  void nack(store::Store& store, bool durable);

  /// Ties the publishes since the last call to the sync that will make them safe.
  void seal(store::Store& store) {
    if (published_ != sealed_) add_group(store, true);
  }

  [[nodiscard]] bool any_due(store::Offset safe) const {
    return !groups_.empty() && groups_.front().commit_offset <= safe;
  }
  void write_due(store::Offset safe, Buffer& out, std::uint16_t channel);

  [[nodiscard]] std::uint64_t outstanding() const { return published_ - confirmed_; }

 private:
  struct Group {
    store::Offset commit_offset{};
    std::uint64_t through = 0;
    bool ack = true;
  };

  void add_group(store::Store& store, bool ack);

  std::vector<Group> groups_;
  std::uint64_t published_ = 0;
  std::uint64_t sealed_ = 0;
  std::uint64_t confirmed_ = 0;
  bool durable_ = false;
};

}  // namespace waybill::server
