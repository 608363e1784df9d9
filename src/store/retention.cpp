#include "store/retention.h"

#include <algorithm>

#include "store/checkpoint.h"
#include "store/merge.h"
#include "store/state.h"

namespace waybill::store {

Retention Retention::in_log(const Checkpoint& checkpoint, Reader& reader) {
  Retention retention;
  retention.live_ = checkpoint.live;
  retention.key_runs_ = checkpoint.key_runs;
  retention.reader_ = &reader;
  return retention;
}

Retention Retention::in_scratch(State& state, Offset first, Offset last) {
  Retention retention;
  retention.live_ = std::make_shared<const Liveness>(Liveness{{}, state.live.transient.share()});
  for (Offset segment = first; segment <= last; segment = segment + kScratchSegmentSpan) {
    if (state.live_bytes.in(segment) >= kScratchSegmentSpan) {
      retention.whole_segments_.push_back(segment);
    }
  }
  return retention;
}

bool Retention::needs(Offset offset, const MessageHeader& header) const {
  const IdSet& ids = live_->of(offset);
  const bool listed = header.copies == 1
                          ? ids.contains(header.first_id)
                          : ids.count(header.first_id, header.first_id + (header.copies - 1)) > 0;
  return listed || (header.record.type == RecordType::body && is_reused(offset));
}

bool Retention::is_reused(Offset body) const {
  if (store::in_scratch(body)) return std::ranges::binary_search(whole_segments_, segment_of(body));
  const KeyHash key = body_key(body);
  Merge merge(*reader_, IfCold::wait, {key.high, {key.low}}, {key.high, {key.low, kLastPlace.id}});
  for (const auto& run : key_runs_) {
    if (run->may_hold(key.high)) merge.add(*run);
  }
  while (const Row* row = merge.next()) {
    if (live_->durable.contains(row->id)) return true;
  }
  return false;
}

}  // namespace waybill::store
