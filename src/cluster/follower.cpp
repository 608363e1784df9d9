#include "cluster/follower.h"

#include "base/log.h"
#include "base/units.h"
#include "cluster/history.h"
#include "store/reserve.h"

namespace waybill::cluster {

bool Follower::step(const Record& record, Time now, bool leader_has_lease) {
  if (!connection_->refusal.empty()) throw PeerError(connection_->refusal);
  if (connection_->open) {
    // Outside the in-sync set nobody counts on this store, and a new copy has only what is left.
    // A replica's may be all that outlasts the other site.
    if (!settings_.replica && !record.has(directory_.identity().id) &&
        directory_.store() != nullptr && store::has_exhausted_reserve(directory_.disk())) {
      directory_.close();
      store::erase_store(directory_.disk());
      directory_.forfeit("the disk has no room for the log, so the data has been dropped");
      return false;
    }
    directory_.take_part(record);
    if (stage_ == Stage::dialling) greet(record);
    // The start of a frame whose rest never comes is no sign of life.
    if (connection_->input.size() != unread_bytes_ || Frame::peek(connection_->input)) {
      heard_at_ = now;
    }
    while (takes_frames()) {
      const auto frame = Frame::take(connection_->input);
      if (!frame) break;
      on_frame(*frame);
    }
    unread_bytes_ = connection_->input.size();
    if (stage_ != Stage::dialling) acknowledge(now);
    if (stage_ == Stage::streaming) mend(now);
  }
  const bool may_be_busy = accepted() && leader_has_lease;
  return !connection_->ended &&
         now - heard_at_ < kLeaderTimeout + (may_be_busy ? kStuckTimeout : Milliseconds{});
}

void Follower::mend(Time now) {
  if (mending_->has_work()) {
    const Mending::Source leader{1, connection_};
    mending_->step({&leader, 1}, now);
  }
  // Only while there is a leader, whose data can take the place of this.
  const std::string damage = directory_.store()->mender().beyond_repair();
  if (damage.empty() || connection_->ended || now - heard_at_ > kSilence) return;
  directory_.forfeit(damage);
  connection_->ended = true;
}

void Follower::greet(const Record& record) {
  Hello hello{record.cluster_id, record.epoch, directory_.identity().id};
  hello.replica = settings_.replica ? 1 : 0;
  History history;
  if (const store::Store* store = directory_.store()) {
    if (!store->mirror().idle()) return;
    hello.log_id = store->mirror().log_id();
    hello.end = store->end();
    hello.committed = store->commit_offset();
    history = history_of(*store);
  }
  FrameWriter(connection_->output, Kind::hello)
      .value(hello)
      .text(settings_.name)
      .rest(store::bytes_of(history));
  stage_ = Stage::asked;
}

bool Follower::takes_frames() {
  if (stage_ == Stage::installing && copy_->finish()) {
    copy_.reset();
    directory_.install_incoming();
    log::info("the copy is in place");
    resume();
  }
  if (stage_ == Stage::copying) return !copy_->full();
  return stage_ == Stage::asked || (stage_ == Stage::streaming && append_batches());
}

void Follower::on_frame(Frame frame) {
  if (stage_ == Stage::streaming) {
    on_streamed(frame);
  } else if (frame.kind() == Kind::forfeit) {
    directory_.forfeit(frame.rest());
    connection_->ended = true;
    connection_->input.clear();
  } else if (frame.kind() == Kind::piece || frame.kind() == Kind::copying) {
    if (std::exchange(stage_, Stage::copying) == Stage::asked) {
      log::info("taking a copy of the leader's data");
      copy_.emplace(directory_.disk(), directory_.workers());
    }
    if (frame.kind() == Kind::copying) return;
    const auto name = frame.text();
    copy_->add(name, frame.checked());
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

void Follower::on_streamed(Frame frame) {
  if (mending_->on_frame(frame, connection_)) return;
  if (frame.kind() == Kind::damaged) return (void)damaged_.insert(frame.value<Offset>());
  if (frame.kind() == Kind::standing) {
    in_sync_since_ = frame.value<std::uint8_t>() != 0 ? std::optional(heard_at_) : std::nullopt;
    return;
  }
  frame.expect(Kind::log);
  directory_.store()->mirror().set_mirrored(frame.value<Offset>());
  log_.append(frame.rest());
}

void Follower::resume() {
  if (const store::Store* store = directory_.store(); store && next_ < store->end()) {
    if (next_ < store->commit_offset()) throw PeerError("it lacks messages that were confirmed");
    log::info("dropping {} of log that was never confirmed",
              format_bytes(store->mirror().bytes_after(next_)));
    directory_.cut(next_);
  }
  if (directory_.store() == nullptr || directory_.store()->end() != next_) {
    throw PeerError("its log does not go on from where this node's ends");
  }
  stage_ = Stage::streaming;
  mending_.emplace(*directory_.store());
  directory_.store()->mender().retry_all();
}

bool Follower::append_batches() {
  while (batch_ || log_.size() >= sizeof(store::BatchHeader)) {
    if (!batch_ && !begin_batch()) return false;
    log_.consume(batch_->fill(log_.view()));
    if (!batch_->whole()) return true;
    check_batch();
    const store::Offset next =
        store::BatchView{batch_->header(), store::view_of(batch_->records())}.next();
    if (!directory_.store()->mirror().follow(*batch_)) return false;
    next_ = next;
    batch_.reset();
    damaged_.erase(damaged_.begin(), damaged_.lower_bound(next_));
  }
  return true;
}

bool Follower::begin_batch() {
  constexpr std::size_t kLargeBatchBytes = 16U << 20U;
  const store::Mirror& mirror = directory_.store()->mirror();
  const auto header = store::load<store::BatchHeader>(log_.data());
  if (header.checksum != store::own_checksum(header) || header.log_id != mirror.log_id() ||
      header.offset != next_ || (header.flags & store::BatchHeader::kEndMark) != 0) {
    throw PeerError("it sent a damaged batch");
  }
  if (header.version > store::newest_format()) {
    throw PeerError(unread_format("this node", header.version));
  }
  // So that memory never holds two large batches.
  if (header.records_bytes >= kLargeBatchBytes && !mirror.idle()) return false;
  batch_.emplace(header);
  log_.consume(sizeof header);
  return true;
}

void Follower::check_batch() {
  if (batch_->sound() || batch_->flip().bits != 0) return;
  const bool announced = !damaged_.empty() && *damaged_.begin() < next_ + batch_->size();
  if (!announced || !batch_->accept_flip()) throw PeerError("it sent a damaged batch");
}

void Follower::set_report(const std::string& report) {
  if (report == report_) return;
  report_ = report;
  report_is_new_ = true;
}

void Follower::acknowledge(Time now) {
  const Offset synced =
      stage_ == Stage::streaming ? directory_.store()->mirror().synced() : Offset{};
  if (synced == acknowledged_ && now - acknowledged_at_ < kBeatEvery) return;
  FrameWriter frame(connection_->output, Kind::synced);
  store::Store* store = directory_.store();
  frame.value(synced).value(store != nullptr ? store->mender().figures() : store::DamageFigures{});
  if (std::exchange(report_is_new_, false)) frame.rest(report_);
  acknowledged_ = synced;
  acknowledged_at_ = now;
}

}  // namespace waybill::cluster
