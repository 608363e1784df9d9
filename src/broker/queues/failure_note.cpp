#include "broker/queues/failure_note.h"

#include "base/text.h"
#include "broker/routing/directives.h"
#include "broker/settings.h"

namespace waybill::broker {

Result<FailureNote> FailureNote::from_headers(const amqp::Properties& properties) {
  FailureNote note;
  if (const auto wait = find_header(properties, header::kRetryAfter)) {
    note.retry_after = duration_in(*wait);
    if (!note.retry_after) {
      return fail(Fault::invalid, "invalid header '{}': expected {}", header::kRetryAfter,
                  kDurationForm);
    }
  }
  if (const auto parks = find_header(properties, header::kPark)) {
    if (!parks->as_flag()) {
      return fail(Fault::invalid, "invalid header '{}': expected true or false", header::kPark);
    }
    note.parks = *parks->as_flag();
  }
  return note;
}

void set_last_error(Message& message, std::string_view error, std::string& properties) {
  properties = with_header(message.parsed(), header::kLastError, error);
  message.properties = properties;
}

std::string with_shorter_error(std::string_view properties, std::size_t bytes_max) {
  if (properties.size() <= bytes_max) return std::string(properties);
  const amqp::Properties parsed = amqp::view_properties(properties);
  const auto error = find_header(parsed, header::kLastError).value_or(amqp::Value()).as_string();
  const std::size_t excess = properties.size() - bytes_max;
  if (!error || error->size() < excess) return std::string(properties);
  return with_header(parsed, header::kLastError, whole_characters(*error, error->size() - excess));
}

}  // namespace waybill::broker
