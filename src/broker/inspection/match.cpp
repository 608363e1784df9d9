#include "broker/inspection/match.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace waybill::broker {
namespace {

/// A loop of this fixed length compiles to a few vector instructions.
constexpr std::size_t kLowerCaseBlockBytes = 16;

constexpr char ascii_lower_case(char letter) {
  return static_cast<char>(letter + (static_cast<unsigned char>(letter - 'A') < 26 ? 32 : 0));
}

}  // namespace

Match::Match(std::string_view text, store::Store& store)
    : store_(store),
      text_(text),
      may_be_in_number_(text.find_first_not_of("0123456789+-.eE") == std::string_view::npos) {
  std::ranges::transform(text_, text_.begin(), ascii_lower_case);
}

bool Match::is_in(const Message& message) {
  if (!has_long_body(message) && is_in_text(message.body.bytes)) return true;
  const amqp::Properties properties = message.parsed();
  return is_in_text(message.routing_key) || is_in_text(properties.message_id.value_or("")) ||
         (properties.headers && is_in_value({amqp::FieldType::table, properties.headers->raw()}));
}

bool Match::is_in_value(const amqp::Value& value) {
  store_.meter().add(cost::kRow);
  if (const auto text = value.as_string()) return is_in_text(*text);
  if (const auto table = value.as_table()) {
    for (const amqp::Field field : *table) {
      if (is_in_value(field.value)) return true;
    }
  } else if (const auto array = value.as_array()) {
    for (const amqp::Value item : *array) {
      if (is_in_value(item)) return true;
    }
  }
  if (const auto flag = value.as_bool()) return is_in_text(*flag ? "true" : "false");
  if (!may_be_in_number_) return false;
  if (const auto whole = value.as_integer()) return is_in_text(fmt::to_string(*whole));
  if (const auto seconds = value.as_timestamp()) return is_in_text(fmt::to_string(*seconds));
  const auto number = value.as_double();
  return number && is_in_text(fmt::to_string(*number));
}

bool Match::is_in_text(std::string_view text) {
  if (text.size() < text_.size()) return false;
  return is_in_scratch(text.copy(scratch_for(text.size()), text.size()));
}

char* Match::scratch_for(std::size_t bytes) {
  if (scratch_.size() < bytes + kLowerCaseBlockBytes) scratch_.resize(bytes + kLowerCaseBlockBytes);
  return scratch_.data();
}

bool Match::is_in_scratch(std::size_t bytes) {
  store_.meter().add(cost::kRow + bytes);
  char* const start = scratch_.data();
  for (char* block = start; block < start + bytes; block += kLowerCaseBlockBytes) {
    for (std::size_t at = 0; at < kLowerCaseBlockBytes; ++at) {
      block[at] = ascii_lower_case(block[at]);
    }
  }
  return memmem(start, bytes, text_.data(), text_.size()) != nullptr;
}

Progress Match::search_body(const Row& row, BodySearch& search) {
  while (!search.found && search.searched < row.body_bytes) {
    // The pieces overlap, since the text may lie across two.
    const std::size_t from = search.searched - std::min<std::size_t>(search.searched, text_.size());
    const std::size_t bytes = std::min(kPieceBytes, row.body_bytes - from);
    const auto state = store_.contents().read_part(row, from, {scratch_for(bytes), bytes});
    store_.meter().add(cost::kSystemCall);
    if (state == store::Content::State::deferred) return Progress::waiting;
    if (state == store::Content::State::damaged) break;
    search = {static_cast<std::uint32_t>(from + bytes), is_in_scratch(bytes)};
    if (store_.meter().slice_is_used()) return Progress::more;
  }
  return Progress::done;
}

}  // namespace waybill::broker
