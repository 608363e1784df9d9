#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "broker/queues/retry.h"
#include "session/sessions.h"

namespace waybill::protocol {

using broker::Progress;

class Channel;
class Connection;

/// The channels of one connection, and the frames that they have put off.
class Channels {
 public:
  using All = std::map<std::uint16_t, std::unique_ptr<Channel>>;

  explicit Channels(Connection& connection);
  Channels(const Channels&) = delete;
  Channels& operator=(const Channels&) = delete;
  ~Channels();

  /// Some of them may not be open.
  [[nodiscard]] const All& all() const { return all_; }
  /// Makes it if need be, as a closed one. Requires a number within channel_max.
  template <typename Kind, typename Owner>
  [[nodiscard]] Kind& at(std::uint16_t number, Owner& owner) {
    if (number != last_number_) [[unlikely]] {
      std::unique_ptr<Channel>& channel = slot_of(number);
      if (!channel) channel = std::make_unique<Kind>(owner, number);
      last_ = channel.get();
    }
    return static_cast<Kind&>(*last_);
  }

  /// Whether some channel has still to carry out or answer a frame.
  [[nodiscard]] bool any_busy() const { return busy_ > 0; }
  /// Whether they have put off so much that the connection should not be read. A connection that is
  /// `blocked` may put off more, so that what frees space gets through on its other channels.
  [[nodiscard]] bool are_backed_up(bool blocked) const;

  /// Destroys those that have been closed. None may be at work.
  void sweep();
  /// Has all give back what they hold.
  [[nodiscard]] Progress release(broker::Return how);
  /// Destroys all, once they are released.
  [[nodiscard]] Progress clear();

  // For a channel.

  void note_busy(bool busy) { busy ? ++busy_ : --busy_; }
  /// Its backlog has gone from one size to another.
  void note_backlog(std::size_t before, std::size_t after) {
    backlog_.resize(backlog_.amount() - before + after);
  }
  void note_closed(std::uint16_t number) { closed_.push_back(number); }

 private:
  static constexpr std::int32_t kNone = -1;

  [[nodiscard, gnu::noinline]] std::unique_ptr<Channel>& slot_of(std::uint16_t number);

  Connection& connection_;
  Ledger::Charge backlog_;
  std::size_t busy_ = 0;
  std::vector<std::uint16_t> closed_;
  All all_;
  Channel* last_ = nullptr;
  std::int32_t last_number_ = kNone;
  std::uint16_t release_from_ = 0;
};

}  // namespace waybill::protocol
