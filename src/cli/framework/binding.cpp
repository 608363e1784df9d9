#include "cli/framework/binding.h"

#include <fmt/core.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>

namespace waybill::cli {
namespace {

Parsed<std::string> parse_text(std::string_view text) { return std::string(text); }

Parsed<bool> parse_switch(std::string_view text) {
  const auto is = [&](std::string_view word) { return boost::iequals(text, word); };
  if (is("true") || is("yes") || is("on") || is("1")) {
    return true;
  }
  if (is("false") || is("no") || is("off") || is("0")) {
    return false;
  }
  return tl::unexpected(fmt::format("'{}' is not true or false", text));
}

}  // namespace

Binding::Binding(std::string* text) : Binding(text, "TEXT", *text, parse_text) {}

Binding::Binding(std::optional<std::string>* text)
    : Binding(text, "TEXT", text->value_or(""), parse_text) {}

Binding::Binding(std::vector<std::string>* list)
    : kind(Kind::list),
      type_name("TEXT"),
      default_text(boost::join(*list, ",")),
      assign([list](const std::vector<std::string>& values) {
        *list = values;
        return Parsed<void>();
      }) {}

Binding::Binding(bool* flag) : Binding(flag, "", *flag ? "true" : "", parse_switch) {
  kind = Kind::flag;
}

Binding::Binding(std::chrono::milliseconds* duration) : Binding(cli::duration(duration, {})) {}

Binding::Binding(HostPort* address)
    : Binding(address, "HOST:PORT", address->host.empty() ? "" : to_string(*address),
              parse_host_port) {}

Binding::Binding(std::optional<HostPort>* address)
    : Binding(address, "HOST:PORT", "", parse_host_port) {}

Parsed<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, number);
  if (read.ec != std::errc() || read.ptr != end || number < least || number > most) {
    return tl::unexpected(
        fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return number;
}

Parsed<std::uint64_t> parse_bytes_within(std::string_view text, std::uint64_t least,
                                         std::uint64_t most) {
  auto size = parse_bytes(text);
  if (size && *size < least) {
    return tl::unexpected(fmt::format("'{}' is less than {}", text, format_bytes(least)));
  }
  if (size && *size > most) {
    return tl::unexpected(fmt::format("'{}' is more than {}", text, format_bytes(most)));
  }
  return size;
}

Binding duration(std::chrono::milliseconds* target, std::chrono::milliseconds least) {
  // Callers add these to clocks that count nanoseconds in 64 bits.
  static constexpr std::chrono::days most(36'525);
  const auto parse = [least](std::string_view text) -> Parsed<std::chrono::milliseconds> {
    auto value = parse_duration(text);
    if (value && (*value < least || *value > most)) {
      return tl::unexpected(fmt::format("'{}' is not from {} to {}", text, format_duration(least),
                                        format_duration(most)));
    }
    return value;
  };
  return {target, "DURATION", format_duration(*target), parse};
}

Binding choice(std::string* target, std::vector<std::string> words) {
  std::string type_name = boost::join(words, "|");
  auto parse = [words = std::move(words)](std::string_view text) -> Parsed<std::string> {
    for (const std::string& word : words) {
      if (boost::iequals(word, text)) {
        return word;
      }
    }
    return tl::unexpected(fmt::format("'{}' is not one of {}", text, boost::join(words, ", ")));
  };
  return {target, std::move(type_name), *target, std::move(parse)};
}

}  // namespace waybill::cli
