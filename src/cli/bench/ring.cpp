#include "cli/bench/ring.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/bench/connection.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::bench {
namespace {

constexpr std::size_t kExpirationDigits = 12;

template <unsigned base>
void write_digits(char* to, std::size_t count, std::uint64_t number) {
  for (; count > 0; number /= base) {
    to[--count] = "0123456789abcdef"[number % base];
  }
}

std::string blank_properties(const Options& options, const Shape& shape,
                             const Destination& destination) {
  const std::string expiration(kExpirationDigits, '0');
  const std::string key(Ring::kKeyDigits, '0');
  amqp::TableBuilder headers;
  for (std::uint32_t index = 0; index < options.headers; ++index) {
    headers.add(fmt::format("header-{}", index), "a short value");
  }
  if (!shape.time_header.empty()) {
    headers.add(shape.time_header, std::int64_t{0});
  }
  if (!shape.key_header.empty()) {
    headers.add(shape.key_header, std::string_view(key));
  }
  if (shape.cancel) {
    headers.add(amqp::header::kScheduleCancel, true);
  }
  amqp::Properties properties;
  if (!headers.empty()) {
    properties.headers = headers.view();
  }
  if (options.persistent) {
    properties.delivery_mode = amqp::kDeliveryModePersistent;
  }
  if (options.priorities > 1) {
    properties.priority = destination.priority;
  }
  if (shape.message_id) {
    properties.message_id = key;
  }
  if (shape.expiration) {
    properties.expiration = expiration;
  }
  return amqp::encode_properties(properties);
}

/// For the content whose header frame is at `start`.
Ring::Places locate(std::string_view frames, std::size_t start, const Shape& shape) {
  const auto place = [frames](std::string_view field) -> std::size_t {
    return field.data() - frames.data();
  };
  const amqp::Split header = amqp::split_frame(frames.substr(start), frames.size());
  const amqp::Properties properties =
      amqp::view_properties(header.frame.payload.substr(amqp::kContentHeaderPrefixSize));
  const auto find = [&](std::string_view name) {
    return name.empty() ? 0 : place(properties.headers->find(name)->raw);
  };
  return {.stamp = start + header.size + amqp::kFrameHeaderSize,
          .expiration = shape.expiration ? place(*properties.expiration) : 0,
          .time = find(shape.time_header),
          .key = shape.message_id ? place(*properties.message_id) : find(shape.key_header)};
}

}  // namespace

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t index = 0; index < size; ++index) {
    bytes[index] = static_cast<char>(scatter(index));
  }
  return bytes;
}

void Ring::Slot::set_milliseconds(std::uint64_t milliseconds) const {
  if (time != nullptr) {
    amqp::store(time, milliseconds);
  } else {
    write_digits<10>(expiration, kExpirationDigits, milliseconds);
  }
}

void Ring::Slot::set_key(std::uint64_t number) const {
  write_digits<16>(key, kKeyDigits / 2, scatter(number));
  write_digits<16>(key + kKeyDigits / 2, kKeyDigits / 2, scatter(~number));
}

void Ring::Slot::set_delivery_id(std::uint32_t id) const {
  amqp::store(delivery_id, id);
  // After the tag's code and size.
  amqp::store(delivery_id + sizeof id + 2, id);
}

Ring::Ring(const Options& options, const std::vector<Destination>& destinations,
           const Encode& encode) {
  const std::size_t bytes_wanted =
      std::clamp<std::size_t>((4U << 20U) / options.producers, 16U << 10U, 256U << 10U);
  const std::string body = noise(options.size);
  std::vector<std::pair<Places, std::size_t>> written;
  while (frames_.size() < bytes_wanted) {
    for (const Destination& destination : destinations) {
      const Places places = encode(frames_, destination, body);
      written.emplace_back(places, frames_.size());
    }
  }
  const auto at = [this](std::size_t place) {
    return place == 0 ? nullptr : frames_.data() + place;
  };
  for (const auto& [places, end] : written) {
    slots_.push_back({destinations[slots_.size() % destinations.size()].stream,
                      slots_.empty() ? frames_.data() : slots_.back().end, at(end),
                      at(places.stamp), at(places.expiration), at(places.time), at(places.key),
                      at(places.delivery_id)});
  }
}

Ring::Ring(const Options& options, const Shape& shape, const std::vector<Destination>& destinations,
           std::uint32_t frame_max)
    : Ring(options, destinations,
           [&](Buffer& frames, const Destination& destination, std::string_view body) {
             amqp::write_method(
                 frames, kOnlyChannel,
                 amqp::BasicPublish{destination.exchange, destination.routing_key, shape.cancel});
             const std::size_t start = frames.size();
             amqp::write_content(frames, kOnlyChannel,
                                 blank_properties(options, shape, destination), body, frame_max);
             return locate(frames.view(), start, shape);
           }) {}

}  // namespace waybill::bench
