#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/message.h"

/// Answers that are made as the client reads them, so that a long one is never in memory whole.
namespace waybill::admin {

/// Appends a little more of some text, and returns whether more follows. It runs on an HTTP thread.
using Writer = std::function<bool(std::string& out)>;

[[nodiscard]] Writer literal(std::string text);
[[nodiscard]] Writer in_sequence(std::vector<Writer> parts);
/// Makes its text only once all before it has been written.
[[nodiscard]] Writer deferred(std::function<std::string()> make);

/// A JSON list of what `next_item` gives, until that gives an empty writer.
[[nodiscard]] Writer json_list(std::function<Writer()> next_item);

struct WrittenMember {
  std::string_view name;  ///< It must need no escapes.
  Writer value;
};
/// A JSON object with the members of `known`, and then the others.
[[nodiscard]] Writer json_object(const boost::json::object& known,
                                 std::vector<WrittenMember> others);

/// Writes the first piece at once, so a short answer has a length, and an early refusal its status.
[[nodiscard]] http::Response written_response(Writer writer,
                                              std::string content_type = "application/json");

}  // namespace waybill::admin
