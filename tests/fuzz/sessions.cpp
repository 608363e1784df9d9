// AMQP 1.0 connections as a state machine. The input chooses what several clients send, and when
// they read, go away, or see the clock or an alarm change.

#include <array>
#include <list>
#include <span>

#include "base/log.h"
#include "scenario.h"
#include "sim/sim_peer.h"

namespace {

using namespace waybill;
using namespace waybill::fuzz;
using amqp10::Section;
using amqp10::Type;
using amqp10::Writer;
using sim::SimPeer;

constexpr std::array<std::string_view, 4> kQueues = {"a", "b", "c", "d"};
constexpr std::array<std::string_view, 8> kAddresses = {"a",
                                                        "/queues/a",
                                                        "/queues/b",
                                                        "/queues/c",
                                                        "/queues/d",
                                                        "/exchanges/amq.fanout",
                                                        "/exchanges/x/k",
                                                        "/bad%"};
constexpr std::array<std::uint32_t, 6> kCounts = {1000, 0, 1, 3, 50, UINT32_MAX};
constexpr std::array kOutcomes = {Type::accepted, Type::rejected, Type::released, Type::modified,
                                  Type::received};

/// A new session has these links. Later attaches may take any handle.
enum Handle : std::uint8_t { kSends, kReceives, kRequests, kResponses, kSpare, kHandles = 7 };

class Run final : public Scenario {
 public:
  using Scenario::Scenario;

 private:
  /// What the client has sent in a session.
  struct Sent {
    std::uint32_t deliveries = 0;
    std::uint32_t window = 0;
  };

  void step() override {
    const std::uint8_t where = in_.below(6);
    SimPeer*& peer = current_[where % 3];
    if (peer == nullptr || peer->socket().is_closed()) peer = &connect();
    peer_ = peer;
    client_ = &peer->socket();
    channel_ = where / 3;
    if (!sent_.contains({peer_, channel_})) begin();
    constexpr std::array<void (Run::*)(), 16> kSteps = {
        &Run::turn,   &Run::turn,    &Run::turn,   &Run::publish,  &Run::publish, &Run::publish,
        &Run::flow,   &Run::flow,    &Run::answer, &Run::attach,   &Run::manage,  &Run::control,
        &Run::borrow, &Run::disturb, &Run::relink, &Run::misbehave};
    (this->*in_.of(kSteps))();
  }

  SimPeer& connect() {
    SimPeer& peer = peers_.emplace_back(sim_.connect());
    if (in_.below(32) == 31) {
      peer.socket().to_broker.append(amqp10::kSaslHeader);
    } else {
      peer.log_in(in_.of(std::array{1U << 17U, 512U, 5000U}), in_.flag() ? 2000 : 0);
    }
    return peer;
  }

  void send(const auto&... what) { peer_->send(channel_, what...); }
  Sent& sent() { return sent_[{peer_, channel_}]; }
  SimPeer::Session heard() {
    const auto found = peer_->sessions.find(channel_);
    return found != peer_->sessions.end()
               ? SimPeer::Session{found->second.transfers, found->second.deliveries}
               : SimPeer::Session();
  }
  std::uint32_t handle_or(Handle usual) { return in_.below(4) == 3 ? in_.below(kHandles) : usual; }

  void attach_to(std::string_view address, std::uint32_t handle, bool role, bool settled = false) {
    peer_->attach(channel_, {"link", handle, role, settled ? amqp10::kSettled : amqp10::kMixed},
                  {address});
  }
  void give_credit(std::uint32_t handle, std::uint32_t credit) {
    send(amqp10::Flow{.next_incoming_id = heard().transfers,
                      .incoming_window = sent().window,
                      .handle = handle,
                      .credit = credit});
  }

  void begin() {
    sent() = {0, in_.of(kCounts)};
    send(amqp10::Begin{.incoming_window = sent().window});
    attach_to("a", kSends, amqp10::kSender);
    attach_to("a", kReceives, amqp10::kReceiver, in_.rarely());
    attach_to("/management", kRequests, amqp10::kSender, true);
    attach_to("/management", kResponses, amqp10::kReceiver, true);
    send(amqp10::Flow{.incoming_window = sent().window, .handle = kResponses, .credit = 1000});
  }

  void attach() { attach_as(kSpare + in_.below(kHandles - kSpare)); }
  void attach_as(std::uint32_t handle) {
    amqp10::Terminus terminus{.dynamic = in_.rarely()};
    if (in_.below(6) > 0) terminus.address = in_.of(kAddresses);
    if (in_.flag()) terminus.capabilities = {amqp10::Code::symbol8, "rabbitmq:volatile-queue"};
    amqp10::Attach link{"link", handle, in_.flag(), in_.below(3)};
    link.message_bytes_max = in_.rarely() ? 400 : 0;
    peer_->attach(channel_, link, terminus);
  }
  /// It does not wait for the broker's detach.
  void relink() {
    const std::uint32_t handle = in_.below(kHandles);
    send(amqp10::Detach{handle, in_.flag()});
    if (!in_.rarely()) attach_as(handle);
  }

  void flow() {
    if (in_.flag()) sent().window = in_.of(kCounts);
    amqp10::Flow flow{.next_incoming_id = heard().transfers,
                      .incoming_window = sent().window,
                      .drain = in_.rarely(),
                      .echo = in_.rarely()};
    if (!in_.rarely()) flow.handle = handle_or(kReceives);
    if (!in_.rarely()) flow.credit = in_.of(kCounts);
    if (in_.rarely()) flow.delivery_count = in_.of(kCounts);
    send(flow);
  }

  void publish() {
    Buffer message;
    Writer writer(message);
    writer.fields(number_of(Section::header), [&] {
      writer.boolean(in_.flag()).null();
      if (in_.rarely()) writer.uint(in_.flag() ? 0 : 1500);
    });
    if (in_.rarely()) {
      writer.descriptor(number_of(Section::message_annotations)).map([&] {
        writer.symbol("x-opt-delivery-delay").int64(900);
      });
    }
    if (in_.flag())
      writer.fields(number_of(Section::properties),
                    [&] { writer.null().null().string(in_.of(kAddresses)); });
    for (int sections = in_.rarely() ? 2 : 1; sections > 0; --sections) {
      writer.descriptor(number_of(in_.rarely() ? Section::value : Section::data))
          .binary(any_body());
    }
    const amqp10::TransferHead head{channel_, handle_or(kSends), sent().deliveries, in_.flag()};
    const bool is_cut = in_.below(16) == 15;
    peer_->transfer(head, message.view().substr(0, message.size() / (is_cut ? 2 : 1)), is_cut);
    if (is_cut && in_.flag()) return;
    ++sent().deliveries;
    if (!is_cut) return;
    send(Type::transfer, [&](Writer& fields) {
      fields.uint(head.handle)
          .null()
          .null()
          .null()
          .null()
          .null()
          .null()
          .null()
          .null()
          .boolean(in_.flag());
    });
  }

  void answer() {
    const std::uint32_t last = in_.rarely() ? in_.of(kCounts) : heard().deliveries - 1;
    const Type type = in_.of(kOutcomes);
    send(Type::disposition, [&](Writer& writer) {
      writer.boolean(!in_.rarely()).uint(last - in_.of(kCounts)).uint(last).boolean(!in_.rarely());
      writer.fields(number_of(type), [&] {
        if (type == Type::rejected && in_.flag())
          amqp10::Condition{"app:broken", "why"}.write(writer);
        if (type != Type::modified) return;
        writer.boolean(in_.flag()).boolean(in_.rarely());
        if (in_.flag())
          writer.map([&] { writer.symbol(in_.flag() ? "x-retry-after" : "x-mine").int64(500); });
      });
    });
  }

  void request(std::string_view verb, std::string_view path, const auto& write_members) {
    Buffer message;
    Writer writer(message);
    writer.fields(number_of(Section::properties),
                  [&] { writer.ulong(1).null().string(path).string(verb); });
    writer.descriptor(number_of(Section::value)).map([&] { write_members(writer); });
    peer_->transfer({channel_, kRequests, sent().deliveries++, !in_.rarely()}, message.view());
  }

  void write_queue(Writer& writer) {
    writer.string("durable").boolean(!in_.rarely()).string("exclusive").boolean(in_.rarely());
    writer.string("auto_delete").boolean(in_.rarely()).string("arguments").map([&] {
      if (in_.rarely()) writer.string("x-max-length").int64(2);
      if (in_.rarely()) writer.string("x-retry-schedule").string("1s");
      if (in_.rarely()) writer.string("x-dead-letter-exchange").string("amq.fanout");
      if (in_.rarely()) writer.string("x-single-active-consumer").boolean(true);
      if (in_.rarely()) writer.string("x-consumer-timeout").int64(1000);
      if (in_.rarely()) writer.string("x-queue-type").string(in_.flag() ? "stream" : "quorum");
    });
  }

  void manage() {
    const std::string_view queue = in_.of(kQueues);
    const std::string path = fmt::format("/queues/{}", queue);
    const auto nothing = [](Writer& /*writer*/) {};
    switch (in_.below(8)) {
      case 0:
        return request(in_.flag() ? "GET" : "DELETE", path, nothing);
      case 1:
        return request("DELETE", path + "/messages", nothing);
      case 2:
        return request(in_.flag() ? "PUT" : "DELETE", "/exchanges/x", nothing);
      case 3:
        return request("POST", "/bindings", [&](Writer& writer) {
          writer.string("source")
              .string(in_.flag() ? "x" : "amq.fanout")
              .string("binding_key")
              .string("k");
          writer.string("destination_queue").string(queue);
        });
      case 4:
        return in_.flag()
                   ? request("GET", fmt::format("/bindings?src=x&dstq={}&key=k", queue), nothing)
                   : request("DELETE", fmt::format("/bindings/src=x;dstq={};key=k;args=", queue),
                             nothing);
      case 5:
        return request("PUT", in_.flag() ? "/auth/tokens" : "/queues/" + in_.bytes(4), nothing);
      default:
        return request("PUT", path, [this](Writer& writer) { write_queue(writer); });
    }
  }

  void end_session() {
    send(amqp10::Ending{Type::end});
    sent_.erase({peer_, channel_});
  }
  void control() { in_.rarely() ? peer_->send(0, amqp10::Ending{Type::close}) : end_session(); }

  /// Takes messages that it can only give back.
  void borrow() {
    channel_ = kKeptChannel;
    if (sent_.try_emplace({peer_, channel_}, 0, 100).second) {
      send(amqp10::Begin{.incoming_window = sent().window});
      attach_to(kKept, 0, amqp10::kReceiver);
    }
    switch (in_.below(4)) {
      case 0:
        return give_credit(0, heard().deliveries + in_.below(30));
      case 1:
        return send(
            amqp10::Disposition{amqp10::kReceiver, 0, in_.below(30), true, {Type::released}});
      case 2:
        send(amqp10::Detach{0, true});
        return attach_to(kKept, 0, amqp10::kReceiver);
      default:
        return end_session();
    }
  }

  void misbehave() {
    Buffer& out = client_->to_broker;
    // Half a frame, which makes all that follows malformed.
    if (in_.rarely())
      return out.append(std::string_view("\x00\x00\x01\x00\x02\x00\x00", in_.below(8)));
    const std::string bytes = in_.bytes(24);
    if (in_.flag())
      return peer_->transfer({channel_, handle_or(kSends), sent().deliveries++}, bytes);
    write_frame(out, static_cast<amqp10::FrameType>(in_.rarely()), channel_, [&](Writer& writer) {
      writer.descriptor(number_of(Type::open) + in_.below(10)).list([&] {
        writer.encoded(bytes, in_.below(12));
      });
    });
  }

  std::list<SimPeer> peers_;
  std::array<SimPeer*, 3> current_{};
  std::map<std::pair<const SimPeer*, std::uint16_t>, Sent> sent_;
  SimPeer* peer_ = nullptr;
  std::uint16_t channel_ = 0;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  log::configure(log::Level::error, log::Format::text);
  Run({data, size}).play();
  return 0;
}
