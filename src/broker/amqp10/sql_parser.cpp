#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "broker/amqp10/sql_expression.h"
#include "broker/amqp10/sql_tokens.h"

namespace waybill::broker {
namespace {

/// After its first error it sees no more tokens, so that every rule returns at once.
class SqlParser {
 public:
  using Kind = SqlExpression::Kind;

  SqlParser(std::span<const SqlToken> tokens, Operands& operands)
      : rest_(tokens), operands_(operands) {}

  [[nodiscard]] Parsed<SqlExpression> parse() {
    SqlExpression whole = alternatives();
    if (!rest_.empty()) lacks("an operator");
    if (!error_.empty()) return tl::unexpected(error_);
    return whole;
  }

 private:
  template <typename... Parts>
  static SqlExpression node(Kind kind, Parts... parts) {
    SqlExpression made{kind};
    (made.parts.push_back(std::move(parts)), ...);
    return made;
  }
  static SqlExpression constant(Operand value) { return {.constant = value}; }
  static SqlExpression negated_if(bool negates, SqlExpression part) {
    return negates ? node(Kind::negation, std::move(part)) : std::move(part);
  }

  SqlExpression refuse(std::string why) {
    if (error_.empty()) error_ = std::move(why);
    rest_ = {};
    return {};
  }
  SqlExpression lacks(std::string_view what) {
    return refuse(rest_.empty() ? fmt::format("expected {} at its end", what)
                                : fmt::format("expected {} before '{}'", what, rest_[0].text));
  }

  const std::string* take(SqlToken::Kind kind) {
    if (rest_.empty() || rest_[0].kind != kind) return nullptr;
    return &std::exchange(rest_, rest_.subspan(1))[0].text;
  }
  bool take(std::string_view word) {
    return !rest_.empty() && rest_[0].text == word && take(SqlToken::Kind::word) != nullptr;
  }
  void expect(std::string_view word) {
    if (!take(word)) lacks(word);
  }

  using Rule = SqlExpression (SqlParser::*)();
  /// Operators of one precedence, which group from the left.
  SqlExpression chain(Rule operand,
                      std::initializer_list<std::pair<std::string_view, Kind>> words) {
    SqlExpression left = (this->*operand)();
    while (true) {
      const auto* found =
          std::ranges::find_if(words, [this](const auto& word) { return take(word.first); });
      if (found == words.end()) return left;
      left = node(found->second, std::move(left), (this->*operand)());
    }
  }

  SqlExpression alternatives() { return chain(&SqlParser::conditions, {{"OR", Kind::either}}); }
  SqlExpression conditions() { return chain(&SqlParser::condition, {{"AND", Kind::both}}); }
  SqlExpression condition() {
    return take("NOT") ? node(Kind::negation, condition()) : comparison(sum());
  }
  SqlExpression sum() {
    return chain(&SqlParser::product, {{"+", Kind::add}, {"-", Kind::subtract}});
  }
  SqlExpression product() {
    return chain(&SqlParser::signed_term,
                 {{"*", Kind::multiply}, {"/", Kind::divide}, {"%", Kind::remainder}});
  }
  SqlExpression signed_term() {
    if (take("-")) return node(Kind::subtract, constant(__int128{0}), term());
    return take("+") ? node(Kind::add, constant(__int128{0}), term()) : term();
  }

  SqlExpression comparison(SqlExpression left) {
    if (take("=")) return node(Kind::equal, std::move(left), sum());
    if (take("<>")) return node(Kind::negation, node(Kind::equal, std::move(left), sum()));
    if (take("<")) return node(Kind::less, std::move(left), sum());
    if (take("<=")) return node(Kind::at_most, std::move(left), sum());
    if (take(">")) return node(Kind::less, sum(), std::move(left));
    if (take(">=")) return node(Kind::at_most, sum(), std::move(left));
    const bool asks_for_null = left.kind == Kind::field && take("IS");
    const bool negates = take("NOT");
    if (asks_for_null) {
      expect("NULL");
      return negated_if(negates, node(Kind::is_null, std::move(left)));
    }
    if (take("LIKE")) return negated_if(negates, like(std::move(left)));
    if (take("IN")) return negated_if(negates, among(std::move(left)));
    return negates ? lacks("LIKE or IN") : std::move(left);
  }

  SqlExpression among(SqlExpression subject) {
    SqlExpression made = node(Kind::among, std::move(subject));
    expect("(");
    do {
      made.parts.push_back(sum());
    } while (take(","));
    expect(")");
    return made;
  }

  SqlExpression like(SqlExpression subject) {
    const std::string* pattern = take(SqlToken::Kind::string);
    if (pattern == nullptr) return lacks("a pattern");
    if (has_control_character(*pattern)) return refuse("a pattern has a control character");
    std::string_view escape;
    if (take("ESCAPE")) {
      const std::string* given = take(SqlToken::Kind::string);
      if (given == nullptr || given->empty() || first_character(*given) != *given) {
        return refuse("ESCAPE needs a string of one character");
      }
      escape = *given;
    }
    SqlExpression made = node(Kind::like, std::move(subject));
    bool is_escaped = false;
    for (std::string_view rest = *pattern; !rest.empty();) {
      const std::string_view character = first_character(rest);
      rest.remove_prefix(character.size());
      if (std::exchange(is_escaped, false)) {
        made.bytes += character;
      } else if (character == escape) {
        is_escaped = true;
      } else if (character == "%" || character == "_") {
        made.bytes += character == "%" ? SqlExpression::kAnyText : SqlExpression::kAnyCharacter;
      } else {
        made.bytes += character;
      }
    }
    return is_escaped ? refuse("a pattern ends with its escape character") : std::move(made);
  }

  SqlExpression term() {
    using enum SqlToken::Kind;
    if (take("(")) {
      SqlExpression inner = alternatives();
      expect(")");
      return inner;
    }
    if (take("UTC")) {
      expect("(");
      expect(")");
      return {Kind::now};
    }
    if (take("TRUE")) return constant(true);
    if (take("FALSE")) return constant(false);
    if (const auto* text = take(whole_number)) return number(*text, true);
    if (const auto* text = take(real_number)) return number(*text, false);
    if (const auto* text = take(string)) return {.kind = Kind::bytes, .bytes = *text};
    if (const auto* text = take(binary)) return {.kind = Kind::bytes, .bytes = *text};
    if (const auto* text = take(name)) return field_in(operands_.slot_of(*text));
    if (const auto* text = take(field)) return section_field(*text);
    return lacks("a value");
  }

  SqlExpression number(std::string_view text, bool is_whole) {
    std::uint64_t whole = 0;
    double real = 0;
    if (is_whole && std::from_chars(text.begin(), text.end(), whole).ec == std::errc{}) {
      return constant(__int128{whole});
    }
    if (std::from_chars(text.begin(), text.end(), real).ec == std::errc{}) return constant(real);
    return refuse(fmt::format("the number {} is out of range", text));
  }

  static SqlExpression field_in(Operands::Slot slot) { return {.kind = Kind::field, .slot = slot}; }

  SqlExpression section_field(std::string_view text) {
    const std::string_view section = text.substr(0, text.find('.'));
    std::string name(text.substr(section.size() + 1));
    if (!name.empty() && (section == "a" || section == "application_properties" ||
                          section == "application-properties")) {
      return field_in(operands_.slot_of(name));
    }
    if ((section == "h" || section == "header") && name == "priority") {
      return field_in(Operands::kPriority);
    }
    std::ranges::replace(name, '_', '-');
    const auto property = amqp10::property_named(name);
    if (property && (section == "p" || section == "properties")) {
      return field_in(Operands::slot_of(*property));
    }
    return refuse(fmt::format("'{}' is not a field that filters can read", text));
  }

  std::span<const SqlToken> rest_;
  Operands& operands_;
  std::string error_;
};

}  // namespace

Parsed<SqlExpression> SqlExpression::parse(std::string_view text, Operands& operands) {
  return SqlToken::split(text).and_then(
      [&](const std::vector<SqlToken>& tokens) { return SqlParser(tokens, operands).parse(); });
}

}  // namespace waybill::broker
