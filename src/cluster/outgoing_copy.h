#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "cluster/messages.h"
#include "store/check_ahead.h"
#include "store/store.h"

namespace waybill::cluster {

/// Sends a follower the files that hold all that is committed now. Each is checked and mended
/// first. Workers do all the reading.
class OutgoingCopy {
 public:
  explicit OutgoingCopy(store::Store& store)
      : workers_(store.mender().workers()), files_(store.pin_files()), check_(store.mender()) {}

  [[nodiscard]] std::size_t files_left() const { return files_.size(); }
  /// The size of those that the store has retired.
  [[nodiscard]] std::uint64_t retired_bytes() const;

  /// Adds the next piece to `out`, if it is ready. Throws PeerError if a file is unfit to be sent.
  void send(Buffer& out);

 private:
  struct Piece {
    std::string bytes;
    bool ready = false;
    bool failed = false;
  };

  /// True once the whole of the next file has been checked.
  [[nodiscard]] bool check_file();
  void read_piece();
  void drop_file();

  store::Workers& workers_;
  std::vector<store::PinnedFile> files_;  ///< The last is being sent.
  store::CheckAhead check_;
  bool checked_ = false;
  std::uint64_t position_ = 0;
  std::shared_ptr<Piece> piece_;
};

}  // namespace waybill::cluster
