#pragma once

#include <vector>

#include "broker/holder.h"
#include "broker/routing/binding.h"

namespace waybill::broker {

/// What routing one message needs to remember: the holders that it has reached, each once. A vhost
/// keeps one, so that a message costs no allocation.
class RouteSearch {
 public:
  /// Forgets the last search.
  void begin(Holder& first) {
    ++reached_.search;
    reached_.holders.clear();
    add(first);
  }

  /// In the order in which they were reached.
  [[nodiscard]] std::size_t size() const { return reached_.holders.size(); }
  [[nodiscard]] Holder& operator[](std::size_t at) const { return *reached_.holders[at]; }

  void add(Holder& holder) {
    if (is_first_visit(holder)) reached_.holders.push_back(&holder);
  }

  /// Adds what `find` appends to its argument. Returns whether that had any holder that exists.
  template <typename Find>
  bool add_found(const Find& find) {
    const auto before = std::ssize(reached_.holders);
    find(reached_);
    bool any = false;
    const auto is_unwanted = [&](Holder* holder) {
      any |= !holder->deleted();
      return holder->deleted() || !is_first_visit(*holder);
    };
    reached_.holders.erase(
        std::remove_if(reached_.holders.begin() + before, reached_.holders.end(), is_unwanted),
        reached_.holders.end());
    return any;
  }

  /// Calls `pass_on`, unless so many full queues have passed the message on that it may be a loop.
  template <typename PassOn>
  bool overflow(const PassOn& pass_on) {
    if (overflows_ == kOverflowsMax) return false;
    ++overflows_;
    pass_on();
    --overflows_;
    return true;
  }

 private:
  static constexpr int kOverflowsMax = 16;

  [[nodiscard]] bool is_first_visit(Holder& holder) const {
    return std::exchange(holder.last_route_, reached_.search) != reached_.search;
  }

  Matches reached_;
  int overflows_ = 0;
};

}  // namespace waybill::broker
