#include "store/space.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "store/reserve.h"

namespace waybill::store {
namespace {

/// Each halves the floor of moves. The last lets them borrow part of the reserve, so that they
/// get through on a disk that somebody else has filled.
constexpr unsigned kConcessionsMax = 5;
constexpr std::uint64_t kConcessionTicks = 10;

constexpr std::uint64_t kBusyGarbageDivisor = 8;
constexpr std::uint64_t kQuietGarbageDivisor = 32;
constexpr std::uint64_t kLastGarbageDivisor = 4096;

std::uint64_t excess(std::uint64_t amount, std::uint64_t over) {
  return amount - std::min(amount, over);
}

}  // namespace

Space::Space(Jobs& jobs, const Options& options, const Log& log, const Congestion& congestion)
    : jobs_(jobs), options_(options), log_(log), congestion_(congestion) {
  if (const Reserve* reserve = jobs.disk().reserve()) draws_seen_ = reserve->draws();
}

bool Space::step(bool ticking, std::uint64_t reserve_needed) {
  if (ticking) tick();
  const Reserve* reserve = jobs_.disk().reserve();
  const std::uint64_t progress = congestion_.load() + log_.bytes_written();
  const bool drawn = reserve != nullptr && reserve->draws() != draws_seen_;
  const bool job_ended = std::exchange(jobs_seen_, jobs_.ended()) != jobs_.ended();
  if (ticking || drawn || progress - progress_seen_ >= grain() || (job_ended && is_short())) {
    progress_seen_ = progress;
    if (reserve != nullptr) {
      draws_seen_ = reserve->draws();
      reserve_needed_ = reserve_needed;
    }
    measure();
    note_whether_full(drawn, ticking);
    resize_reserve(ticking);
  }
  if (!moves_wait_from_ || congestion_.load() >= load_max_[0]) return false;
  moves_wait_from_.reset();
  return true;
}

void Space::tick() {
  // A move that waits asks again in every turn, so after a whole tick without one it is gone.
  if (++ticks_since_wait_ > 2) moves_wait_from_.reset();
  if (ticks_since_wait_ > kConcessionTicks || !is_short()) concessions_ = 0;
  resize_failed_ = false;
}

void Space::measure() {
  free_ = jobs_.disk().free_bytes();
  if (const Reserve* reserve = jobs_.disk().reserve()) reserved_ = reserve->bytes();
  load_max_ = {congestion_.load() + room_for_moves(concessions_),
               congestion_.load() + room_for_moves(concessions_ + 1)};
}

void Space::note_whether_full(bool drawn, bool ticking) {
  const std::uint64_t unsynced = log_.unsynced_bytes();
  if (drawn || free_ < unsynced) {
    if (!trouble_.empty()) return;
    trouble_ = "the disk is full";
    log::warn("{}; publishers are blocked, and consuming, purging or deleting makes room",
              trouble_);
  } else if (ticking && !trouble_.empty() && reserved_ + grain() > reserve_needed_ &&
             free_ >= unsynced + grain()) {
    trouble_.clear();
    log::info("the disk is no longer full");
  }
}

void Space::resize_reserve(bool ticking) {
  Reserve* reserve = jobs_.disk().reserve();
  if (reserve == nullptr || resizing_ || resize_failed_) return;
  const bool grows = reserved_ + (grain() / 2) < reserve_needed_ && jobs_.trouble().empty() &&
                     free_ >= pledged() + (grain() / 2);
  const bool shrinks = ticking && reserved_ > reserve_needed_ + grain();
  if (!grows && !shrinks) return;
  resizing_ = true;
  // The file system needs a little for its own records.
  const std::uint64_t bytes =
      std::min(reserve_needed_, reserved_ + excess(free_, pledged() + (grain() / 4)));
  jobs_.run(
      JobKind::prepare, [reserve, bytes] { reserve->resize(bytes); },
      [this, reserve, bytes] {
        resizing_ = false;
        resize_failed_ = reserve->bytes() + (grain() / 2) <= bytes;
      });
}

std::uint64_t Space::short_below() const {
  return std::max(options_.disk_free_bytes_min + options_.segment_bytes,
                  4 * options_.segment_bytes);
}

std::uint64_t Space::room_for_moves(unsigned concessions) const {
  // A small reserve has little more than the one pack that a purge may need.
  const std::uint64_t loan = std::clamp(excess(reserve_needed_, options_.segment_bytes * 3 / 2),
                                        reserve_needed_ / 4, reserve_needed_ / 2);
  const std::uint64_t kept = concessions < kConcessionsMax
                                 ? reserve_needed_ + (short_below() >> (concessions + 1))
                                 : reserve_needed_ - loan;
  return excess(free_ + reserved_, kept + pledged());
}

void Space::note_waiting_move() {
  ticks_since_wait_ = 0;
  if (!moves_wait_from_) moves_wait_from_ = log_.end().offset;
}

bool Space::concede() {
  if (concessions_ == kConcessionsMax) return false;
  ++concessions_;
  measure();
  return true;
}

std::uint64_t Space::garbage_divisor(bool quiet) const {
  if (!moves_wait_from_) return quiet ? kQuietGarbageDivisor : kBusyGarbageDivisor;
  return concessions_ < kConcessionsMax ? kBusyGarbageDivisor << concessions_ : kLastGarbageDivisor;
}

std::uint64_t Space::room_to_free_space() const {
  return excess(free_ + reserved_, claimed_ + log_.unsynced_bytes() + (grain() / 2));
}

std::uint64_t Space::room_to_spare() const { return excess(free_, pledged()) / 2; }

}  // namespace waybill::store
