#include "cli/bench/amqp10_producer.h"

#include <fmt/core.h>

#include <algorithm>

#include "wire/amqp10/conversion.h"
#include "wire/amqp10/sections.h"

namespace waybill::bench {
namespace {

/// The names and keys of a run have only characters that need no encoding.
std::string address_of(const Destination& destination) {
  if (destination.exchange.empty()) return amqp10::queue_address(destination.routing_key);
  return fmt::format("/exchanges/{}{}{}", destination.exchange,
                     destination.routing_key.empty() ? "" : "/", destination.routing_key);
}

/// How far one sequence number is ahead of another, or else 0.
std::uint32_t lead_of(std::uint32_t end, std::uint64_t next) {
  return std::max(static_cast<std::int32_t>(end - static_cast<std::uint32_t>(next)), 0);
}

}  // namespace

Amqp10Producer::Amqp10Producer(const Options& options, const Shape& shape,
                               const std::vector<Destination>& destinations, Ledger& ledger,
                               std::uint32_t index)
    : Publisher(options, destinations, ledger, index), connection_(options.target) {
  const std::string first = address_of(destinations.front());
  const bool is_anonymous = std::ranges::any_of(
      destinations, [&](const Destination& other) { return address_of(other) != first; });
  connection_.write(amqp10::Type::attach, [&](amqp10::Writer& fields) {
    fields.string("producer").uint(0).boolean(false).ubyte(options.window == 0 ? 1 : 0).ubyte(0);
    fields.fields(number_of(amqp10::Type::source), [] {});
    fields.fields(number_of(amqp10::Type::target),
                  [&] { is_anonymous ? fields.null() : fields.string(first); });
    fields.null().null().uint(0);
  });
  while (credit_end_ == 0) on_flow(connection_.await(amqp10::Type::flow).fields());
  use(Ring(options, destinations,
           [&](Buffer& frames, const Destination& destination, std::string_view body) {
             const std::string to = is_anonymous ? address_of(destination) : "";
             return write_transfers(frames, shape, destination, to, body);
           }));
  // A broker widens its window again once half of it is used.
  if (frames_per_message_ > std::max(connection_.first_window() / 2, 1U)) {
    throw std::runtime_error("a message would not fit the broker's session window; lower --size");
  }
}

Ring::Places Amqp10Producer::write_transfers(Buffer& frames, const Shape& shape,
                                             const Destination& destination, std::string_view to,
                                             std::string_view body) {
  using amqp10::Section;
  const Options& asked = options();
  const std::string key(Ring::kKeyDigits, '#');
  Buffer message;
  amqp10::Writer writer(message);
  writer.fields(number_of(Section::header), [&] {
    writer.boolean(asked.persistent);
    if (asked.priorities > 1) writer.ubyte(destination.priority);
  });
  if (shape.message_id || !to.empty()) {
    writer.fields(number_of(Section::properties), [&] {
      shape.message_id ? writer.string(key) : writer.null();
      if (!to.empty()) writer.null().string(to);
    });
  }
  if (asked.headers > 0) {
    writer.descriptor(number_of(Section::application_properties)).map([&] {
      for (std::uint32_t index = 0; index < asked.headers; ++index) {
        writer.string(fmt::format("header-{}", index)).string("a short value");
      }
    });
  }
  writer.descriptor(number_of(Section::data)).binary(body);

  constexpr std::size_t kTransferBytesMax = 64;
  constexpr std::string_view kBlankId = "####";
  const std::size_t piece_max = connection_.frame_max() - kTransferBytesMax;
  const std::size_t body_at = message.size() - body.size();
  if (body_at + kStampSize > piece_max)
    throw std::runtime_error("the broker's frames are too small");
  const std::size_t start = frames.size();
  Ring::Places places;
  frames_per_message_ = 0;
  for (std::string_view rest = message.view(); !rest.empty(); ++frames_per_message_) {
    const std::string_view piece = rest.substr(0, piece_max);
    rest.remove_prefix(piece.size());
    const auto write_fields = [&](amqp10::Writer& fields) {
      fields.uint(0);
      frames_per_message_ > 0 ? fields.null().null()
                              : fields.value({amqp10::Code::uint32, kBlankId}).binary(kBlankId);
      fields.uint(0).boolean(asked.window == 0).boolean(!rest.empty());
    };
    Amqp10Connection::write_frame(frames, amqp10::Type::transfer, write_fields, piece);
    if (frames_per_message_ == 0) places.stamp = frames.size() - piece.size() + body_at;
  }
  // The search starts past the frame's size, which could look like anything.
  places.delivery_id = frames.view().find(kBlankId, start + 8);
  if (shape.message_id) places.key = frames.view().find(key, start + 8);
  return places;
}

std::uint64_t Amqp10Producer::allowance() const {
  return std::min(lead_of(credit_end_, published()),
                  lead_of(window_end_, published() * frames_per_message_) / frames_per_message_);
}

void Amqp10Producer::receive() {
  connection_.receive([this](const Amqp10Connection::Frame& frame) {
    if (frame.type == amqp10::Type::flow) on_flow(frame.fields());
    if (frame.type == amqp10::Type::disposition) on_disposition(frame.fields());
  });
}

void Amqp10Producer::on_flow(amqp10::Items fields) {
  const auto next_number = [&fields] { return fields.next().as_uint().value_or(0); };
  window_end_ = next_number();
  window_end_ += std::min(next_number(), Amqp10Connection::kWindow / 2);
  fields.skip(2);
  if (fields.next().is_null()) return;
  credit_end_ = next_number();
  credit_end_ += std::min(next_number(), Amqp10Connection::kWindow / 2);
}

void Amqp10Producer::on_disposition(amqp10::Items fields) {
  fields.skip();
  const std::uint32_t first = fields.next().as_uint().value_or(0);
  const std::uint32_t count = fields.next().as_uint().value_or(first) - first + 1;
  fields.skip();
  const auto outcome = type_of(fields.next());
  // Delivery ids count from 0 and wrap, and tags count from 1.
  const std::uint64_t first_tag = published() + 1 - static_cast<std::uint32_t>(published() - first);
  settle_range(first_tag, first_tag + count - 1);
  if (outcome == amqp10::Type::accepted) return;
  (outcome == amqp10::Type::released ? confirms_.returned : confirms_.nacked) += count;
}

}  // namespace waybill::bench
