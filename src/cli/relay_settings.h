#pragma once

#include <string>
#include <vector>

#include "cli/framework/command.h"
#include "waybill/relay.h"

namespace waybill::cli {

/// What `relay` and `serve --relay` are both given.
struct RelaySettings {
  std::string database_url;
  outbox::RelayOptions options;

  /// Those that go into `options`, each with `prefix` before its name.
  [[nodiscard]] std::vector<Option> row_options(const std::string& prefix);
  /// Whether any of those differs from its default.
  [[nodiscard]] bool has_row_options() const;

  [[nodiscard]] sql::Source database() const;
};

}  // namespace waybill::cli
