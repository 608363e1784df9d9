#include "access/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include <array>

namespace waybill::access {
namespace {

// About a millisecond, and several times what `.*a.*b` needs on the longest name.
constexpr std::uint32_t kMatchStepsMax = 200'000;

struct SearchState {
  SearchState() { pcre2_set_match_limit(limits.get(), kMatchStepsMax); }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

Parsed<Pattern> Pattern::compile(std::string_view text) {
  int error = 0;
  std::size_t offset = 0;
  pcre2_code* code = pcre2_compile(code_units(text), text.size(), 0, &error, &offset, nullptr);
  if (code == nullptr) {
    std::array<char, 160> why{};
    pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(why.data()), why.size());
    return tl::unexpected(fmt::format("'{}' is not a regular expression: {} at position {}",
                                      text.substr(0, 200), why.data(), offset));
  }
  Pattern pattern;
  pattern.text_ = text;
  pattern.everything_ = text == ".*" || text == "^.*" || text.empty();
  pattern.code_.reset(code, pcre2_code_free);
  return pattern;
}

bool Pattern::search(std::string_view name) const {
  thread_local SearchState state;
  return code_ && pcre2_match(code_.get(), code_units(name), name.size(), 0, 0, state.data.get(),
                              state.limits.get()) >= 0;
}

}  // namespace waybill::access
