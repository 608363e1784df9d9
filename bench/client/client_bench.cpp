// Fills a durable queue with confirmed persistent messages and then empties it, with one library.
// usage: client_bench LIBRARY PORT COUNT BODY_BYTES WINDOW PREFETCH

#include <amqp.h>
#include <amqp_tcp_socket.h>

#include <cstdio>
#include <latch>
#include <set>
#include <stdexcept>

#include "waybill/consumer.h"
#include "waybill/publisher.h"

namespace {

struct Work {
  int port = 0;
  std::uint64_t count = 0;
  std::string body;
  std::size_t window = 0;
  std::uint16_t prefetch = 0;
  std::string queue = "client-bench";
};

void require(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "client_bench: failed to %s\n", what);
    std::quick_exit(1);
  }
}

template <typename Action>
double rate_of(const Work& work, const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  return static_cast<double>(work.count) / took.count();
}

void publish_with_waybill(waybill::Connection& connection, const Work& work, bool resend) {
  waybill::Publisher publisher(connection, {.window = work.window, .resend = resend});
  const waybill::Message message{.routing_key = work.queue, .body = work.body};
  for (std::uint64_t sent = 0; sent < work.count; ++sent) {
    publisher.publish(message,
                      [](const auto& outcome) { require(outcome.confirmed(), "publish"); });
  }
}

void consume_with_waybill(waybill::Connection& connection, const Work& work) {
  std::latch finished(1);
  std::uint64_t received = 0;
  const auto handler = [&](const waybill::Delivery& delivery) {
    require(delivery.body.size() == work.body.size(), "consume");
    if (++received == work.count) {
      finished.count_down();
    }
    return waybill::Verdict::done;
  };
  const waybill::Consumer consumer(connection, work.queue, handler, {.prefetch = work.prefetch});
  finished.wait();
}

/// One channel, driven as that library's own examples do, but with confirms pipelined.
class RabbitmqC {
 public:
  explicit RabbitmqC(const Work& work) : work_(work) {
    require(amqp_socket_open(amqp_tcp_socket_new(state_), "127.0.0.1", work.port) == 0, "connect");
    amqp_login(state_, "/", 0, 131'072, 0, AMQP_SASL_METHOD_PLAIN, "guest", "guest");
    require(amqp_channel_open(state_, 1) != nullptr, "log in");
  }
  RabbitmqC(const RabbitmqC&) = delete;
  RabbitmqC& operator=(const RabbitmqC&) = delete;
  ~RabbitmqC() { amqp_destroy_connection(state_); }

  void publish() {
    amqp_confirm_select(state_, 1);
    const amqp_basic_properties_t persistent{._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                             .delivery_mode = 2};
    std::set<std::uint64_t> unconfirmed;
    for (std::uint64_t sent = 0; sent < work_.count || !unconfirmed.empty();) {
      if (sent == work_.count || unconfirmed.size() == work_.window) {
        await_confirm(unconfirmed);
        continue;
      }
      require(amqp_basic_publish(state_, 1, amqp_empty_bytes, bytes(work_.queue), 1, 0, &persistent,
                                 bytes(work_.body)) == 0,
              "publish");
      unconfirmed.insert(unconfirmed.end(), ++sent);
    }
  }

  void consume(std::uint64_t ack_every) {
    amqp_basic_qos(state_, 1, 0, work_.prefetch, 0);
    amqp_basic_consume(state_, 1, bytes(work_.queue), amqp_empty_bytes, 0, 0, 0, amqp_empty_table);
    for (std::uint64_t received = 1; received <= work_.count; ++received) {
      amqp_maybe_release_buffers(state_);
      amqp_envelope_t envelope;
      const amqp_rpc_reply_t reply = amqp_consume_message(state_, &envelope, nullptr, 0);
      require(reply.reply_type == AMQP_RESPONSE_NORMAL, "consume");
      if (received % ack_every == 0 || received == work_.count) {
        amqp_basic_ack(state_, 1, envelope.delivery_tag, ack_every > 1 ? 1 : 0);
      }
      amqp_destroy_envelope(&envelope);
    }
    amqp_channel_close(state_, 1, AMQP_REPLY_SUCCESS);
  }

 private:
  static amqp_bytes_t bytes(const std::string& text) {
    return {text.size(), const_cast<char*>(text.data())};
  }

  void await_confirm(std::set<std::uint64_t>& unconfirmed) {
    amqp_maybe_release_buffers(state_);
    amqp_frame_t frame;
    require(amqp_simple_wait_frame(state_, &frame) == 0 && frame.frame_type == AMQP_FRAME_METHOD &&
                frame.payload.method.id == AMQP_BASIC_ACK_METHOD,
            "get a confirm");
    const auto* ack = static_cast<const amqp_basic_ack_t*>(frame.payload.method.decoded);
    if (ack->multiple != 0) {
      unconfirmed.erase(unconfirmed.begin(), unconfirmed.upper_bound(ack->delivery_tag));
    } else {
      unconfirmed.erase(ack->delivery_tag);
    }
  }

  const Work& work_;
  amqp_connection_state_t state_ = amqp_new_connection();
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 7, "read the arguments");
  const std::string_view library = argv[1];
  const Work work{std::stoi(argv[2]), std::stoull(argv[3]), std::string(std::stoull(argv[4]), 'x'),
                  std::stoull(argv[5]), static_cast<std::uint16_t>(std::stoi(argv[6]))};
  waybill::Connection connection("amqp://127.0.0.1:" + std::to_string(work.port));
  const waybill::Queue queue{.name = work.queue};
  require(connection.declare(queue).messages == 0, "start with an empty queue");
  double published = 0;
  double consumed = 0;
  if (library.starts_with("waybill")) {
    published =
        rate_of(work, [&] { publish_with_waybill(connection, work, library == "waybill"); });
    consumed = rate_of(work, [&] { consume_with_waybill(connection, work); });
  } else {
    RabbitmqC client(work);
    const int ack_every = library == "rabbitmq-c" ? 1 : (work.prefetch + 1) / 2;
    published = rate_of(work, [&] { client.publish(); });
    consumed = rate_of(work, [&] { client.consume(ack_every); });
  }
  require(connection.declare(queue).messages == 0, "acknowledge everything");
  std::printf("{\"publish\": %.0f, \"consume\": %.0f}\n", published, consumed);
}
