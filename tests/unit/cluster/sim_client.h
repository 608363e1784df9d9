#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "sim/sim_transport.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/properties.h"

namespace waybill::cluster {

/// One AMQP 0-9-1 connection, as a client library sees it.
class SimClient {
 public:
  static constexpr std::size_t kFrameMax = 4096;

  struct Delivery {
    std::uint16_t channel = 0;
    std::string consumer;
    std::uint64_t tag = 0;
    bool redelivered = false;
    std::string body;
    std::string properties;
  };

  /// Logs in, and opens channel 1.
  explicit SimClient(std::shared_ptr<sim::SimTransport> transport);
  SimClient(const SimClient&) = delete;
  SimClient& operator=(const SimClient&) = delete;
  virtual ~SimClient() { hang_up(); }

  void hang_up() {
    transport_->hang_up();
    closed_ = true;
  }
  /// Handles what the broker has sent.
  void read();
  [[nodiscard]] bool is_over() const { return closed_ || transport_->is_closed(); }
  [[nodiscard]] std::size_t unsent_bytes() const { return transport_->to_broker.size(); }

 protected:
  template <typename Method>
  void send(const Method& method, std::uint16_t channel = 1) {
    write_method(out(), channel, method);
  }
  [[nodiscard]] Buffer& out() { return transport_->to_broker; }

  virtual void on_confirm(std::uint16_t /*channel*/, std::uint64_t /*through*/, bool /*ack*/) {}
  virtual void on_commit() {}
  virtual void on_delivery(const Delivery& /*delivery*/) {}
  virtual void on_channel_error(std::uint16_t channel, std::string_view text);
  virtual void on_close_ok() {}

 private:
  void on_method(const amqp::Frame& frame);

  std::shared_ptr<sim::SimTransport> transport_;
  Delivery arriving_;
  std::uint64_t missing_bytes_ = 0;
  bool closed_ = false;
};

}  // namespace waybill::cluster
