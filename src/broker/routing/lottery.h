#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string_view>
#include <vector>

#include "broker/types.h"

namespace waybill::broker {

/// Shares keys out among weighted destinations, by rendezvous hashing: for each key every entry
/// draws a number, and the lowest wins.
///
/// The winner depends only on the key and on the names and weights that are there now. So it is the
/// same after a restart and on every node, and a change moves only the keys that the changed entry
/// gains or loses. A weight costs no memory or time. Changing the hashes would move users' keys.
class Lottery {
 public:
  [[nodiscard]] std::size_t size() const { return tickets_.size(); }

  /// Adds to the weight of the entry `id`, which exists while that is above 0. Of two entries with
  /// one destination, only the heavier can win.
  void add_weight(const void* id, Holder& destination, std::int64_t weight);

  /// These pass over destinations that are deleted, and are null if there is no other.
  [[nodiscard]] Holder* winner_for(std::string_view key) const;
  /// Any entry is as likely as another, whatever its weight.
  [[nodiscard]] Holder* any() const;

 private:
  /// What a draw reads of every entry, kept apart so that it is dense.
  struct Ticket {
    std::uint64_t seed = 0;
    double weight = 0;
  };
  struct Entry {
    const void* id = nullptr;
    Holder* destination = nullptr;
    std::int64_t weight = 0;
  };

  [[nodiscard]] Holder* lowest_below(std::uint64_t hash, double bound) const;

  std::vector<Ticket> tickets_;
  std::vector<Entry> entries_;
  boost::unordered_flat_map<const void*, std::size_t> places_;
  __int128_t total_weight_ = 0;
};

}  // namespace waybill::broker
