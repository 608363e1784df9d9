#include "access/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/log.h"

namespace waybill::access {
namespace {

constexpr std::uint32_t kQuickSteps = 2'000;
/// About a millisecond, and more than `.*a.*b` needs on the longest name.
constexpr std::uint32_t kLongSteps = 100'000;
constexpr Work kStepWork = 15;
/// Running over this many bytes within one item takes about as long as a step.
constexpr std::size_t kBytesPerStep = 8;
/// It bounds the size of RE2's program, and with it the time of a search.
constexpr std::int64_t kLinearBytesMax = 64 << 10;

std::string_view excerpt(std::string_view text) { return text.substr(0, 200); }

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

/// One thread's searches by PCRE2. Its own limit starts afresh at each position in the name, so the
/// steps are counted here.
class Backtracker {
 public:
  Backtracker() { pcre2_set_callout(context_.get(), count_step, this); }

  /// Empty if that many steps did not settle it.
  std::optional<bool> search(const pcre2_code& code, std::string_view name, std::uint32_t steps_max,
                             WorkMeter* meter) {
    steps_ = position_ = 0;
    steps_max_ = steps_max;
    pcre2_set_match_limit(context_.get(), steps_max);
    const int result =
        pcre2_match(&code, code_units(name), name.size(), 0, 0, data_.get(), context_.get());
    if (meter != nullptr) meter->add(cost::kLookUp + (steps_ * kStepWork));
    return result >= 0 || result == PCRE2_ERROR_NOMATCH ? std::optional(result >= 0) : std::nullopt;
  }

 private:
  static int count_step(pcre2_callout_block* at, void* self) {
    auto& search = *static_cast<Backtracker*>(self);
    const std::size_t before = std::exchange(search.position_, at->current_position);
    const auto [from, to] = std::minmax(before, search.position_);
    search.steps_ += 1 + ((to - from) / kBytesPerStep);
    return search.steps_ > search.steps_max_ ? PCRE2_ERROR_MATCHLIMIT : 0;
  }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::size_t steps_ = 0;
  std::size_t steps_max_ = 0;
  std::size_t position_ = 0;
};

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  std::once_flag linear_made;  ///< Few patterns ever need it.
  std::optional<RE2> linear;
  std::atomic_flag gave_up;
};

Parsed<Pattern> Pattern::compile(std::string_view text) {
  auto compiled = std::make_shared<Compiled>();
  int error = 0;
  std::size_t offset = 0;
  // Callouts count the steps, but a very long pattern only fits without them.
  for (const std::uint32_t options : {PCRE2_AUTO_CALLOUT, 0U}) {
    if (compiled->code) break;
    compiled->code.reset(
        pcre2_compile(code_units(text), text.size(), options, &error, &offset, nullptr));
  }
  if (!compiled->code) {
    std::array<char, 160> why{};
    pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(why.data()), why.size());
    return tl::unexpected(fmt::format("'{}' is not a regular expression: {} at position {}",
                                      excerpt(text), why.data(), offset));
  }
  Pattern pattern;
  pattern.text_ = text;
  pattern.everything_ = text == ".*" || text == "^.*" || text.empty();
  pattern.compiled_ = std::move(compiled);
  return pattern;
}

bool Pattern::search(std::string_view name, WorkMeter* meter) const {
  thread_local Backtracker backtracker;
  Compiled& compiled = *compiled_;
  if (const auto found = backtracker.search(*compiled.code, name, kQuickSteps, meter))
    return *found;

  std::call_once(compiled.linear_made, [&] {
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    options.set_max_mem(kLinearBytesMax);
    compiled.linear.emplace(text_, options);
  });
  // RE2's `$` does not match before a last line break.
  if (compiled.linear->ok() && !name.ends_with('\n')) {
    if (meter != nullptr)
      meter->add(name.size() * static_cast<Work>(compiled.linear->ProgramSize()));
    return RE2::PartialMatch({name.data(), name.size()}, *compiled.linear);
  }
  const auto found = backtracker.search(*compiled.code, name, kLongSteps, meter);
  if (!found && !compiled.gave_up.test_and_set()) {
    log::warn(
        "the regular expression '{}' takes too long on '{}', which counts as no match; "
        "replace it with a simpler one",
        excerpt(text_), excerpt(name));
  }
  return found.value_or(false);
}

}  // namespace waybill::access
