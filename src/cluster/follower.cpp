#include "cluster/follower.h"

#include "base/log.h"
#include "base/units.h"
#include "cluster/history.h"
#include "store/reserve.h"

namespace waybill::cluster {

bool Follower::step(const Record& record, Time now) {
  if (!connection_->refusal.empty()) throw PeerError(connection_->refusal);
  if (connection_->open) {
    // Outside the in-sync set nobody counts on this store, and a new copy has only what is left.
    if (!record.has(replica_.identity().id) && replica_.store() != nullptr &&
        store::has_exhausted_reserve(replica_.disk())) {
      replica_.close();
      store::erase_store(replica_.disk());
      replica_.forfeit("the disk has no room for the log, so the data has been dropped");
      return false;
    }
    replica_.take_part(record);
    if (stage_ == Stage::dialling) greet(record);
    if (!connection_->input.empty()) heard_at_ = now;
    while (takes_frames()) {
      const auto frame = Frame::take(connection_->input);
      if (!frame) break;
      on_frame(*frame);
    }
    if (stage_ != Stage::dialling) acknowledge(now);
  }
  return !connection_->ended && now - heard_at_ < kLeaderTimeout;
}

void Follower::greet(const Record& record) {
  Hello hello{record.cluster_id, record.epoch, replica_.identity().id};
  History history;
  if (const store::Store* store = replica_.store()) {
    if (!store->mirror().idle()) return;
    hello.log_id = store->mirror().log_id();
    hello.end = store->end();
    hello.committed = store->commit_offset();
    history = history_of(*store);
  }
  FrameWriter(connection_->output, Kind::hello)
      .value(hello)
      .text(name_)
      .rest(store::bytes_of(history));
  stage_ = Stage::asked;
}

bool Follower::takes_frames() {
  if (stage_ == Stage::installing && copy_->finish()) {
    copy_.reset();
    replica_.install_incoming();
    log::info("the copy is in place");
    resume();
  }
  if (stage_ == Stage::copying) return !copy_->full();
  return stage_ == Stage::asked || (stage_ == Stage::streaming && append_batches());
}

void Follower::on_frame(Frame frame) {
  if (stage_ == Stage::streaming) {
    frame.expect(Kind::log);
    replica_.store()->mirror().set_mirrored(frame.value<Offset>());
    log_.append(frame.rest());
  } else if (frame.kind() == Kind::forfeit) {
    replica_.forfeit(frame.rest());
    connection_->ended = true;
    connection_->input.clear();
  } else if (frame.kind() == Kind::piece) {
    if (std::exchange(stage_, Stage::copying) == Stage::asked) {
      log::info("taking a copy of the leader's data");
      copy_.emplace(replica_.disk(), replica_.workers());
    }
    const auto name = frame.text();
    copy_->add(name, frame.rest());
  } else {
    frame.expect(Kind::resume);
    next_ = frame.value<Offset>();
    if (copy_) {
      stage_ = Stage::installing;
    } else {
      resume();
    }
  }
}

void Follower::resume() {
  if (const store::Store* store = replica_.store(); store && next_ < store->end()) {
    if (next_ < store->commit_offset()) throw PeerError("it lacks messages that were confirmed");
    log::info("dropping {} of log that was never confirmed",
              format_bytes(store->mirror().bytes_after(next_)));
    replica_.cut(next_);
  }
  if (replica_.store() == nullptr || replica_.store()->end() != next_) {
    throw PeerError("its log does not go on from where this node's ends");
  }
  stage_ = Stage::streaming;
}

bool Follower::append_batches() {
  store::Store& store = *replica_.store();
  while (log_.size() >= sizeof(store::BatchHeader)) {
    const auto header = store::load<store::BatchHeader>(log_.data());
    const auto bytes = sizeof header + header.records_bytes;
    if (header.checksum == store::own_checksum(header) && log_.size() < bytes) return true;
    const auto batch = store::batch_at(log_.view(), store.mirror().log_id(), next_);
    if (!batch) throw PeerError("it sent a damaged batch");
    if (!store.mirror().follow(*batch)) return false;
    next_ = batch->next();
    log_.consume(bytes);
  }
  if (log_.capacity() > 32 * kPieceBytes) log_.shrink_to_fit();
  return true;
}

void Follower::set_report(const std::string& report) {
  if (report == report_) return;
  report_ = report;
  report_is_new_ = true;
}

void Follower::acknowledge(Time now) {
  const Offset synced = stage_ == Stage::streaming ? replica_.store()->mirror().synced() : Offset{};
  if (synced == acknowledged_ && now - acknowledged_at_ < kBeatEvery) return;
  FrameWriter frame(connection_->output, Kind::synced);
  frame.value(synced);
  if (std::exchange(report_is_new_, false)) frame.rest(report_);
  acknowledged_ = synced;
  acknowledged_at_ = now;
}

}  // namespace waybill::cluster
