#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/api/api.h"

namespace waybill::cli {

/// The queue or delayed exchange that a command names.
struct Holder {
  std::string name;
  bool is_exchange = false;

  [[nodiscard]] Option name_option() { return {"queue", &name, "The queue's name", "", true}; }
  [[nodiscard]] Option kind_option() {
    return {"exchange", &is_exchange, "The name is that of a delayed exchange"};
  }

  [[nodiscard]] Call call(const Api& api, std::string method,
                          const std::vector<std::string>& rest) const {
    Call made{.method = std::move(method),
              .path = {is_exchange ? "exchanges" : "queues", api.vhost(), name},
              .if_missing = fmt::format("no {} '{}' in vhost '{}'",
                                        is_exchange ? "exchange" : "queue", name, api.vhost())};
    made.path.insert(made.path.end(), rest.begin(), rest.end());
    return made;
  }
};

[[nodiscard]] inline Option state_option(std::string* state) {
  return {"state", choice(state, {"ready", "scheduled", "parked"}), "Which ones"};
}

[[nodiscard]] inline Option match_option(std::optional<std::string>* text) {
  return {"match", text, "Only those with this in their id, routing key, headers or payload",
          "TEXT"};
}

}  // namespace waybill::cli
