#pragma once

#include <memory>
#include <vector>

#include "store/id_set.h"
#include "store/records.h"
#include "store/run.h"

namespace waybill::store {

struct Checkpoint;
class State;

/// Says which message records were still needed at one moment. Any thread may ask it.
///
/// A record is needed while one of its ids exists. A body is also needed while a later head names
/// it. In the log, each such head has a key under `body_key`. Scratch space has no runs of its own
/// to ask, but its segments are small, so there the head keeps all the bodies of the segment.
class Retention {
 public:
  [[nodiscard]] static Retention in_log(const Checkpoint& checkpoint, Reader& reader);
  /// For the segments from `first` to `last`.
  [[nodiscard]] static Retention in_scratch(State& state, Offset first, Offset last);

  [[nodiscard]] bool needs(Offset offset, const MessageHeader& header) const;

 private:
  [[nodiscard]] bool is_reused(Offset body) const;

  std::shared_ptr<const Liveness> live_;
  RunList key_runs_;
  Reader* reader_ = nullptr;
  std::vector<Offset> whole_segments_;  ///< In order.
};

}  // namespace waybill::store
