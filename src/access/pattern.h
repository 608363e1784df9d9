#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/parsed.h"
#include "base/work.h"

namespace waybill::access {

/// A Perl-style regular expression over bytes, searched for anywhere in a name, as RabbitMQ does.
/// Cheap to copy, and safe to use from any thread.
///
/// PCRE2 settles nearly every search in a few steps. Where it starts to backtrack at length, RE2
/// takes over, whose time is linear. RE2 lacks look-around and back-references, so such a pattern
/// gets more steps instead. If those do not settle it, that counts as no match, and is logged once.
class Pattern {
 public:
  /// Matches nothing.
  Pattern() = default;

  /// An error quotes the text and says what is wrong.
  [[nodiscard]] static Parsed<Pattern> compile(std::string_view text);

  /// A `meter` is told what the search has cost.
  [[nodiscard]] bool matches(std::string_view name, WorkMeter* meter = nullptr) const {
    return everything_ || (compiled_ && search(name, meter));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Compiled;

  [[nodiscard]] bool search(std::string_view name, WorkMeter* meter) const;

  std::string text_;
  bool everything_ = false;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace waybill::access
