#pragma once

#include <string>
#include <utility>
#include <vector>

#include "broker/types.h"

namespace waybill::broker {

struct Binding {
  Exchange* source = nullptr;
  Holder* destination = nullptr;
  std::string routing_key;
  std::string arguments;         ///< A field table, sorted by name.
  mutable std::size_t slot = 0;  ///< Its place among its router's `Destinations`.
};

/// The holders that the keys of one message have led to, perhaps with repeats.
struct Matches {
  std::uint64_t search = 0;  ///< Differs from one message to the next.
  std::vector<Holder*> holders;
};

/// Where some bindings lead. Removing one costs the same however many there are.
class Destinations {
 public:
  [[nodiscard]] bool empty() const { return holders_.empty(); }

  void add(const Binding& binding) {
    binding.slot = holders_.size();
    holders_.push_back(binding.destination);
    bindings_.push_back(&binding);
  }
  void remove(const Binding& binding) {
    holders_[binding.slot] = holders_.back();
    bindings_[binding.slot] = bindings_.back();
    bindings_.back()->slot = binding.slot;
    holders_.pop_back();
    bindings_.pop_back();
  }
  /// Does nothing a second time, since thousands of a message's keys may all lead here.
  void append_to(Matches& found) {
    if (std::exchange(last_search_, found.search) == found.search) return;
    for (Holder* holder : holders_) found.holders.push_back(holder);
  }

 private:
  std::vector<Holder*> holders_;
  std::vector<const Binding*> bindings_;
  std::uint64_t last_search_ = 0;
};

}  // namespace waybill::broker
