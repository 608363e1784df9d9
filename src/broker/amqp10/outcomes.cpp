#include "broker/amqp10/outcomes.h"

#include "base/text.h"
#include "broker/routing/directives.h"
#include "wire/amqp10/conversion.h"

namespace waybill::broker {
namespace {

/// A consumer may not route, schedule or rewrite the history of a message.
bool is_for_publishers(std::string_view name) {
  return name.starts_with("x-schedule-") || name == amqp10::annotation::kCc ||
         name == amqp10::annotation::kDeaths || name == header::kExchangeDelay ||
         name == header::kDeliveryDelay || name == header::kPublishId || name == amqp::kMovingName;
}

/// The wait until `x-opt-delivery-time`.
Result<> read_due_time(amqp::Table headers, WallTime now, FailureNote& note) {
  Directives directives;
  return directives.read(headers, now).map([&] {
    if (directives.due && !note.retry_after) {
      note.retry_after = std::max(*directives.due - now, Duration{});
    }
  });
}

}  // namespace

FailureNote note_of_rejected(std::string_view condition, std::string_view description) {
  const std::string_view error = description.empty() ? condition : description;
  return {.error = std::string(whole_characters(error, FailureNote::kErrorBytesMax))};
}

Result<FailureNote> note_of_modified(const amqp10::Value& annotations, WallTime now) {
  if (annotations.is_null()) return FailureNote{};
  const auto map = annotations.as_map();
  if (!map || !amqp10::validate(annotations)) {
    return fail(Fault::malformed, "the annotations of a modified outcome are not a valid map");
  }
  std::string_view error;
  Buffer headers;
  Buffer kept;
  for (const amqp10::Entry& entry : *map) {
    const std::string_view name = entry.key.as_text().value_or("");
    if (!name.starts_with("x-")) {
      return fail(Fault::invalid, "invalid annotation '{}': its key must begin with 'x-'", name);
    }
    if (name == header::kLastError) {
      if (!entry.value.is_null() && !entry.value.as_text() && !entry.value.as_binary()) {
        return fail(Fault::invalid, "invalid annotation '{}': expected a string", name);
      }
      error = entry.value.raw;
    } else if (!is_for_publishers(name)) {
      if (name != header::kRetryAfter && name != header::kPark) {
        amqp10::Writer(kept).symbol(name).value(entry.value);
      }
      amqp10::add_annotation(headers, entry);
    }
    if (kept.size() > FailureNote::kAnnotationBytesMax) {
      return fail(Fault::invalid, "the annotations of a modified outcome take more than {} bytes",
                  FailureNote::kAnnotationBytesMax);
    }
  }
  const amqp::Table table(headers.view());
  return FailureNote::from_headers({.headers = table}).and_then([&](FailureNote note) {
    note.error = whole_characters(error, FailureNote::kErrorBytesMax);
    note.annotations = kept.view();
    return read_due_time(table, now, note).map([&] { return std::move(note); });
  });
}

}  // namespace waybill::broker
