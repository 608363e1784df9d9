#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/sim_client.h"
#include "wire/amqp10/incoming.h"
#include "wire/amqp10/performatives.h"

namespace waybill::sim {

/// Speaks AMQP 1.0 over a client's socket. It requires that all it reads is well formed, and comes
/// in an order that the specification allows.
class SimPeer {
 public:
  using Type = amqp10::Type;

  struct Session {
    std::uint32_t transfers = 0;
    std::uint32_t deliveries = 0;
    std::map<std::uint32_t, std::string> links;  ///< Each with what has come of its next message.
  };

  /// Of the broker's side.
  std::map<std::uint16_t, Session> sessions;
  std::vector<std::string> payloads;
  std::vector<std::string> errors;  ///< The conditions.

  explicit SimPeer(SimClient& socket) : socket_(socket) {
    socket.other_reader = [this] { read(); };
  }
  SimPeer(const SimPeer&) = delete;
  SimPeer& operator=(const SimPeer&) = delete;

  [[nodiscard]] SimClient& socket() const { return socket_; }

  void log_in(std::uint32_t frame_max = SimClient::kFrameMax, std::uint32_t idle_ms = 0) {
    frame_max_ = frame_max;
    socket_.to_broker.append(amqp10::kSaslHeader);
    write_frame(socket_.to_broker, amqp10::FrameType::sasl, 0, [](amqp10::Writer& writer) {
      writer.fields(number_of(Type::sasl_init), [&] { writer.symbol("ANONYMOUS"); });
    });
    socket_.to_broker.append(amqp10::kAmqpHeader);
    send(0, Type::open, [&](amqp10::Writer& writer) {
      writer.string("peer").null().uint(frame_max).null().uint(idle_ms);
    });
  }

  void send(std::uint16_t channel, const auto& performative) {
    write_performative(socket_.to_broker, channel, performative);
  }
  void send(std::uint16_t channel, Type type, const auto& write_fields) {
    write_frame(socket_.to_broker, amqp10::FrameType::amqp, channel, [&](amqp10::Writer& writer) {
      writer.fields(number_of(type), [&] { write_fields(writer); });
    });
  }

  void attach(std::uint16_t channel, amqp10::Attach attach, const amqp10::Terminus& terminus) {
    Buffer encoded;
    amqp10::Writer writer(encoded);
    terminus.write(writer, attach.role == amqp10::kReceiver ? Type::source : Type::target);
    (attach.role == amqp10::kReceiver ? attach.source : attach.target) =
        amqp10::Reader(encoded.view()).next();
    send(channel, attach);
  }

  /// With `more`, its last frame says that more follow.
  void transfer(const amqp10::TransferHead& head, std::string_view message, bool more = false) {
    do {
      const std::string_view piece = message.substr(0, SimClient::kFrameMax - head.kBytes);
      message.remove_prefix(piece.size());
      head.store(socket_.to_broker.extend(head.kBytes), piece.size(), more || !message.empty());
      socket_.to_broker.append(piece);
    } while (!message.empty());
  }

 private:
  void read() {
    Buffer& input = socket_.from_broker;
    while (input.size() >= amqp10::kFrameHeaderBytes) {
      const bool is_header = input.view().starts_with("AMQP");
      const std::size_t size =
          is_header ? amqp10::kAmqpHeader.size() : amqp10::frame_size(input.view());
      require(size >= amqp10::kFrameHeaderBytes && size <= frame_max_, "a frame has {} bytes",
              size);
      if (size > input.size()) return;
      if (!is_header) on_frame({input.view().substr(0, size)});
      input.consume(size);
    }
  }

  void on_frame(amqp10::Frame frame) {
    require(frame.is_sound() && !closed_, "a frame is malformed, or follows the close");
    if (frame.body().empty()) return;
    amqp10::Reader reader(frame.body());
    const amqp10::Value body = reader.next();
    require(validate(body).has_value(), "a performative is malformed");
    const Type type = type_of(body);
    if (type == Type::end || type == Type::close) {
      amqp10::Condition error;
      require(error.read(amqp10::Items(body).next()), "an error is malformed");
      note(error);
    }
    closed_ = type == Type::close;
    if (type < Type::begin || type > Type::end) return;
    require(sessions.contains(frame.channel()) != (type == Type::begin), "{} is out of place",
            name_of(type));
    on_session_frame(sessions[frame.channel()], body, reader.rest());
    if (type == Type::end) sessions.erase(frame.channel());
  }

  template <typename Performative>
  static Performative decoded(const amqp10::Value& body) {
    Performative performative;
    require(performative.read(body), "{} lacks a field", name_of(type_of(body)));
    return performative;
  }

  void on_session_frame(Session& session, const amqp10::Value& body, std::string_view payload) {
    if (const Type type = type_of(body); type == Type::attach) {
      require(session.links.try_emplace(decoded<amqp10::Attach>(body).handle).second,
              "a handle is in use");
    } else if (type == Type::detach) {
      const auto detach = decoded<amqp10::Detach>(body);
      require(session.links.erase(detach.handle) == 1, "a detach has no link");
      note(detach.error);
    } else if (type == Type::flow) {
      const auto flow = decoded<amqp10::Flow>(body);
      require(flow.next_outgoing_id == session.transfers, "a flow miscounts the transfers");
      require(!flow.handle || session.links.contains(*flow.handle), "a flow has no link");
    } else if (type == Type::disposition) {
      require(decoded<amqp10::Disposition>(body).settled, "a disposition does not settle");
    } else if (type == Type::transfer) {
      on_transfer(session, decoded<amqp10::Transfer>(body), payload);
    }
  }

  void on_transfer(Session& session, const amqp10::Transfer& transfer, std::string_view payload) {
    require(session.links.contains(transfer.handle), "a transfer has no link");
    require(transfer.delivery_id == session.deliveries, "a delivery's id is out of order");
    ++session.transfers;
    std::string& message = session.links[transfer.handle];
    message += payload;
    if (transfer.more) return;
    ++session.deliveries;
    amqp10::Incoming sections;
    require(sections.read(message).has_value(), "a message is malformed");
    payloads.emplace_back(sections.payload());
    message.clear();
  }

  void note(const amqp10::Condition& error) {
    if (!error.name.empty()) errors.emplace_back(error.name);
  }

  SimClient& socket_;
  std::uint32_t frame_max_ = UINT32_MAX;
  bool closed_ = false;
};

}  // namespace waybill::sim
