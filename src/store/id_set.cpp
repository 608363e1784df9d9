#include "store/id_set.h"

#include <algorithm>
#include <bit>

namespace waybill::store {

bool IdSet::Chunk::has_member(std::uint64_t id) const {
  return std::ranges::binary_search(*members, static_cast<std::uint16_t>(id % kChunkIds));
}

std::uint64_t IdSet::Chunk::count_below(std::uint64_t bound) const {
  if (bound == kChunkIds) return count;
  if (members) return std::ranges::lower_bound(*members, bound) - members->begin();
  if (!bits) return bound;
  std::uint64_t total = std::popcount(bits.get()[bound / 64] & (bit(bound) - 1));
  for (std::uint64_t word = 0; word < bound / 64; ++word) total += std::popcount(bits.get()[word]);
  return total;
}

std::size_t IdSet::search(std::uint64_t number) const {
  const auto found = std::ranges::lower_bound(chunks_, number, {}, &Chunk::number);
  const bool present = found != chunks_.end() && found->number == number;
  return present ? static_cast<std::size_t>(found - chunks_.begin()) : chunks_.size();
}

void IdSet::start_chunk(std::uint64_t number) {
  if (!chunks_.empty()) {
    shrink(chunks_.back());
    if (chunks_.back().count == 0) chunks_.pop_back();
  }
  chunks_.push_back({number, 0, true, std::make_shared<std::uint64_t[]>(kChunkWords), nullptr});
}

void IdSet::drop_chunk(std::size_t at) {
  chunks_.erase(chunks_.begin() + static_cast<std::ptrdiff_t>(at));
}

void IdSet::take_ownership(Chunk& chunk) {
  auto bits = std::make_shared<std::uint64_t[]>(kChunkWords);
  if (chunk.bits) {
    std::copy_n(chunk.bits.get(), kChunkWords, bits.get());
  } else if (chunk.members) {
    for (const auto member : *chunk.members) bits.get()[member / 64] |= bit(member);
  } else {
    std::fill_n(bits.get(), kChunkWords, ~0ULL);
  }
  chunk = {chunk.number, chunk.count, true, std::move(bits), nullptr};
}

void IdSet::shrink(Chunk& chunk) {
  if (!chunk.bits || (chunk.count > kSparseMax && chunk.count != kChunkIds)) return;
  if (chunk.count != kChunkIds) {
    std::vector<std::uint16_t> members;
    members.reserve(chunk.count);
    for (std::uint32_t word = 0; word < kChunkWords; ++word) {
      for (auto rest = chunk.bits.get()[word]; rest != 0; rest &= rest - 1) {
        members.push_back(static_cast<std::uint16_t>((word * 64) + std::countr_zero(rest)));
      }
    }
    chunk.members = std::make_shared<const std::vector<std::uint16_t>>(std::move(members));
  }
  chunk.bits.reset();
  chunk.owned = false;
}

void IdSet::shrink() {
  for (std::size_t at = 0; at + 1 < chunks_.size(); ++at) shrink(chunks_[at]);
}

IdSet IdSet::share() {
  for (auto& chunk : chunks_) chunk.owned = false;
  return *this;
}

std::uint64_t IdSet::count(MessageId first_id, MessageId last_id) const {
  const std::uint64_t first = raw(first_id);
  const std::uint64_t last = raw(last_id);
  std::uint64_t total = 0;
  auto chunk = std::ranges::lower_bound(chunks_, first / kChunkIds, {}, &Chunk::number);
  for (; chunk != chunks_.end() && chunk->number <= last / kChunkIds; ++chunk) {
    const std::uint64_t start = chunk->number * kChunkIds;
    const std::uint64_t from = std::max(first, start);
    const std::uint64_t to = std::min(last, start + kChunkIds - 1);
    total += chunk->count_below(to - start + 1) - chunk->count_below(from - start);
  }
  return total;
}

void IdSet::encode(Encoder& out) const {
  out.value<std::uint64_t>(chunks_.size());
  for (Chunk chunk : chunks_) {
    shrink(chunk);
    out.value(chunk.number);
    out.value(chunk.count);
    if (chunk.members) {
      out.array(*chunk.members);
    } else if (chunk.bits) {
      out.array(std::vector(chunk.bits.get(), chunk.bits.get() + kChunkWords));
    }
  }
}

IdSet IdSet::decode(Decoder& in) {
  IdSet set;
  for (auto left = in.value<std::uint64_t>(); left > 0; --left) {
    Chunk chunk{in.value<std::uint64_t>(), in.value<std::uint32_t>()};
    const bool in_order = set.chunks_.empty() || set.chunks_.back().number < chunk.number;
    if (!in_order || chunk.number > ~0ULL / kChunkIds) in.malformed();
    if (chunk.count <= kSparseMax) {
      auto members = in.array<std::uint16_t>();
      if (std::ranges::any_of(members, [](auto id) { return id >= kChunkIds; })) in.malformed();
      chunk.members = std::make_shared<const std::vector<std::uint16_t>>(std::move(members));
    } else if (chunk.count != kChunkIds) {
      const auto words = in.array<std::uint64_t>();
      if (words.size() != kChunkWords) in.malformed();
      chunk.bits = std::make_shared<std::uint64_t[]>(kChunkWords);
      std::ranges::copy(words, chunk.bits.get());
    }
    set.chunks_.push_back(std::move(chunk));
  }
  return set;
}

}  // namespace waybill::store
