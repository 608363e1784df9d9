#include "broker/amqp10/sql_tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <cctype>

#include "base/text.h"

namespace waybill::broker {
namespace {

constexpr std::array<std::string_view, 11> kSqlKeywords{
    "AND", "OR", "NOT", "LIKE", "IN", "IS", "NULL", "ESCAPE", "TRUE", "FALSE", "UTC"};
constexpr std::array<std::string_view, 9> kSqlReservedWords{
    "EXISTS", "NAN", "INF", "LOWER", "UPPER", "LEFT", "RIGHT", "SUBSTRING", "DATE"};
/// The longer ones come first.
constexpr std::array<std::string_view, 15> kSqlOperators{"<>", "!=", ">=", "<=", "=", ">", "<", "+",
                                                         "-",  "*",  "/",  "%",  "(", ")", ","};

constexpr std::string_view kSqlDigits = "0123456789";
constexpr std::string_view kSqlNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";

class SqlScanner {
 public:
  using Kind = SqlToken::Kind;

  explicit SqlScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() {
    take_all(" \t\f\n\r");
    return rest_.empty();
  }

  [[nodiscard]] Parsed<SqlToken> next() {
    const char first = rest_.front();
    if (first == '\'' || first == '"') return quoted(Kind::string, first, first);
    if (first == '[') return quoted(Kind::name, '[', ']');
    if (take("0x")) return binary();
    if (std::isdigit(static_cast<unsigned char>(first)) != 0) return number();
    if (std::isalpha(static_cast<unsigned char>(first)) != 0) return name();
    for (const std::string_view word : kSqlOperators) {
      if (take(word)) return SqlToken{Kind::word, std::string(word == "!=" ? "<>" : word)};
    }
    return tl::unexpected(fmt::format("unexpected '{}'", first_character(rest_)));
  }

 private:
  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }
  std::string_view take_all(std::string_view characters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Either delimiter stands for itself where it is doubled.
  Parsed<SqlToken> quoted(Kind kind, char open, char close) {
    SqlToken token{kind};
    for (rest_.remove_prefix(1); !rest_.empty();) {
      const char character = rest_.front();
      rest_.remove_prefix(1);
      if ((character == open || character == close) && !take({&character, 1})) {
        if (character != close || (kind == Kind::name && has_control_character(token.text))) break;
        return token;
      }
      token.text += character;
    }
    return tl::unexpected(fmt::format("what {} begins is malformed, or never ends", open));
  }

  Parsed<SqlToken> binary() {
    const std::string_view digits = take_all("0123456789ABCDEF");
    if (digits.empty() || digits.size() % 2 != 0) {
      return tl::unexpected<std::string>("0x needs pairs of upper-case hexadecimal digits");
    }
    return SqlToken{Kind::binary, boost::algorithm::unhex(std::string(digits))};
  }

  Parsed<SqlToken> number() {
    const char* start = rest_.data();
    take_all(kSqlDigits);
    const bool is_real = take(".");
    bool is_whole = !is_real || !take_all(kSqlDigits).empty();
    if (is_real && !rest_.starts_with("ES") && (take("E+") || take("E-") || take("E"))) {
      is_whole &= !take_all(kSqlDigits).empty();
    }
    std::string text(start, rest_.data());
    if (!is_whole) return tl::unexpected(fmt::format("the number {} lacks digits", text));
    return SqlToken{is_real ? Kind::real_number : Kind::whole_number, std::move(text)};
  }

  Parsed<SqlToken> name() {
    const char* start = rest_.data();
    const bool has_dash = take("application-properties.");
    if (!has_dash) take_all(kSqlNameCharacters);
    if (has_dash || take(".")) {
      take_all(kSqlNameCharacters);
      return SqlToken{Kind::field, std::string(start, rest_.data())};
    }
    const std::string word(start, rest_.data());
    if (std::ranges::count(kSqlKeywords, word) > 0) return SqlToken{Kind::word, word};
    std::string upper = word;
    for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
    if (std::ranges::count(kSqlKeywords, upper) + std::ranges::count(kSqlReservedWords, upper) >
        0) {
      return tl::unexpected(fmt::format("'{}' is a reserved word", word));
    }
    return SqlToken{Kind::name, word};
  }

  std::string_view rest_;
};

}  // namespace

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < 32 || byte == 127; });
}

Parsed<std::vector<SqlToken>> SqlToken::split(std::string_view expression) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (expression.size() > 4 * kCharactersMax || !is_utf8(expression) ||
      std::ranges::count_if(expression, starts_character) > std::ptrdiff_t{kCharactersMax}) {
    return tl::unexpected(fmt::format("it is not UTF-8 of at most {} characters", kCharactersMax));
  }
  std::vector<SqlToken> tokens;
  for (SqlScanner scanner(expression); !scanner.at_end();) {
    if (tokens.size() == kCountMax) {
      return tl::unexpected(fmt::format("it has more than {} tokens", kCountMax));
    }
    auto token = scanner.next();
    if (!token) return tl::unexpected(std::move(token.error()));
    tokens.push_back(std::move(*token));
  }
  return tokens;
}

}  // namespace waybill::broker
