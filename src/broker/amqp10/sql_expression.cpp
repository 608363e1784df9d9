#include "broker/amqp10/sql_expression.h"

#include <algorithm>
#include <compare>

#include "broker/amqp10/sql_tokens.h"

namespace waybill::broker {
namespace {

/// A null operand stands for SQL's unknown.
class SqlEvaluation {
 public:
  using Kind = SqlExpression::Kind;

  SqlEvaluation(const Operands& operands, WallTime now) : operands_(operands), now_(now) {}

  [[nodiscard]] Work work() const { return work_ + (2 * pattern_steps_); }

  [[nodiscard]] Operand value_of(const SqlExpression& node) {
    work_ += cost::kRowScan;
    switch (node.kind) {
      case Kind::constant:
        return node.constant;
      case Kind::bytes:
        return std::string_view(node.bytes);
      case Kind::field:
        return operands_[node.slot].value_or(Operand());
      case Kind::now:
        return __int128{floor<std::chrono::milliseconds>(now_).time_since_epoch().count()};
      case Kind::both:
      case Kind::either:
        return junction(node, node.kind == Kind::either);
      case Kind::negation: {
        const Operand part = value_of(node.parts[0]);
        return std::holds_alternative<bool>(part) ? Operand(!std::get<bool>(part)) : Operand();
      }
      case Kind::is_null:
        return is_unknown(value_of(node.parts[0]));
      default:
        return apply(node, value_of(node.parts[0]));
    }
  }

 private:
  static bool is_unknown(const Operand& operand) { return operand.index() == 0; }

  /// One part that is `decisive` settles it, whatever the other is.
  Operand junction(const SqlExpression& node, bool decisive) {
    const Operand left = value_of(node.parts[0]);
    if (left == Operand(decisive)) return decisive;
    const Operand right = value_of(node.parts[1]);
    if (right == Operand(decisive)) return decisive;
    return left == Operand(!decisive) && left == right ? left : Operand();
  }

  Operand apply(const SqlExpression& node, const Operand& left) {
    if (is_unknown(left)) return {};
    const auto* text = std::get_if<std::string_view>(&left);
    if (text != nullptr) work_ += node.parts.size() * cost::bytes(text->size());
    if (node.kind == Kind::like) return text != nullptr ? like(*text, node.bytes) : Operand();
    if (node.kind == Kind::among) {
      return std::any_of(node.parts.begin() + 1, node.parts.end(), [&](const SqlExpression& part) {
        return are_equal(left, value_of(part));
      });
    }
    const Operand right = value_of(node.parts[1]);
    if (is_unknown(right)) return {};
    if (node.kind == Kind::equal) return are_equal(left, right);
    if (node.kind == Kind::less) return std::is_lt(order_of(left, right));
    if (node.kind == Kind::at_most) return std::is_lteq(order_of(left, right));
    return calculate(node.kind, left, right);
  }

  static std::partial_ordering order_of(const Operand& left, const Operand& right) {
    if (left.index() == right.index() && !std::holds_alternative<bool>(left)) return left <=> right;
    if (real_of(left) && real_of(right)) return *real_of(left) <=> *real_of(right);
    return std::partial_ordering::unordered;
  }

  static Operand calculate(Kind kind, const Operand& left, const Operand& right) {
    const auto x = real_of(left);
    const auto y = real_of(right);
    if (!x || !y) return {};
    if (kind == Kind::divide) return *y != 0 ? Operand(*x / *y) : Operand();
    const auto in_type = [kind](auto a, auto b) -> Operand {
      return kind == Kind::add ? a + b : kind == Kind::subtract ? a - b : a * b;
    };
    const auto* a = std::get_if<__int128>(&left);
    const auto* b = std::get_if<__int128>(&right);
    const bool are_whole = a != nullptr && b != nullptr;
    if (kind == Kind::remainder) return are_whole && *b != 0 ? Operand(*a % *b) : Operand();
    // What could overflow stays a fraction.
    constexpr double kWholeMax = 1e37;
    const Operand rough = in_type(*x, *y);
    return are_whole && std::abs(std::get<double>(rough)) < kWholeMax ? in_type(*a, *b) : rough;
  }

  /// After a mismatch only the last `%` takes more, as no earlier one could do better.
  Operand like(std::string_view text, std::string_view pattern) {
    std::optional<std::string_view> after_any;
    std::string_view resume;
    while (!text.empty()) {
      if (++pattern_steps_ > SqlExpression::kPatternStepsMax) return {};
      if (pattern.starts_with(SqlExpression::kAnyText)) {
        pattern.remove_prefix(1);
        if (pattern.empty()) return true;
        after_any = pattern;
        resume = text;
      } else if (pattern.starts_with(SqlExpression::kAnyCharacter)) {
        text.remove_prefix(first_character(text).size());
        pattern.remove_prefix(1);
      } else if (pattern.starts_with(text.front())) {
        text.remove_prefix(1);
        pattern.remove_prefix(1);
      } else if (after_any) {
        resume.remove_prefix(first_character(resume).size());
        text = resume;
        pattern = *after_any;
      } else {
        return false;
      }
    }
    return pattern.find_first_not_of(SqlExpression::kAnyText) == std::string_view::npos;
  }

  const Operands& operands_;
  WallTime now_;
  Work work_ = 0;
  Work pattern_steps_ = 0;
};

}  // namespace

bool SqlExpression::holds(const Operands& operands, WallTime now, Work& work) const {
  SqlEvaluation evaluation(operands, now);
  const bool is_true = evaluation.value_of(*this) == Operand(true);
  work += evaluation.work();
  return is_true;
}

}  // namespace waybill::broker
