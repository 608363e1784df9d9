#include "access/pcre.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <map>

namespace waybill::access {
namespace {

constexpr std::uint32_t kBacktrackingStepsMax = 2'000;
/// Running over this many bytes within one item takes about as long as a step.
constexpr std::size_t kBytesPerStep = 8;

struct Progress {
  std::size_t steps = 0;
  std::size_t position = 0;
};

/// PCRE2's own limit starts afresh at each position in the name, so the steps are counted here.
int count_step(pcre2_callout_block* at, void* data) {
  Progress& progress = *static_cast<Progress*>(data);
  const auto [from, to] = std::minmax(progress.position, at->current_position);
  progress.steps += 1 + (to - from) / kBytesPerStep;
  progress.position = at->current_position;
  return progress.steps > kBacktrackingStepsMax ? PCRE2_ERROR_MATCHLIMIT : 0;
}

struct SearchState {
  SearchState() {
    pcre2_set_match_limit(context.get(), kBacktrackingStepsMax);
    pcre2_set_callout(context.get(), count_step, &progress);
  }

  Progress progress;
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

Parsed<Pcre> Pcre::compile(std::string_view text) {
  int error = 0;
  std::size_t offset = 0;
  // Callouts mark the items and count the steps, but a very long pattern only fits without them.
  for (const std::uint32_t options : {PCRE2_AUTO_CALLOUT, 0U}) {
    if (auto* code =
            pcre2_compile(code_units(text), text.size(), options, &error, &offset, nullptr)) {
      Pcre compiled;
      compiled.code_.reset(code, pcre2_code_free);
      return compiled;
    }
  }
  std::array<char, 160> why{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(why.data()), why.size());
  return tl::unexpected(fmt::format("{} at position {}", why.data(), offset));
}

std::optional<std::vector<std::string_view>> Pcre::items(std::string_view text) const {
  // The items of a repeated group are listed once for each copy that PCRE2 has made of it.
  using Lengths = std::map<std::size_t, std::size_t>;
  Lengths by_position;
  const auto note = [](pcre2_callout_enumerate_block* item, void* lengths) {
    static_cast<Lengths*>(lengths)->emplace(item->pattern_position, item->next_item_length);
    return 0;
  };
  pcre2_callout_enumerate(code_.get(), note, &by_position);

  std::vector<std::string_view> items;
  std::size_t end = 0;
  for (const auto& [position, length] : by_position) {
    // An option that changes nothing, as in `(?i)(?i)`, has no callout of its own.
    while (end < position && text.substr(end).starts_with("(?")) {
      items.push_back(text.substr(end, text.find(')', end) + 1 - end));
      end += items.back().size();
    }
    if (position != end) {
      return std::nullopt;
    }
    if (position < text.size()) {
      items.push_back(text.substr(position, length));
      end += length;
    }
  }
  return end == text.size() ? std::optional(std::move(items)) : std::nullopt;
}

ByteSet Pcre::matching_bytes() const {
  ByteSet bytes;
  for (std::size_t value = 0; value < bytes.size(); ++value) {
    const char byte = static_cast<char>(value);
    bytes[value] = search({&byte, 1}).value_or(false);
  }
  return bytes;
}

std::optional<bool> Pcre::search(std::string_view name) const {
  thread_local SearchState state;
  state.progress = {};
  const int result = pcre2_match(code_.get(), code_units(name), name.size(), 0, 0, state.data.get(),
                                 state.context.get());
  if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
    return std::nullopt;
  }
  return result >= 0;
}

}  // namespace waybill::access
