#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace waybill::http {

/// The connections that are waiting for their clients, oldest first. When a server is full, one of
/// them gives way to a new client.
class IdleSockets {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// In the order in which they give way.
  enum class Awaiting : std::uint8_t { request, transfer };

  /// Lists a connection for as long as it lives.
  class Entry : public boost::intrusive::list_base_hook<> {
   public:
    Entry(IdleSockets& all, Awaiting awaiting, Time now, std::function<void()> close);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    friend class IdleSockets;

    IdleSockets& all_;
    Awaiting awaiting_;
    Time since_;
    std::function<void()> close_;
  };

  explicit IdleSockets(std::size_t connections_max) : connections_max_(connections_max) {}

  /// False if none has been idle for long and few are idle at all. Those are then likely to be
  /// clients that are just about to speak.
  [[nodiscard]] bool close_oldest(Time now);

 private:
  using Line = boost::intrusive::list<Entry>;

  [[nodiscard]] Line& line_of(Awaiting kind) { return lines_[static_cast<std::size_t>(kind)]; }

  std::size_t connections_max_;
  std::array<Line, 2> lines_;
};

}  // namespace waybill::http
