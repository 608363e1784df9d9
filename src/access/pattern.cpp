#include "access/pattern.h"

#include <fmt/core.h>

#include <atomic>

#include "access/expression_parser.h"
#include "access/pcre.h"
#include "base/log.h"

namespace waybill::access {
namespace {

constexpr std::size_t kSearchStepsMax = 8'000;
/// Compiling also runs on the core thread.
constexpr std::size_t kPatternBytesMax = 8'000;

std::string_view excerpt(std::string_view text) { return text.substr(0, 200); }

}  // namespace

struct Pattern::Compiled {
  Compiled(Pcre code, std::string_view text)
      : pcre(std::move(code)), expression(parse_expression(text, kSearchStepsMax)) {}

  Pcre pcre;
  Parsed<Expression> expression;
  mutable std::atomic_flag gave_up;
};

Parsed<Pattern> Pattern::compile(std::string_view text) {
  const Parsed<Pcre> pcre = Pcre::compile(text);
  if (!pcre) {
    return tl::unexpected(
        fmt::format("'{}' is not a regular expression: {}", excerpt(text), pcre.error()));
  }
  Pattern pattern;
  pattern.text_ = text;
  pattern.everything_ = text == ".*" || text == "^.*" || text.empty();
  pattern.compiled_ = std::make_shared<Compiled>(*pcre, text);
  return pattern;
}

Parsed<Pattern> Pattern::compile_bounded(std::string_view text) {
  if (text.size() > kPatternBytesMax) {
    return tl::unexpected(
        fmt::format("the regular expression '{}' is too large: the limit is {} bytes",
                    excerpt(text), kPatternBytesMax));
  }
  Parsed<Pattern> pattern = compile(text);
  if (pattern && !pattern->compiled_->expression) {
    return tl::unexpected(
        fmt::format("the regular expression '{}' cannot be matched in bounded time: {}",
                    excerpt(text), pattern->compiled_->expression.error()));
  }
  return pattern;
}

bool Pattern::search(std::string_view name) const {
  if (!compiled_) {
    return false;
  }
  if (compiled_->expression && name.size() <= Expression::kNameBytesMax) {
    return access::search(*compiled_->expression, name);
  }
  const std::optional<bool> found = compiled_->pcre.search(name);
  if (!found && !compiled_->gave_up.test_and_set()) {
    log::warn(
        "the regular expression '{}' takes too long on '{}', which counts as no match; "
        "replace it with a simpler one",
        excerpt(text_), excerpt(name));
  }
  return found.value_or(false);
}

}  // namespace waybill::access
