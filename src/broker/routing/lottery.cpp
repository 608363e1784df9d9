#include "broker/routing/lottery.h"

#include <cmath>
#include <limits>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

/// A draw is a whole number below this, which a double holds exactly.
constexpr double kDrawRange = 0x1p53;
/// For 19 keys in 20, the winning score is below this over the total weight.
constexpr double kLikelyScore = 3;

std::uint64_t lottery_hash(std::string_view text, std::uint64_t seed) {
  return raw(store::hash_key(text, seed).high);
}

double draw_of(std::uint64_t hash, std::uint64_t seed) {
  const __uint128_t product = __uint128_t{hash} * seed;
  const auto folded = static_cast<std::uint64_t>(product ^ (product >> 64U));
  return static_cast<double>(static_cast<std::int64_t>(folded >> 11U));
}

}  // namespace

void Lottery::add_weight(const void* id, Holder& destination, std::int64_t weight) {
  const auto [found, is_new] = places_.try_emplace(id, size());
  const std::size_t place = found->second;
  if (is_new) {
    tickets_.push_back(
        {lottery_hash(destination.name(), destination.kind() == Kind::queue ? 1 : 2)});
    entries_.push_back({id, &destination});
  }
  total_weight_ += weight;
  tickets_[place].weight = static_cast<double>(entries_[place].weight += weight);
  if (entries_[place].weight > 0) return;
  tickets_[place] = tickets_.back();
  entries_[place] = entries_.back();
  places_[entries_[place].id] = place;
  places_.erase(id);
  tickets_.pop_back();
  entries_.pop_back();
}

Holder* Lottery::lowest_below(std::uint64_t hash, double bound) const {
  Holder* winner = nullptr;
  double best = bound * kDrawRange;
  for (const Ticket& ticket : tickets_) {
    // The score is exponential, which makes shares follow weights. It is never below the draw over
    // the weight, so few entries need the logarithm.
    const double draw = draw_of(hash, ticket.seed);
    if (draw >= best * ticket.weight) [[likely]]
      continue;
    const double score = -std::log1p(-draw / kDrawRange) * kDrawRange / ticket.weight;
    Holder* destination = entries_[&ticket - tickets_.data()].destination;
    if (score < best && !destination->deleted()) {
      best = score;
      winner = destination;
    }
  }
  return winner;
}

Holder* Lottery::winner_for(std::string_view key) const {
  if (tickets_.empty()) return nullptr;
  const std::uint64_t hash = lottery_hash(key, 0);
  Holder* winner = lowest_below(hash, kLikelyScore / static_cast<double>(total_weight_));
  return winner != nullptr ? winner : lowest_below(hash, std::numeric_limits<double>::infinity());
}

Holder* Lottery::any() const {
  if (entries_.empty()) return nullptr;
  const std::uint64_t first = entries_.front().destination->broker().random().next() % size();
  for (std::size_t step = 0; step < size(); ++step) {
    Holder* destination = entries_[(first + step) % size()].destination;
    if (!destination->deleted()) return destination;
  }
  return nullptr;
}

}  // namespace waybill::broker
