#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "access/pcre.h"

namespace waybill::access {

/// A regular expression as a tree, in a form that is matched without backtracking.
///
/// A name has at most 256 positions, so one bit set holds every position that a match could have
/// reached. Each node takes that set to the next one, which follows all ways through the name at
/// once. The most steps that any name can take is therefore known beforehand.
struct Expression {
  static constexpr std::size_t kNameBytesMax = 255;

  enum class Kind : std::uint8_t {
    sequence,
    choice,
    optional,
    loop,  ///< Its child, once or more.
    byte,  ///< One byte of the set that `index` names.
    run,   ///< Any number of those.
    start,
    end,
    end_of_line,    ///< The end, or just before a final newline.
    word_boundary,  ///< `index` names the set of the bytes that words are made of.
    look_around,    ///< `index` names it.
  };

  struct Node {
    Kind kind = Kind::sequence;
    bool negated = false;  ///< For a word boundary or a look-around.
    std::size_t index = 0;
    std::vector<Node> children{};
  };

  struct LookAround {
    bool ahead = true;
    Node body;
  };

  Node root;
  std::vector<ByteSet> byte_sets;
  /// One that lies within another comes before it.
  std::vector<LookAround> look_arounds;
};

/// The most steps that `search` takes, on any name. A step is a few nanoseconds.
[[nodiscard]] std::size_t worst_steps(const Expression& expression);

/// Whether it matches anywhere in `name`, which has at most `kNameBytesMax` bytes.
[[nodiscard]] bool search(const Expression& expression, std::string_view name);

}  // namespace waybill::access
