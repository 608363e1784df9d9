#include "cli/bench/amqp10_connection.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

namespace waybill::bench {

Amqp10Connection::Amqp10Connection(const Target& target) : socket_(target) {
  using amqp10::Writer;
  exchange_headers(amqp10::kSaslHeader);
  write(amqp10::Type::sasl_init, [&](Writer& fields) {
    fields.symbol("PLAIN").binary('\0' + target.url.user + '\0' + target.url.password);
  });
  if (await(amqp10::Type::sasl_outcome).fields().next().as_unsigned() != 0) {
    throw std::runtime_error("the broker refused the login");
  }
  exchange_headers(amqp10::kAmqpHeader);
  write(amqp10::Type::open, [&](Writer& fields) {
    fields.string("waybill bench").string("vhost:" + target.url.vhost).uint(kFrameMax);
  });
  amqp10::Open open;
  if (!open.read(await(amqp10::Type::open).performative)) throw_bad_answer();
  frame_max_ = std::clamp(open.frame_max, amqp10::kFrameMaxMin, kFrameMax);
  write(amqp10::Type::begin,
        [](Writer& fields) { fields.null().uint(0).uint(kWindow).uint(kWindow); });
  amqp10::Begin begin;
  if (!begin.read(await(amqp10::Type::begin).performative)) throw_bad_answer();
  first_transfer_id_ = begin.next_outgoing_id;
  first_window_ = begin.incoming_window;
}

bool Amqp10Connection::flush() {
  if (!output_.empty()) output_.consume(socket_.send(output_.view()));
  return output_.empty();
}

void Amqp10Connection::read_more() {
  while (!flush()) socket_.wait(POLLOUT);
  const std::size_t before = input_.size();
  while (true) {
    const bool open = socket_.receive(input_, kReadSize);
    if (input_.size() > before) return;
    if (!open) throw std::runtime_error("the broker hung up");
    socket_.wait(POLLIN);
  }
}

void Amqp10Connection::exchange_headers(std::string_view header) {
  output_.append(header);
  while (input_.size() < header.size()) read_more();
  if (!input_.view().starts_with(header)) throw_bad_answer();
  input_.consume(header.size());
}

Amqp10Connection::Frame Amqp10Connection::await(amqp10::Type type) {
  Frame frame;
  while (frame.type != type) {
    if (!take_frame(frame)) read_more();
  }
  return frame;
}

void Amqp10Connection::close() {
  write(amqp10::Type::close, [](amqp10::Writer& /*fields*/) {});
  await(amqp10::Type::close);
}

void Amqp10Connection::reject_error(const Frame& frame) {
  amqp10::Items fields = frame.fields();
  if (frame.type == amqp10::Type::detach) fields.skip(2);
  if (auto error = fields.next().as_list()) {
    const std::string_view condition = error->next().raw;
    throw std::runtime_error(
        fmt::format("the broker refused: {} {}", condition, error->next().raw));
  }
}

void Amqp10Connection::throw_bad_answer() {
  throw std::runtime_error("the answer is not AMQP 1.0; check the broker's URL");
}

}  // namespace waybill::bench
