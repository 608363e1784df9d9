#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/parsed.h"

struct pcre2_real_code_8;

namespace waybill::access {

using ByteSet = std::bitset<256>;

/// A regular expression as PCRE2 has compiled it. Cheap to copy, and safe to use from any thread.
class Pcre {
 public:
  /// An error says what is wrong and where.
  [[nodiscard]] static Parsed<Pcre> compile(std::string_view text);

  /// Cuts `text`, which is what was compiled, into its items: a character or class with its
  /// quantifier, the opening of a group, its end with its quantifier, a bar or an anchor. Empty if
  /// PCRE2 does not account for all of the text in that way.
  [[nodiscard]] std::optional<std::vector<std::string_view>> items(std::string_view text) const;

  /// The bytes that are each a match by themselves.
  [[nodiscard]] ByteSet matching_bytes() const;

  /// Searches by backtracking, for a few thousand steps at most. Empty if that did not settle it.
  [[nodiscard]] std::optional<bool> search(std::string_view name) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace waybill::access
