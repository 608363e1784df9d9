#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/parsed.h"

namespace waybill::access {

/// A Perl-style regular expression over bytes, searched for anywhere in a name, as RabbitMQ does.
/// Cheap to copy, and safe to use from any thread.
class Pattern {
 public:
  /// Matches nothing.
  Pattern() = default;

  /// For a pattern that a user is setting. Refuses one unless every name of up to 255 bytes gets
  /// the right answer within some tens of microseconds. An error quotes the text and says what is
  /// wrong.
  [[nodiscard]] static Parsed<Pattern> compile_bounded(std::string_view text);

  /// For a pattern that is stored already, so it refuses only bad syntax. What `compile_bounded`
  /// would refuse is matched by backtracking. A search that takes too many steps then counts as no
  /// match, and the first such is logged.
  [[nodiscard]] static Parsed<Pattern> compile(std::string_view text);

  [[nodiscard]] bool matches(std::string_view name) const { return everything_ || search(name); }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Compiled;

  [[nodiscard]] bool search(std::string_view name) const;

  std::string text_;
  bool everything_ = false;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace waybill::access
