#include "store/row_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace waybill::store {
namespace {

constexpr unsigned kDigitBits = 11;
constexpr unsigned kTiedBits = 64 - (2 * kDigitBits);

/// By the bits above `kTiedBits`. Two passes of counting take a third of the time of Boost's
/// spreadsort, which cannot stop at part of a word.
void sort_by_top(std::vector<std::uint64_t>& words) {
  if (words.size() < (1U << kDigitBits)) return std::sort(words.begin(), words.end());
  std::vector<std::uint64_t> dealt(words.size());
  for (const unsigned shift : {kTiedBits, kTiedBits + kDigitBits}) {
    std::array<std::size_t, 1U << kDigitBits> next{};
    for (const auto word : words) ++next[(word >> shift) % next.size()];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const auto word : words) dealt[next[(word >> shift) % next.size()]++] = word;
    words.swap(dealt);
  }
}

/// Requires that rows with a lower `leading` field come first. What is sorted is a word for each
/// row, made of the top of that field and the row's number. Only ties are compared as rows.
void add_sorted(RunWriter& out, const std::vector<Row>& rows, const auto& leading,
                const auto& is_garbage) {
  std::vector<std::uint64_t> order(rows.size());
  std::ranges::transform(rows, order.begin(), leading);
  const auto [low, high] = std::ranges::minmax(order);
  const auto unused_bits = std::countl_zero((high - low) | 1U);
  constexpr std::uint64_t kNumberMask = (1ULL << kTiedBits) - 1;
  for (std::uint64_t number = 0; std::uint64_t& word : order) {
    word = (((word - low) << unused_bits) & ~kNumberMask) | number++;
  }
  std::erase_if(order, [&](std::uint64_t word) { return is_garbage(rows[word & kNumberMask]); });
  sort_by_top(order);

  constexpr std::ptrdiff_t kRowsAhead = 24;
  const auto row_of = [&](std::uint64_t word) -> const Row& { return rows[word & kNumberMask]; };
  for (auto word = order.begin(), tied_to = word; word != order.end(); ++word) {
    const Row& soon = row_of(word[std::min(kRowsAhead, order.end() - word - 1)]);
    __builtin_prefetch(&soon);
    __builtin_prefetch(&soon.stamp);
    if (word == tied_to) {
      tied_to =
          std::find_if(word, order.end(), [&](auto next) { return (next ^ *word) > kNumberMask; });
      if (tied_to - word > 1 && !std::ranges::is_sorted(word, tied_to, RowOrder{}, row_of)) {
        std::ranges::sort(word, tied_to, RowOrder{}, row_of);
      }
    }
    out.add(row_of(*word));
  }
}

}  // namespace

void add_by_rank(RunWriter& out, const std::vector<Row>& rows) {
  add_sorted(
      out, rows,
      [](const Row& row) { return static_cast<std::uint64_t>(row.rank) ^ (1ULL << 63U); },
      [](const Row& /*row*/) { return false; });
}

void add_by_hash(RunWriter& out, const std::vector<Row>& rows, const Liveness& live) {
  add_sorted(
      out, rows, [](const Row& row) { return raw(row.list); },
      [&live](const Row& row) { return row.stamp == 0 && !live.contains(row); });
}

}  // namespace waybill::store
