#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "store/bodies.h"
#include "store/checkpoint.h"
#include "store/jobs.h"
#include "store/log.h"
#include "store/pack_choice.h"
#include "store/space.h"
#include "store/state.h"

namespace waybill::store {

/// Gives disk back: removes files of messages that are all gone, and packs those that mostly are.
/// While space is short it packs for less.
///
/// It touches only segments before both checkpoints, and judges them by the newer checkpoint, so
/// no message whose removal a crash could undo loses its body.
class Compactor {
 public:
  Compactor(Jobs& jobs, const Options& options, State& state, Bodies& bodies, Log& log,
            Space& space, const Checkpoints& checkpoints)
      : jobs_(jobs),
        options_(options),
        state_(state),
        bodies_(bodies),
        log_(log),
        space_(space),
        checkpoints_(checkpoints) {}

  /// Looks at a slice of the files, and after the last starts what is most worth doing. It does
  /// nothing unless `look_again` or something has changed. True if it wants another turn at once.
  [[nodiscard]] bool step(bool look_again, bool quiet);

  /// Leaves the log from there on alone, until the next call.
  void keep_from(Offset offset) { survey_due_ |= std::exchange(kept_from_, offset) < offset; }

  /// Whether a job is under way that is likely to give space back.
  [[nodiscard]] bool busy() const { return !sources_.empty() && promising_; }
  /// About the size of all files of messages.
  [[nodiscard]] std::uint64_t stored_bytes() const {
    return stored_bytes_ + log_.bytes_written() - written_at_survey_;
  }

 private:
  using FilePointer = std::shared_ptr<const BodyFile>;

  /// The store counts a record once for each copy, so only reading a file tells how much is needed.
  struct Weight {
    std::uint64_t counted = 0;
    std::uint64_t needed = 0;
  };

  /// One pass over all files.
  struct Survey {
    Offset next{};
    std::uint64_t stored_bytes = 0;
    std::optional<PackChoice> choice;  ///< Empty if a job was under way at its start.
    FilePointer to_weigh;
    bool is_shared = false;  ///< That file is known to have records with several copies.
  };

  [[nodiscard]] std::uint64_t counted_bytes(const BodyFile& file) const;
  [[nodiscard]] Retention retention_of(const BodyFiles& files);
  void look_at(Offset first, const FilePointer& file);
  [[nodiscard]] bool is_worth_weighing(const BodyFile& file, std::uint64_t counted) const;
  void end_survey();
  void discard(Offset first);
  void weigh(const FilePointer& file);
  void pack(const PackChoice::Group& group);
  void install(const FilePointer& pack);

  Jobs& jobs_;
  const Options& options_;
  State& state_;
  Bodies& bodies_;
  Log& log_;
  Space& space_;
  const Checkpoints& checkpoints_;

  Offset kept_from_{kScratchBit};
  std::uint64_t checkpoint_seen_ = 0;
  std::uint64_t garbage_divisor_ = 0;  ///< 0 unless space is short.
  bool quiet_ = false;
  bool survey_due_ = false;
  std::optional<Survey> survey_;
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t written_at_survey_ = 0;
  std::map<Offset, Weight> weights_;
  BodyFiles sources_;  ///< Those that a job is reading.
  bool promising_ = false;
};

}  // namespace waybill::store
