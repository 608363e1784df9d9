#include "broker/streams/readers.h"

#include "broker/broker.h"
#include "broker/streams/stream.h"

namespace waybill::broker {
namespace {

/// What a reader gets at a time.
constexpr Work kReaderQuantum = 40'000;
/// Each reader is likely to have a socket of its own, and a process to wake behind it.
constexpr Work kReaderSwitch = 6 * cost::kSystemCall;

}  // namespace

void Readers::add(Consumer& consumer, StreamRequest request) {
  ready_.push_back(
      all_.try_emplace(&consumer, stream_, consumer, std::move(request)).first->second);
}

void Readers::resume(const Consumer& consumer) {
  const auto found = all_.find(&consumer);
  if (found != all_.end() && !found->second.is_linked()) ready_.push_back(found->second);
}

void Readers::on_added(const Row& row) {
  if (awaited_ || caught_up_.empty()) return;
  await_commit(row);
  stream_.queue().dispatcher().wake();
}

void Readers::await_commit(const Row& row) {
  awaited_ = std::min(row.offset, awaited_.value_or(row.offset));
  store::Store& store = stream_.queue().store();
  if (store.sync_requested() <= row.offset) (void)store.request_sync();
}

void Readers::end_waits() {
  const store::Store& store = stream_.queue().store();
  // Not every deferred read ends with a job, so they also try again when there is nothing else.
  if (std::exchange(jobs_seen_, store.jobs_ended()) != store.jobs_ended() || ready_.empty()) {
    ready_.splice(ready_.end(), waiting_for_disk_);
  }
  if (awaited_ && *awaited_ < store.commit_offset()) {
    awaited_.reset();
    ready_.splice(ready_.end(), caught_up_);
  }
}

Progress Readers::deliver() {
  WorkMeter& meter = stream_.queue().store().meter();
  end_waits();
  while (!ready_.empty()) {
    Reader& reader = ready_.front();
    ready_.pop_front();
    meter.add(ready_.empty() ? cost::kLookUp : kReaderSwitch);
    const Reader::Halt halt = [&] {
      const WorkMeter::Slice slice(meter, kReaderQuantum);
      return reader.deliver();
    }();
    if (halt == Reader::Halt::slice) ready_.push_back(reader);
    if (halt == Reader::Halt::disk) waiting_for_disk_.push_back(reader);
    if (halt == Reader::Halt::caught_up) caught_up_.push_back(reader);
    if (meter.slice_is_used() && !ready_.empty()) return Progress::more;
  }
  return awaited_ || !waiting_for_disk_.empty() ? Progress::waiting : Progress::done;
}

}  // namespace waybill::broker
