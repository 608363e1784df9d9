#include "wire/amqp10/performatives.h"

#include <algorithm>
#include <array>
#include <utility>

namespace waybill::amqp10 {
namespace {

using ListName = std::pair<Type, std::string_view>;

constexpr auto kListNames = std::to_array<ListName>({
    {Type::open, "open"},           {Type::begin, "begin"},
    {Type::attach, "attach"},       {Type::flow, "flow"},
    {Type::transfer, "transfer"},   {Type::disposition, "disposition"},
    {Type::detach, "detach"},       {Type::end, "end"},
    {Type::close, "close"},         {Type::error, "error"},
    {Type::received, "received"},   {Type::accepted, "accepted"},
    {Type::rejected, "rejected"},   {Type::released, "released"},
    {Type::modified, "modified"},   {Type::source, "source"},
    {Type::target, "target"},       {Type::coordinator, "coordinator"},
    {Type::sasl_init, "sasl-init"}, {Type::sasl_response, "sasl-response"},
});

}  // namespace

std::string_view name_of(Type type) {
  const auto* found = std::ranges::find(kListNames, type, &ListName::first);
  return found != kListNames.end() ? found->second : "unknown";
}

Type type_described_by(const Value& descriptor) {
  if (const auto number = descriptor.as_unsigned()) {
    return *number <= UINT8_MAX ? static_cast<Type>(*number) : Type::unknown;
  }
  constexpr std::string_view kBefore = "amqp:";
  constexpr std::string_view kAfter = ":list";
  std::string_view name = descriptor.as_symbol().value_or("");
  if (!name.starts_with(kBefore)) return Type::unknown;
  name.remove_prefix(kBefore.size());
  if (!name.ends_with(kAfter)) return Type::unknown;
  name.remove_suffix(kAfter.size());
  const auto* found = std::ranges::find(kListNames, name, &ListName::second);
  return found != kListNames.end() ? found->first : Type::unknown;
}

bool Condition::read(const Value& value) {
  return value.is_null() || Fields(value).required(name).optional(description).ok();
}

void Condition::write(Writer& writer) const {
  if (name.empty()) {
    writer.null();
  } else {
    writer.fields(number_of(Type::error), [&] { writer.symbol(name).string(description); });
  }
}

bool SaslInit::read(const Value& value) {
  return Fields(value).required(mechanism).optional(response).ok();
}

bool Open::read(const Value& value) {
  Fields fields(value);
  // Some clients leave the container's id out.
  fields.optional(container_id).optional(hostname).optional(frame_max).optional(channel_max);
  return fields.optional(idle_timeout_ms).skip(4).optional(properties).ok();
}

bool Begin::read(const Value& value) {
  Fields fields(value);
  fields.optional(remote_channel).required(next_outgoing_id).required(incoming_window);
  return fields.required(outgoing_window).optional(handle_max).ok();
}

void Begin::write(Writer& writer) const {
  writer.fields(number_of(Type::begin), [&] {
    remote_channel ? writer.ushort(static_cast<std::uint16_t>(*remote_channel)) : writer.null();
    writer.uint(next_outgoing_id).uint(incoming_window).uint(outgoing_window).uint(handle_max);
  });
}

bool Terminus::read(const Value& value) {
  Fields fields(value);
  fields.optional(address).skip(3).optional(dynamic).skip();
  if (type_of(value) == Type::source) fields.skip().optional(filter).skip(2);
  return fields.optional(capabilities).ok();
}

void Terminus::write(Writer& writer, Type type) const {
  writer.fields(number_of(type), [&] {
    writer.maybe(&Writer::string, address).null();
    dynamic ? writer.symbol("link-detach") : writer.null();
    writer.null().boolean(dynamic).null();
    if (type == Type::source) {
      constexpr std::array<std::string_view, 4> kOutcomes = {
          "amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"};
      writer.null().value(filter).fields(number_of(Type::released), [] {}).symbols(kOutcomes);
    }
    writer.value(capabilities);
  });
}

bool Attach::read(const Value& value) {
  Fields fields(value);
  fields.required(name).required(handle).required(role).optional(sender_settles);
  fields.optional(receiver_settles).optional(source).optional(target).skip(2);
  fields.optional(initial_delivery_count).optional(message_bytes_max).skip(2).optional(properties);
  return fields.ok() && sender_settles <= kMixed && receiver_settles <= 1;
}

void Attach::write(Writer& writer) const {
  writer.fields(number_of(Type::attach), [&] {
    writer.string(name).uint(handle).boolean(role);
    writer.ubyte(static_cast<std::uint8_t>(sender_settles))
        .ubyte(static_cast<std::uint8_t>(receiver_settles));
    writer.value(source).value(target).null().null().maybe(&Writer::uint, initial_delivery_count);
    message_bytes_max > 0 ? writer.ulong(message_bytes_max) : writer.null();
    writer.null().null().value(properties);
  });
}

bool Flow::read(const Value& value) {
  Fields fields(value);
  fields.optional(next_incoming_id).required(incoming_window).required(next_outgoing_id);
  fields.required(outgoing_window).optional(handle).optional(delivery_count).optional(credit);
  return fields.optional(available).optional(drain).optional(echo).ok();
}

void Flow::write(Writer& writer) const {
  writer.fields(number_of(Type::flow), [&] {
    writer.maybe(&Writer::uint, next_incoming_id).uint(incoming_window);
    writer.uint(next_outgoing_id).uint(outgoing_window);
    for (const auto& field : {handle, delivery_count, credit, available}) {
      writer.maybe(&Writer::uint, field);
    }
    if (handle || echo) writer.boolean(drain).boolean(echo);
  });
}

[[gnu::flatten]] bool Transfer::read_any(const Value& value) {
  Fields fields(value);
  fields.required(handle).optional(delivery_id).skip().optional(format).optional(settled);
  return fields.optional(more).skip(2).optional(resume).optional(aborted).ok();
}

bool Outcome::read(const Value& value) {
  if (value.is_null()) return true;
  type = type_of(value);
  if (type == Type::rejected) {
    Value reason;
    return Fields(value).optional(reason).ok() && error.read(reason);
  }
  if (type == Type::modified) {
    return Fields(value).optional(failed).optional(undeliverable).optional(annotations).ok();
  }
  return type >= Type::received && type <= Type::released;
}

void Outcome::write(Writer& writer) const {
  if (type == Type::unknown) {
    writer.null();
  } else {
    writer.fields(number_of(type), [&] { error.write(writer); });
  }
}

bool Disposition::read(const Value& value) {
  Fields fields(value);
  fields.required(role).required(first);
  last = first;
  Value state;
  return fields.optional(last).optional(settled).optional(state).ok() && outcome.read(state);
}

void Disposition::write(Writer& writer) const {
  writer.fields(number_of(Type::disposition), [&] {
    writer.boolean(role).uint(first);
    last != first ? writer.uint(last) : writer.null();
    outcome.write(writer.boolean(settled));
  });
}

bool Detach::read(const Value& value) {
  Value reason;
  return Fields(value).required(handle).optional(closed).optional(reason).ok() &&
         error.read(reason);
}

void Detach::write(Writer& writer) const {
  writer.fields(number_of(Type::detach), [&] { error.write(writer.uint(handle).boolean(closed)); });
}

void Ending::write(Writer& writer) const {
  writer.fields(number_of(type), [&] { error.write(writer); });
}

}  // namespace waybill::amqp10
