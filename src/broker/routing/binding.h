#pragma once

#include <string>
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
  void append_to(std::vector<Holder*>& found) const {
    for (Holder* holder : holders_) found.push_back(holder);
  }

 private:
  std::vector<Holder*> holders_;
  std::vector<const Binding*> bindings_;
};

}  // namespace waybill::broker
