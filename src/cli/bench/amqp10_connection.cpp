#include "cli/bench/amqp10_connection.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

namespace waybill::bench {

Amqp10Connection::Amqp10Connection(const Target& target) : socket_(target) {
  using amqp10::Writer;
  exchange_headers({"AMQP\3\1\0\0", kHeaderBytes});
  write(kSaslInit, [&](Writer& fields) {
    fields.symbol("PLAIN").binary('\0' + target.url.user + '\0' + target.url.password);
  });
  if (await(kSaslOutcome).fields.next().as_unsigned() != 0) {
    throw std::runtime_error("the broker refused the login");
  }
  exchange_headers({"AMQP\0\1\0\0", kHeaderBytes});
  write(kOpen, [&](Writer& fields) {
    fields.string("waybill bench").string("vhost:" + target.url.vhost).uint(kFrameMax);
  });
  Frame open = await(kOpen);
  open.fields.skip(2);
  frame_max_ = std::clamp(open.fields.next().as_uint().value_or(kFrameMax), 512U, kFrameMax);
  write(kBegin, [](Writer& fields) { fields.null().uint(0).uint(kWindow).uint(kWindow); });
  Frame begin = await(kBegin);
  begin.fields.skip();
  first_transfer_id_ = begin.fields.next().as_uint().value_or(0);
  first_window_ = begin.fields.next().as_uint().value_or(0);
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

Amqp10Connection::Frame Amqp10Connection::await(Performative performative) {
  Frame frame;
  while (frame.performative != performative) {
    if (!take_frame(frame)) read_more();
  }
  return frame;
}

void Amqp10Connection::close() {
  write(kClose, [](amqp10::Writer& /*fields*/) {});
  await(kClose);
}

void Amqp10Connection::reject_error(Frame frame) {
  if (frame.performative == kDetach) frame.fields.skip(2);
  if (auto error = frame.fields.next().as_list()) {
    const std::string_view condition = error->next().raw;
    throw std::runtime_error(
        fmt::format("the broker refused: {} {}", condition, error->next().raw));
  }
}

void Amqp10Connection::throw_bad_answer() {
  throw std::runtime_error("the answer is not AMQP 1.0; check the broker's URL");
}

}  // namespace waybill::bench
