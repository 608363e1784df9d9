#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "admin/writer.h"

/// Prometheus's text format.
namespace waybill::admin {

inline constexpr std::size_t kSamplesPerWrite = 32;

/// A name with its escapes, to stand between quotes.
[[nodiscard]] std::string label_value(std::string_view name);

[[nodiscard]] http::Response metrics_response(Writer writer);

class Exposition {
 public:
  /// `prefix` starts the name of each metric, and must outlive it.
  explicit Exposition(std::string_view prefix) : prefix_(prefix) {}

  /// Without a type, a name that ends in "_total" is a counter, and any other a gauge.
  void begin(std::string_view name, std::string_view help, std::string_view type = {});
  /// `labels` is all that stands between the metric's name and its value.
  void sample(std::string_view labels, auto value) {
    text_.append(name_).append(labels).append(" ").append(fmt::to_string(value)).append("\n");
  }
  void single(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    sample("", value);
  }

  /// What has been written since the last call.
  [[nodiscard]] std::string take() { return std::exchange(text_, {}); }

 private:
  std::string_view prefix_;
  std::string text_;
  std::string name_;
};

}  // namespace waybill::admin
