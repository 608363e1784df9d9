#include "admin/choice.h"

#include "admin/encoding.h"
#include "admin/refusal.h"
#include "broker/inspection/summary.h"
#include "broker/queues/death.h"

namespace waybill::admin {
namespace {

std::optional<std::string> text_if_given(const json::object& fields, std::string_view key) {
  return fields.contains(key) ? std::optional(Fields(fields).text(key)) : std::nullopt;
}

std::optional<broker::Reason> reason_in(const json::object& fields, broker::State state) {
  const auto name = text_if_given(fields, "reason");
  if (!name) return std::nullopt;
  if (state != broker::State::parked) throw bad_request("'reason' is only for parked messages");
  for (auto number = std::uint8_t{1}; broker::Reason{number} <= broker::Reason::damaged; ++number) {
    if (name_of(broker::Reason{number}) == name) return broker::Reason{number};
  }
  throw bad_request("'reason' must be one that parked/summary gives");
}

/// Texts are compared as the API shows them, which also works for bytes that are not UTF-8.
struct Conditions {
  std::optional<broker::Reason> reason;
  std::optional<std::string> error;
  std::optional<std::string> group;
  bool failed = false;

  bool operator()(const broker::Holder& holder, const broker::Message& message) const {
    if (reason && message.parked_for != reason) return false;
    const amqp::Properties properties = message.parsed();
    holder.store().meter().add(cost::kLookUp + message.properties.size());
    const auto& group_by = holder.settings().groups.by;
    std::string digits;
    return (!failed || broker::has_failed_elsewhere(properties, holder.name())) &&
           (!error || error == as_text(broker::first_line_of(
                                   broker::last_error_in(properties).value_or("")))) &&
           (!group ||
            (group_by && group == as_text(group_by->key_in(message, properties, digits))));
  }
};

}  // namespace

broker::MessageFilter filter_from(const json::object& fields, broker::State state) {
  Conditions filter{reason_in(fields, state), text_if_given(fields, "error"),
                    text_if_given(fields, "group"), fields.contains("failed")};
  if (filter.group == "") throw bad_request("'group' must be a key that is not empty");
  if (filter.failed && !Fields(fields).flag("failed")) throw bad_request("'failed' must be true");
  if (!filter.reason && !filter.error && !filter.group && !filter.failed) return {};
  return filter;
}

}  // namespace waybill::admin
