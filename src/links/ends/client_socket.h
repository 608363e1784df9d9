#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "links/ends/end.h"

namespace waybill::links {

/// The bytes of a connection to another broker, and its heartbeats.
class ClientSocket final : private net::EventLoop::Watcher {
 public:
  /// Starts to connect. `wake` is called whenever there may be something to do.
  ClientSocket(const Environment& environment, const Address& address, std::function<void()> wake);

  /// Empty unless it has failed. What was read before that is still in `input`.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool is_connected() const { return stream_.has_value(); }
  [[nodiscard]] Buffer& input() { return input_; }
  [[nodiscard]] Buffer& output() { return output_; }
  [[nodiscard]] bool is_readable() const { return is_readable_; }

  /// Adds to `input` what has come. False if nothing has.
  bool read();
  /// Sends what the socket takes. Without `reads`, TCP holds the other broker back, and its silence
  /// is no fault.
  void flush(bool reads);
  void start_heartbeats(std::chrono::seconds interval);

 private:
  void on_ready(std::uint32_t events) override;
  void adopt_dial();
  void check_heartbeats(bool reads);

  Environment environment_;
  WorkMeter& meter_;
  std::function<void()> wake_;
  std::optional<Ledger::Charge> descriptor_;
  std::optional<Ledger::Charge> share_;
  Ledger::Charge memory_;
  std::shared_ptr<Dials::Dial> dial_;
  std::optional<net::Stream> stream_;
  Buffer input_;
  Buffer output_;
  std::string failure_;
  std::uint32_t watched_ = EPOLLIN;
  bool is_readable_ = false;
  bool has_hung_up_ = false;
  std::chrono::milliseconds heartbeat_{};
  session::SteadyTime heard_at_;
  session::SteadyTime sent_at_;
  session::Deadline next_beat_{wake_};
};

}  // namespace waybill::links
