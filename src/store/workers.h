#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>

namespace waybill::store {

/// Jobs of one worker run in order. Workers do not wait for each other.
enum class JobKind : std::uint8_t {
  log,       ///< Writes and syncs batches.
  prepare,   ///< Makes the next segment of the log.
  read,      ///< Brings cold bytes into the page cache.
  flush,     ///< Frees memory: index flushes, spills and checkpoints.
  tidy,      ///< Short jobs that free disk: small merges, compaction and removal of files.
  merge,     ///< Long merges.
  password,  ///< Hashes passwords.
};

inline constexpr std::size_t kJobKinds = 7;

/// Runs slow work away from the thread that owns the broker's state.
class Workers {
 public:
  using Work = std::function<void()>;

  /// Gets what the work threw, or null.
  using Done = std::function<void(std::exception_ptr)>;

  virtual ~Workers() = default;

  /// Runs and destroys `work` on the worker, and later runs `done` on the owning thread, between
  /// turns. What `done` throws ends the broker.
  virtual void submit(JobKind kind, Work work, Done done) = 0;

  /// Blocks until some job has ended and its `done` has run. False if there is no job.
  virtual bool finish_one() = 0;

  /// How long the log's worker took over its last job. 0 where jobs take no time.
  [[nodiscard]] virtual std::chrono::nanoseconds last_sync_time() const { return {}; }
};

}  // namespace waybill::store
