#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/parsed.h"

struct pcre2_real_code_8;

namespace waybill::access {

/// A Perl-style regular expression over bytes, searched for anywhere in a name, as RabbitMQ does.
/// Cheap to copy, and safe to use from any thread.
class Pattern {
 public:
  /// Matches nothing.
  Pattern() = default;

  /// An error quotes the text, and says what is wrong and where.
  [[nodiscard]] static Parsed<Pattern> compile(std::string_view text);

  /// The work is bounded: a search that backtracks past the bound counts as no match.
  [[nodiscard]] bool matches(std::string_view name) const { return everything_ || search(name); }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] bool search(std::string_view name) const;

  std::string text_;
  bool everything_ = false;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace waybill::access
