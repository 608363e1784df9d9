#include <fmt/core.h>

#include "base/check.h"
#include "broker/amqp10/edits.h"
#include "broker/amqp10/sql_expression.h"
#include "broker/amqp10/transfer.h"
#include "wire/amqp10/conversion.h"
#include "wire/amqp10/performatives.h"

// AMQP 1.0's messages, both directions of conversion, and SQL filters. An input is a filter, a
// newline, and bytes that are tried as a message of each protocol.

namespace waybill::broker {
namespace {

using amqp10::Envelope;
using amqp10::Incoming;

/// Low, so that random inputs reach it.
constexpr int kNestingMax = 6;

/// Reads a value in every way, and writes it anew.
void rewrite(const amqp10::Value& value, amqp10::Writer& writer, int levels_left) {
  (void)value.descriptor();
  (void)operand_of(value);
  (void)value.has_symbol("a");
  if (levels_left == 0 || (!value.as_list() && !value.as_map() && !value.as_array())) {
    writer.value(value);
    return;
  }
  // A few bytes may claim hundreds of items at each level, which only `validate` bounds.
  const auto write_items = [&] {
    int left = 4;
    for (const amqp10::Value item : amqp10::Items(value)) {
      if (left-- == 0) break;
      rewrite(item, writer, levels_left - 1);
    }
  };
  value.as_map() ? writer.map(write_items) : writer.list(write_items);
}

void try_as_value(std::string_view bytes) {
  amqp10::Reader reader(bytes);
  const amqp10::Value value = reader.next();
  Buffer out;
  amqp10::Writer writer(out);
  rewrite(value, writer, kNestingMax);
  amqp10::Transfer quick;
  amqp10::Transfer thorough;
  check(quick.read(value) == thorough.read_any(value) && quick == thorough,
        "a transfer has one reading");
  if (!reader.ok() || !validate(value, kNestingMax)) return;
  check(validate(amqp10::Reader(out.view()).next()).has_value(), "a valid value stays valid");
  Buffer table;
  amqp10::add_field(table, "field", value);
  check(validate(amqp::Table(table.view())).has_value(), "it converts to a valid field");
}

/// Returns the sections that a consumer gets.
std::string deliver(const Message& message) {
  Buffer out;
  outgoing_of(message, false).write(out);
  amqp10::Reader reader(out.view());
  for (auto section = reader.next(); section_of(section) < amqp10::Section::data;
       section = reader.next()) {
    check(section_of(section) != amqp10::Section::none && validate(section),
          "a delivery has valid sections, and a body");
  }
  return std::string(out.view());
}

void filter(std::string_view sql, const Message& message) {
  Operands operands;
  const auto expression = SqlExpression::parse(sql, operands);
  if (!expression) return;
  operands.read(message);
  Work work = 0;
  if (!expression->holds(operands, WallTime{}, work)) return;
  const auto opposite = SqlExpression::parse(fmt::format("NOT ({})", sql), operands);
  check(!opposite || !opposite->holds(operands, WallTime{}, work), "NOT turns a filter round");
}

void edit(Message message) {
  Buffer entries;
  amqp10::Writer(entries).symbol("x-a").int32(1);
  Message::Edited edited;
  annotate(message, entries.view(), edited);
  std::string with_id;
  set_message_id(message, "id", with_id);
  std::string with_body;
  replace_body(message, {3, "new"}, with_body);
  check(has_sound_envelope(message), "an edited envelope fits its payload");
  message.flags |= Message::kOwnDeaths;
  (void)deliver(message);
}

void try_as_amqp10(std::string_view sql, std::string_view bytes) {
  // As in the broker, one serves for all, and must keep nothing of the last.
  static Incoming incoming;
  if (!incoming.read(bytes, kNestingMax)) return;
  check(incoming.raw_properties() == encode_properties(incoming.properties()), "its forms agree");
  amqp::Properties parsed;
  check(parse_properties(incoming.raw_properties(), parsed).has_value(), "it converts validly");
  const Message message{
      .properties = incoming.raw_properties(),
      .body = {static_cast<std::uint32_t>(incoming.payload().size()), incoming.payload()},
      .format = Message::Format::amqp10,
      .envelope = incoming.envelope()};
  check(has_sound_envelope(message), "another Waybill would take it");

  amqp10::Reader reader(bytes);
  std::string_view bare = bytes;
  while (section_of(reader.next()) < amqp10::Section::properties) bare = reader.rest();
  check(deliver(message).ends_with(bare), "the bare message comes back byte for byte");

  if (const auto data = Incoming::find_data(bytes);
      data && data->offset + data->size <= bytes.size()) {
    Incoming cut;
    check(cut.read(bytes.substr(0, data->offset), bytes.substr(data->offset, data->size),
                   bytes.substr(data->offset + data->size), kNestingMax) &&
              cut.raw_properties() == incoming.raw_properties() && cut.to() == incoming.to() &&
              cut.payload() == incoming.payload() && cut.envelope() == incoming.envelope(),
          "it reads the same in pieces");
  }
  filter(sql, message);
  edit(message);
}

/// As another broker could send it.
void try_as_envelope(std::string_view sql, std::string_view bytes) {
  const Message message{.properties = amqp::kNoProperties,
                        .body = {static_cast<std::uint32_t>(sql.size()), sql},
                        .format = Message::Format::amqp10,
                        .envelope = bytes};
  if (!has_sound_envelope(message)) return;
  (void)deliver(message);
  edit(message);
}

void try_as_amqp091(std::string_view sql, std::string_view bytes) {
  amqp::Properties parsed;
  if (!parse_properties(bytes, parsed, kNestingMax)) return;
  Message message{.properties = bytes, .body = {static_cast<std::uint32_t>(sql.size()), sql}};
  Incoming again;
  const std::string sections = deliver(message);
  check(again.read(sections) && (parsed.type || again.payload() == sql), "it converts validly");
  filter(sql, message);
  edit(message);
}

}  // namespace
}  // namespace waybill::broker

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace waybill::broker;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view sql = input.substr(0, input.find('\n'));
  const std::string_view bytes = input.substr(std::min(size, sql.size() + 1));
  try_as_value(bytes);
  try_as_amqp10(sql, bytes);
  try_as_envelope(sql, bytes);
  try_as_amqp091(sql, bytes);
  return 0;
}
