#include "access/expression.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <unordered_map>

#include "access/positions.h"

namespace waybill::access {
namespace {

using Kind = Expression::Kind;
using Node = Expression::Node;

static_assert(Positions::kCount == Expression::kNameBytesMax + 1);

// What some parts of a search cost, in steps.
constexpr std::size_t kRunSteps = 4;
constexpr std::size_t kLoopSteps = 4;
constexpr std::size_t kAssertionSteps = 2;
constexpr std::size_t kByteSetSteps = 48;

enum class Direction : std::uint8_t { forward, backward };

/// One search of one name. Position N is just before byte N, and also stands for that byte.
class Search {
 public:
  Search(const Expression& expression, std::string_view name)
      : expression_(expression),
        name_(name),
        everywhere_(Positions::where(name, [](char) { return true; }) |
                    Positions::only(name.size())),
        located_(expression.byte_sets.size()) {}

  bool finds() {
    // A look-ahead holds wherever a match of its body starts, so that body is matched backward.
    for (const Expression::LookAround& look : expression_.look_arounds) {
      direction_ = look.ahead ? Direction::backward : Direction::forward;
      holding_.push_back(advance(look.body, everywhere_));
    }
    direction_ = Direction::forward;
    return advance(expression_.root, everywhere_).any();
  }

 private:
  /// Where a match of `node` can end, if it starts at one of `from`.
  Positions advance(const Node& node, const Positions& from) {
    switch (node.kind) {
      case Kind::sequence:
        return direction_ == Direction::forward
                   ? through_all(node.children, from)
                   : through_all(std::views::reverse(node.children), from);
      case Kind::choice:
        return through_any(node.children, from);
      case Kind::optional:
        return from | advance(node.children.front(), from);
      case Kind::loop:
        return through_loop(node, from);
      case Kind::byte:
        return over<1>(locate(node.index), from);
      case Kind::run:
        return over_runs<1>(locate(node.index), from);
      default:
        return from & (node.negated ? ~where_true(node) : where_true(node));
    }
  }

  Positions through_all(const auto& nodes, Positions at) {
    for (auto node = nodes.begin(); node != nodes.end() && at.any(); ++node) {
      at = advance(*node, at);
    }
    return at;
  }

  Positions through_any(const std::vector<Node>& nodes, const Positions& from) {
    Positions reached;
    for (const Node& node : nodes) {
      reached |= advance(node, from);
    }
    return reached;
  }

  /// No position enters a loop twice, since all that follows from it has been found the first time.
  /// So a loop goes round once for each position at most, however deeply it is nested.
  Positions through_loop(const Node& loop, Positions at) {
    Positions& entered = entered_[&loop];
    Positions reached;
    while ((at &= ~entered).any()) {
      entered |= at;
      at = advance(loop.children.front(), at);
      reached |= at;
    }
    return reached;
  }

  /// Moves over `Length` bytes, where such a stretch begins at one of `stretches`.
  template <std::size_t Length>
  [[nodiscard]] Positions over(const Positions& stretches, const Positions& from) const {
    return direction_ == Direction::forward ? (from & stretches).up<Length>()
                                            : from.down<Length>() & stretches;
  }

  /// Any length is a sum of powers of two, so eight moves cover them all.
  template <std::size_t Length>
  [[nodiscard]] Positions over_runs(const Positions& stretches, const Positions& from) const {
    const Positions reached = from | over<Length>(stretches, from);
    if constexpr (2 * Length < Positions::kCount) {
      return over_runs<2 * Length>(stretches & stretches.down<Length>(), reached);
    }
    return reached;
  }

  Positions where_true(const Node& assertion) {
    switch (assertion.kind) {
      case Kind::start:
        return Positions::only(0);
      case Kind::end:
        return Positions::only(name_.size());
      case Kind::end_of_line:
        return Positions::only(name_.size()) |
               Positions::only(name_.size() - (name_.ends_with('\n') ? 1 : 0));
      case Kind::word_boundary:
        return locate(assertion.index) ^ locate(assertion.index).up<1>();
      default:
        return holding_[assertion.index];
    }
  }

  /// The bytes of the name that are in a set.
  const Positions& locate(std::size_t set) {
    std::optional<Positions>& found = located_[set];
    if (!found) {
      const ByteSet& bytes = expression_.byte_sets[set];
      found = Positions::where(name_, [&](unsigned char byte) { return bytes[byte]; });
    }
    return *found;
  }

  const Expression& expression_;
  std::string_view name_;
  Positions everywhere_;
  Direction direction_ = Direction::forward;
  std::vector<std::optional<Positions>> located_;
  std::vector<Positions> holding_;  ///< For each look-around, where its body matches.
  std::unordered_map<const Node*, Positions> entered_;
};

std::size_t shortest_match(const Node& node) {
  if (node.kind == Kind::byte) {
    return 1;
  }
  if (node.kind == Kind::optional || node.children.empty()) {
    return 0;
  }
  std::size_t sum = 0;
  std::size_t least = SIZE_MAX;
  for (const Node& child : node.children) {
    const std::size_t length = shortest_match(child);
    sum += length;
    least = std::min(least, length);
  }
  return node.kind == Kind::choice ? least : sum;
}

std::size_t own_steps(Kind kind) {
  switch (kind) {
    case Kind::run:
      return kRunSteps;
    case Kind::loop:
      return kLoopSteps;
    case Kind::start:
    case Kind::end:
    case Kind::end_of_line:
    case Kind::word_boundary:
    case Kind::look_around:
      return kAssertionSteps;
    default:
      return 1;
  }
}

std::size_t steps_for(const Node& node, std::size_t visits) {
  std::size_t steps = visits * own_steps(node.kind);
  if (node.kind == Kind::loop) {
    const std::size_t rounds =
        Positions::kCount / std::max<std::size_t>(shortest_match(node), 1) + 1;
    visits = std::min(visits * rounds, Positions::kCount);
    steps += visits;
  }
  for (const Node& child : node.children) {
    steps += steps_for(child, visits);
  }
  return steps;
}

}  // namespace

std::size_t worst_steps(const Expression& expression) {
  std::size_t steps = steps_for(expression.root, 1) + expression.byte_sets.size() * kByteSetSteps;
  for (const Expression::LookAround& look : expression.look_arounds) {
    steps += steps_for(look.body, 1);
  }
  return steps;
}

bool search(const Expression& expression, std::string_view name) {
  return Search(expression, name).finds();
}

}  // namespace waybill::access
