#include "access/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

namespace waybill::access {
namespace {

constexpr const char* kTooLarge = "it is too large, or repeats too large a group";
/// PCRE2 is asked about every byte for each class, which takes some tens of microseconds.
constexpr std::size_t kClassesMax = 64;
constexpr std::size_t kUnlimited = SIZE_MAX;

class Unbounded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse_item(std::string_view item) {
  throw Unbounded(fmt::format("'{}' is not supported", item.substr(0, 40)));
}

/// Writes what is between `\Q` and `\E` as escapes, since its items would not look quoted.
std::string without_quoting(std::string_view text) {
  std::string plain;
  bool quoted = false;
  while (!text.empty()) {
    std::size_t taken = text.front() == '\\' ? 2 : 1;
    if (text.starts_with(quoted ? "\\E" : "\\Q")) {
      quoted = !quoted;
    } else if (quoted) {
      plain += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      taken = 1;
    } else {
      plain += text.substr(0, taken);
    }
    text.remove_prefix(std::min(taken, text.size()));
  }
  return plain;
}

/// How much of an item is a character, an escape or a class, and not its quantifier.
std::size_t atom_length(std::string_view item) {
  if (item.starts_with('[')) {
    return item.rfind(']') + 1;
  }
  if (item.starts_with("\\x{") || item.starts_with("\\p{") || item.starts_with("\\P{")) {
    return item.find('}') + 1;
  }
  if (item.starts_with("\\x")) {
    return std::min({item.find_first_not_of("0123456789abcdefABCDEF", 2), item.size(), 4UL});
  }
  return item.starts_with('\\') ? 2 : 1;
}

struct Repeat {
  std::size_t least = 1;
  std::size_t most = 1;
};

/// The quantifier that is the rest of `item` from `start`. Whether it is lazy changes where a match
/// ends, but not whether there is one.
Repeat repeat_of(std::string_view item, std::size_t start) {
  std::string_view text = item.substr(start);
  if (text.size() > 1 && text.ends_with('?')) {
    text.remove_suffix(1);
  }
  if (text.empty()) {
    return {};
  }
  if (text == "?" || text == "*" || text == "+") {
    return {text == "+" ? 1U : 0U, text == "?" ? 1 : kUnlimited};
  }
  Repeat repeat;
  const char* last = &text.back();
  auto [next, error] = std::from_chars(text.data() + 1, last + 1, repeat.least);
  repeat.most = repeat.least;
  if (error == std::errc() && next < last && *next == ',') {
    repeat.most = kUnlimited;
    next = std::from_chars(next + 1, last, repeat.most).ptr;
  }
  if (!text.starts_with('{') || error != std::errc() || next != last || *last != '}') {
    refuse_item(item);
  }
  // No name can tell higher counts apart.
  repeat.least = std::min(repeat.least, Expression::kNameBytesMax + 1);
  repeat.most = repeat.most >= Expression::kNameBytesMax ? kUnlimited : repeat.most;
  return repeat;
}

struct Options {
  bool caseless = false;
  bool dot_all = false;

  /// Takes the letters of an item such as `(?i)` or `(?s-i:`.
  void apply(std::string_view item) {
    bool on = true;
    for (const char letter : item.substr(2, item.size() - 3)) {
      if (letter == '-') {
        on = false;
      } else if (letter == 'i' || letter == 's') {
        (letter == 'i' ? caseless : dot_all) = on;
      } else {
        refuse_item(item);
      }
    }
  }
};

class Parser {
 public:
  Parser(std::span<const std::string_view> items, std::size_t nodes_max)
      : items_(items), nodes_left_(nodes_max) {}

  Expression parse() {
    expression_.root = alternatives({});
    if (!items_.empty()) {
      refuse_item(items_.front());
    }
    return std::move(expression_);
  }

 private:
  using Kind = Expression::Kind;
  using Node = Expression::Node;

  std::string_view take() {
    if (items_.empty() || items_.front().empty()) {
      throw Unbounded("its groups cannot be told apart");
    }
    return std::exchange(items_, items_.subspan(1)).front();
  }

  /// Up to the end of the group or pattern.
  Node alternatives(Options options) {
    Node choice{.kind = Kind::choice, .children = {Node()}};
    while (!items_.empty() && !items_.front().starts_with(')')) {
      const std::string_view item = take();
      if (item == "|") {
        choice.children.emplace_back();
      } else if (item.starts_with("(?") && item.ends_with(')')) {
        options.apply(item);
      } else {
        choice.children.back().children.push_back(item.starts_with('(') ? group(item, options)
                                                                        : atom(item, options));
      }
    }
    return choice.children.size() == 1 ? std::move(choice.children.front()) : std::move(choice);
  }

  Node group(std::string_view opening, Options options) {
    const bool ahead = opening == "(?=" || opening == "(?!";
    const bool behind = opening == "(?<=" || opening == "(?<!";
    const bool named =
        (opening.starts_with("(?<") || opening.starts_with("(?P<")) && opening.ends_with('>');
    if (opening.starts_with("(?") && opening.ends_with(':')) {
      options.apply(opening);
    } else if (opening != "(" && !ahead && !behind && !named) {
      refuse_item(opening);
    }
    Node node = alternatives(options);
    if (ahead || behind) {
      expression_.look_arounds.push_back({ahead, std::move(node)});
      node = {Kind::look_around, opening.ends_with('!'), expression_.look_arounds.size() - 1};
    }
    return repeated(std::move(node), repeat_of(take(), 1));
  }

  Node atom(std::string_view item, Options options) {
    if (item == "^" || item == "\\A") {
      return {Kind::start};
    }
    if (item == "$" || item == "\\Z" || item == "\\z") {
      return {item == "\\z" ? Kind::end : Kind::end_of_line};
    }
    if (item == "\\b" || item == "\\B") {
      return {Kind::word_boundary, item == "\\B", byte_set("\\w", {})};
    }
    const std::size_t length = atom_length(item);
    const Node byte{.kind = Kind::byte, .index = byte_set(item.substr(0, length), options)};
    return repeated(byte, repeat_of(item, length));
  }

  /// Writes a count out: `x{2,4}` is `xxx?x?`, and `x{2,}` is `xx+`.
  Node repeated(Node node, Repeat repeat) {
    if (repeat.least == 1 && repeat.most == 1) {
      return node;
    }
    const bool endless = repeat.most == kUnlimited;
    const bool run = endless && node.kind == Kind::byte;
    const std::size_t copies = !endless ? repeat.most : std::max(repeat.least, run ? 0UL : 1UL);
    spend_nodes(node, copies);
    Node sequence{.children = std::vector(copies, node)};
    if (run) {
      sequence.children.push_back({.kind = Kind::run, .index = node.index});
    } else if (endless) {
      wrap(sequence.children.back(), Kind::loop);
    }
    for (std::size_t copy = repeat.least; copy < copies; ++copy) {
      wrap(sequence.children[copy], Kind::optional);
    }
    return sequence.children.size() == 1 ? std::move(sequence.children.front())
                                         : std::move(sequence);
  }

  static void wrap(Node& node, Kind kind) {
    Node outer{kind};
    outer.children.push_back(std::move(node));
    node = std::move(outer);
  }

  /// Counts copies before they are made, since counts within counts multiply.
  void spend_nodes(const Node& node, std::size_t copies) {
    if (copies > nodes_left_) {
      throw Unbounded(kTooLarge);
    }
    nodes_left_ -= copies;
    for (const Node& child : node.children) {
      spend_nodes(child, copies);
    }
  }

  std::size_t byte_set(std::string_view atom, Options options) {
    const ByteSet bytes = bytes_of(atom, options);
    std::vector<ByteSet>& sets = expression_.byte_sets;
    const auto index = static_cast<std::size_t>(std::ranges::find(sets, bytes) - sets.begin());
    if (index == sets.size()) {
      sets.push_back(bytes);
    }
    return index;
  }

  ByteSet bytes_of(std::string_view atom, Options options) {
    auto literal = static_cast<unsigned char>(atom.back());
    if (atom == ".") {
      return ByteSet().set().set('\n', options.dot_all);
    }
    if (atom.size() == 4 && atom.starts_with("\\x")) {
      std::from_chars(&atom[2], atom.data() + atom.size(), literal, 16);
    } else if (atom.starts_with('[') || (atom.size() > 1 && std::isalnum(atom[1]) != 0)) {
      return bytes_of_class(atom, options);
    }
    ByteSet bytes = ByteSet().set(literal);
    const bool letter = literal < 0x80 && std::isalpha(literal) != 0;
    return options.caseless && letter ? bytes.set(literal ^ ('a' ^ 'A')) : bytes;
  }

  ByteSet bytes_of_class(std::string_view atom, Options options) {
    constexpr std::string_view kOneByteEscapes = "dDwWsShHvVNpPxtnrfea";
    const bool word_edge = atom == "[[:<:]]" || atom == "[[:>:]]";
    if (word_edge || (atom.starts_with('\\') && kOneByteEscapes.find(atom[1]) == atom.npos)) {
      refuse_item(atom);
    }
    const std::string text = fmt::format("{}{}", options.caseless ? "(?i)" : "", atom);
    if (!classes_.contains(text)) {
      if (classes_.size() == kClassesMax) {
        throw Unbounded(kTooLarge);
      }
      const Parsed<Pcre> compiled = Pcre::compile(text);
      if (!compiled) {
        refuse_item(atom);
      }
      classes_[text] = compiled->matching_bytes();
    }
    return classes_[text];
  }

  std::span<const std::string_view> items_;
  std::size_t nodes_left_;
  std::map<std::string, ByteSet> classes_;
  Expression expression_;
};

}  // namespace

Parsed<Expression> parse_expression(std::string_view text, std::size_t steps_max) try {
  const std::string plain = without_quoting(text);
  const Parsed<Pcre> compiled = Pcre::compile(plain);
  const auto items = compiled ? compiled->items(plain) : std::nullopt;
  if (!items) {
    throw Unbounded(plain.size() > steps_max ? kTooLarge : "it has an item that is not supported");
  }
  Expression expression = Parser(*items, steps_max).parse();
  if (worst_steps(expression) > steps_max) {
    throw Unbounded(kTooLarge);
  }
  return expression;
} catch (const Unbounded& refusal) {
  return tl::unexpected(refusal.what());
}

}  // namespace waybill::access
