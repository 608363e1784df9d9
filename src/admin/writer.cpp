#include "admin/writer.h"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace waybill::admin {
namespace {

constexpr std::size_t kAnswerPieceBytes = 48U << 10U;

/// Empties `writer` at its end.
std::string write_piece(Writer& writer) {
  std::string piece;
  while (writer && piece.size() < kAnswerPieceBytes) {
    if (!writer(piece)) writer = nullptr;
  }
  return piece;
}

}  // namespace

Writer literal(std::string text) {
  return [text = std::move(text)](std::string& out) {
    out += text;
    return false;
  };
}

Writer in_sequence(std::vector<Writer> parts) {
  return [parts = std::move(parts), at = std::size_t{0}](std::string& out) mutable {
    if (at < parts.size() && !parts[at](out)) parts[at++] = nullptr;
    return at < parts.size();
  };
}

Writer deferred(std::function<std::string()> make) {
  return [make = std::move(make)](std::string& out) {
    out += make();
    return false;
  };
}

Writer json_list(std::function<Writer()> next_item) {
  return
      [next_item = std::move(next_item), item = Writer(), begun = false](std::string& out) mutable {
        if (!item) {
          item = next_item();
          if (!item) {
            out += begun ? "]" : "[]";
            return false;
          }
          out += std::exchange(begun, true) ? ',' : '[';
        }
        if (!item(out)) item = nullptr;
        return true;
      };
}

Writer json_object(const boost::json::object& known, std::vector<WrittenMember> others) {
  std::string text = serialize(known);
  text.pop_back();
  std::vector<Writer> parts;
  for (WrittenMember& member : others) {
    text += fmt::format(R"({}"{}":)", known.empty() && parts.empty() ? "" : ",", member.name);
    parts.push_back(literal(std::exchange(text, {})));
    parts.push_back(std::move(member.value));
  }
  parts.push_back(literal(text + "}"));
  return in_sequence(std::move(parts));
}

http::Response written_response(Writer writer, std::string content_type) {
  std::string first = write_piece(writer);
  if (!writer) return {.content_type = std::move(content_type), .body = std::move(first)};
  auto next = [writer = std::move(writer), first = std::move(first)]() mutable {
    return first.empty() ? write_piece(writer) : std::exchange(first, {});
  };
  return {.content_type = std::move(content_type),
          .stream = {{http::Stream::kUnknownBytes, std::move(next)}}};
}

}  // namespace waybill::admin
