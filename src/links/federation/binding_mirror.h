#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "broker/routing/exchange.h"

namespace waybill::links {

/// Works out which bindings an upstream has to gain or lose, to match those from one exchange here.
/// Bindings that differ only in their destinations are one upstream.
class BindingMirror {
 public:
  struct Change {
    std::string routing_key;
    std::string arguments;
    bool is_bound = false;
  };

  /// Takes in one more of those that were there at its start. False if none is left.
  [[nodiscard]] bool read_next(const broker::Exchange& exchange);
  void on_binding(const broker::Binding& binding, bool added);

  /// It takes the change to be made. One that is undone before that never comes up.
  [[nodiscard]] std::optional<Change> next_change();

 private:
  using Route = std::pair<std::string, std::string>;

  void count(const broker::Binding& binding, bool added);

  std::map<Route, std::size_t> counts_;
  std::set<Route> changed_;
  std::tuple<broker::Kind, std::string, broker::ObjectId, std::string, std::string> read_to_{};
  bool has_read_all_ = false;
};

}  // namespace waybill::links
