#pragma once

#include <limits>
#include <span>
#include <string>

#include "store/congestion.h"
#include "store/good_copies.h"
#include "store/incoming_batch.h"
#include "store/journal.h"
#include "store/log_feed.h"
#include "store/log_reader.h"
#include "store/pacing.h"

namespace waybill::store {

/// What replication needs of a store. With `Options::mirrored`, a store starts by following
/// another's log, and may later lead.
class Mirror {
 public:
  Mirror(const Options& options, Jobs& jobs, State& state, Log& log, Journal& journal,
         Pacing& pacing, Bodies& bodies, Mender& mender, const Congestion& congestion)
      : options_(options),
        jobs_(jobs),
        state_(state),
        log_(log),
        journal_(journal),
        pacing_(pacing),
        bodies_(bodies),
        mender_(mender),
        good_copies_(mender.workers(), log, bodies),
        congestion_(congestion),
        following_(options.mirrored) {}

  [[nodiscard]] bool following() const { return following_; }
  /// Appends and applies the batch that comes next. False if it has to wait for a later turn.
  [[nodiscard]] bool follow(IncomingBatch& batch);
  /// From now on the store takes changes of its own, in batches marked with `epoch`. The first
  /// holds a `note` in the catalog, which `Store::catalog_end` does not wait for. Requires `idle`.
  void lead(std::uint64_t epoch, std::string_view note_name, std::string_view note);
  /// Tells whoever leads next which messages have never been delivered. None may be after this.
  void record_stop();

  /// From now on, all that the store writes of its own is in that format.
  void set_format(std::uint16_t format) { jobs_.set_format(format); }

  /// Enough other stores have synced the log up to `offset`. Call it in every turn.
  void set_mirrored(Offset offset);
  /// Whether too few stores follow for anything to be committed.
  [[nodiscard]] bool lacks_copies() const { return lacks_copies_; }
  void set_lacks_copies(bool lacks) { lacks_copies_ = lacks; }

  [[nodiscard]] std::uint64_t log_id() const { return log_.end().log_id; }
  [[nodiscard]] Offset synced() const { return log_.synced(); }
  [[nodiscard]] Offset sealed() const { return log_.sealed(); }
  [[nodiscard]] bool idle() const { return synced() == log_.end().offset; }
  [[nodiscard]] std::uint64_t bytes_after(Offset offset) const { return log_.bytes_after(offset); }
  [[nodiscard]] std::uint64_t segment_bytes() const { return options_.segment_bytes; }
  [[nodiscard]] LogFeed feed(Offset from) { return {log_, bodies_, mender_, from}; }
  [[nodiscard]] GoodCopies& good_copies() { return good_copies_; }

 private:
  friend class Store;

  [[nodiscard]] Offset commit_offset() const { return std::min(log_.synced(), mirrored_); }
  /// Does so if the log has fallen far behind the ids in use.
  void log_next_id();

  const Options& options_;
  Jobs& jobs_;
  State& state_;
  Log& log_;
  Journal& journal_;
  Pacing& pacing_;
  Bodies& bodies_;
  Mender& mender_;
  GoodCopies good_copies_;
  const Congestion& congestion_;
  bool following_;
  bool lacks_copies_ = false;
  bool followed_damage_ = false;
  Offset mirrored_{std::numeric_limits<std::uint64_t>::max()};
  MessageId logged_next_id_{};
  Offset deliver_from_commit_{};
  std::int64_t deliverable_before_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace waybill::store
