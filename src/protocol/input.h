#pragma once

#include <cstddef>
#include <string_view>

#include "protocol/conversation.h"
#include "protocol/transport.h"
#include "session/sessions.h"

namespace waybill::protocol {

/// What a connection has received and not yet handled. It reads only when its turn has come, so
/// most of what waits does so in the kernel, and an idle connection holds no memory.
class Input {
 public:
  /// What the inputs of all connections share.
  struct Shared {
    Buffer buffer;            ///< Lent to each for the length of a slice.
    std::size_t readers = 0;  ///< Those that have something to read or to handle.
  };

  Input(session::Sessions& sessions, Shared& shared);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// Says who knows where frames end.
  void set_framing(const Conversation& conversation) { framing_ = &conversation; }
  void set_readable() {
    readable_ = true;
    count_reader(true);
  }
  [[nodiscard]] bool is_readable() const { return readable_; }
  /// Whether the last read was a large one, so that the next may well be.
  [[nodiscard]] bool is_flowing() const { return flowing_; }

  /// Reads once, and returns how many bytes. With `frame_only`, no more than ends the first frame.
  std::size_t receive(Transport& transport, bool frame_only);
  [[nodiscard]] std::string_view bytes() const { return current_->view(); }
  void consume(std::size_t count) { current_->consume(count); }
  /// Ends a slice: keeps what is left in memory of its own. `frames_left` says if any is whole.
  void keep(bool frames_left);

  /// If a large frame has begun, sets memory aside for the rest. False if there is none yet, and
  /// nothing may be read. Requires that the frame is within frame_max.
  [[nodiscard]] bool reserve_frame();
  [[nodiscard]] bool has_reserved() const { return frame_charge_.amount() > 0; }
  /// Whether the frame that it has reserved for is the same as at the last call.
  [[nodiscard]] bool is_stuck() { return has_reserved() && std::exchange(looked_at_, true); }

 private:
  /// Of the first frame, or 0 if that is whole or its size is not known.
  [[nodiscard]] std::size_t missing_bytes() const;
  [[nodiscard]] std::size_t read_limit() const;
  void count_reader(bool reads) {
    if (std::exchange(counted_, reads) != reads) reads ? ++shared_.readers : --shared_.readers;
  }

  session::Sessions& sessions_;
  WorkMeter& meter_;
  Shared& shared_;
  const Conversation* framing_ = nullptr;
  Buffer own_;
  Buffer* current_ = &own_;
  Ledger::Charge charge_;
  Ledger::Charge frame_charge_;
  bool readable_ = false;
  bool flowing_ = false;
  bool counted_ = false;
  bool looked_at_ = false;
};

}  // namespace waybill::protocol
