#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "protocol/transport.h"
#include "session/sessions.h"
#include "store/body_buffer.h"

namespace waybill::protocol {

class Outputs;

/// What a connection has to send, and how much of that may wait in memory.
class Output : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  using RoomWait = session::Agenda<std::uint64_t>::Entry;

  /// How a protocol cuts a body into frames.
  struct Framing {
    std::size_t piece_bytes = 0;
    /// Adds a frame for a piece of that size, and returns where the piece goes.
    std::function<char*(Buffer& out, std::size_t bytes, bool is_last)> append;
  };

  /// A body that is read as it is sent. See `store::BodyStream`.
  struct Source {
    std::function<bool(std::span<char>)> read;
    std::function<bool()> failed;

    template <typename Stream>
    [[nodiscard]] static Source of(const std::shared_ptr<Stream>& stream) {
      return {[stream](std::span<char> out) { return stream->read(out); },
              [stream] { return stream->failed(); }};
    }
  };

  /// `flush` is called towards the end of each turn in which it has changed, and has to call
  /// `send`.
  Output(Outputs& outputs, Transport& transport, session::OctetCounts& octets,
         std::function<void()> flush);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  /// Where to write the next frames.
  [[nodiscard]] Buffer& frames() {
    if (!is_linked()) note_changed();
    return frames_;
  }
  [[gnu::noinline]] void note_changed();
  /// Writes after the frames so far. What the transport takes at once is never copied.
  void write_through(std::vector<std::string_view> pieces);
  /// These send a body after the frames so far, and frame it only as fast as the client reads.
  /// Of a stream, the next `bytes` are sent.
  void add_body(Framing framing, Source body, std::uint64_t bytes);
  void add_body(Framing framing, store::BodyBuffer body);
  /// The largest frame that should be cut from such a body.
  [[nodiscard]] std::size_t body_frame_bytes(std::size_t frame_max) const;

  /// Whether a delivery may be written.
  [[nodiscard]] bool has_room() { return frames_.size() < high_water_ || make_room(); }
  /// Calls `wait` when there is room. Those with an earlier `last_delivery` come first.
  void call_on_room(RoomWait& wait, std::uint64_t last_delivery) {
    room_waits_.call_by(wait, last_delivery);
  }
  /// Returns a number that grows with each.
  std::uint64_t note_delivery() {
    delivered_bytes_ = frames_.size();
    if (delivered_bytes_ > high_water_) update_charge();
    return ++deliveries_;
  }
  /// Counts bytes that a protocol's own flow control keeps from the frames, while the result lives.
  [[nodiscard]] std::shared_ptr<const void> withhold(std::size_t bytes);
  /// Whether a body may be copied whole into the frames.
  [[nodiscard]] bool affords(std::size_t body_bytes) const;
  [[nodiscard]] bool has_room_for_reply() const;

  /// What waits and is not a delivery. Nothing holds that back but the client's own input.
  [[nodiscard]] std::size_t answer_bytes() const {
    return frames_.size() - delivered_bytes_ + pending_answer_bytes_;
  }
  /// Whether the client has to read before it may ask for more.
  [[nodiscard]] bool is_backed_up() const;
  [[nodiscard]] bool empty() const { return frames_.empty() && bodies_.empty(); }
  /// Whether the body on its way has turned out to be damaged, so that it can never be finished.
  [[nodiscard]] bool has_failed() const {
    return !bodies_.empty() && bodies_.front().stream && bodies_.front().stream->failed();
  }

  /// Offers it to the transport.
  void send();
  /// Drops it, and all that is written later.
  void discard();

  /// When the transport last took any.
  [[nodiscard]] session::SteadyTime last_progress() const { return last_progress_; }

 private:
  friend class Outputs;

  /// A body with the frames that come before it, and then those that are cut from it.
  struct Body {
    Buffer frames;
    Framing framing;
    std::uint64_t bytes_left = 0;
    std::size_t held_bytes = 0;
    std::size_t answer_bytes = 0;
    std::optional<Source> stream;
    std::optional<store::BodyBuffer> buffer;
    std::string_view unsent;  ///< Of `buffer`.
  };

  Body& start_body(Framing framing, std::uint64_t bytes, std::size_t buffer_bytes);
  /// False if some is left.
  [[nodiscard]] bool send_body(Body& body);
  void transmit(Buffer& bytes);
  void note_sent(std::size_t bytes);
  [[nodiscard]] bool has_to_drain_first() const;
  [[nodiscard, gnu::noinline]] bool make_room();
  [[gnu::noinline]] void update_charge();
  void end_flush();

  Outputs& outputs_;
  Transport* transport_;
  session::OctetCounts& octets_;
  std::function<void()> flush_;
  Buffer frames_;
  std::list<Body> bodies_;  ///< They go out before `frames_`.
  std::size_t pending_bytes_ = 0;
  std::size_t pending_answer_bytes_ = 0;
  std::size_t withheld_bytes_ = 0;
  std::size_t high_water_ = 0;       ///< Past this, deliveries wait until the client has read some.
  std::size_t delivered_bytes_ = 0;  ///< How much of `frames_` may be deliveries.
  bool clogged_ = false;
  Ledger::Charge charge_;
  session::Agenda<std::uint64_t> room_waits_;
  std::uint64_t deliveries_ = 0;
  session::SteadyTime last_progress_;
};

/// The outputs of all connections: which have changed, and the buffers that they pass on to each
/// other so that an idle one holds none.
class Outputs {
 public:
  explicit Outputs(session::Sessions& sessions)
      : sessions_(sessions), meter_(sessions.broker().meter()) {}

  [[nodiscard]] bool any_changed() const { return !changed_.empty(); }
  /// Sends what has been written so far, and leaves the rest of their flush for later.
  void send_early();
  /// Flushes those that have changed, oldest first, until the meter's slice is used.
  void flush();

 private:
  friend class Output;

  /// How much may wait for each connection before its deliveries do.
  [[nodiscard]] std::size_t share_bytes() const;
  [[nodiscard]] Buffer take_buffer();
  void return_buffer(Buffer buffer);

  session::Sessions& sessions_;
  WorkMeter& meter_;
  boost::intrusive::list<Output, boost::intrusive::constant_time_size<false>> changed_;
  std::vector<Buffer> buffers_;
  std::size_t count_ = 0;
};

}  // namespace waybill::protocol
