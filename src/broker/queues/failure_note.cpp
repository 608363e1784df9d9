#include "broker/queues/failure_note.h"

#include "base/text.h"
#include "broker/amqp10/edits.h"
#include "broker/routing/directives.h"
#include "broker/settings.h"
#include "wire/amqp10/sections.h"

namespace waybill::broker {
namespace {

/// No text begins like this.
constexpr std::string_view kAnnotatedMark = "\xFF\xFF\xFF\x01";

}  // namespace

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

void FailureNote::add_to(Message& message, Message::Edited& edited) const {
  if (!annotations.empty()) annotate(message, annotations, edited);
  if (error.empty()) return;
  message.properties = edited.properties = with_header(message.parsed(), header::kLastError, error);
}

std::string FailureNote::encode() const {
  if (annotations.empty() && !error.starts_with(kAnnotatedMark)) return error;
  std::string stored(kAnnotatedMark);
  amqp::Writer(stored).long_string(annotations);
  return stored + error;
}

FailureNote FailureNote::decode(std::string_view stored) {
  if (!stored.starts_with(kAnnotatedMark)) return {.error = std::string(stored)};
  amqp::Reader reader(stored.substr(kAnnotatedMark.size()));
  const std::string_view annotations = reader.long_string();
  return {.error = std::string(reader.rest()), .annotations = std::string(annotations)};
}

void FailureNote::follow(const FailureNote& earlier) {
  if (error.empty()) error = earlier.error;
  std::string merged = amqp10::merged_entries(annotations, earlier.annotations);
  if (merged.size() <= 4 * kAnnotationBytesMax) annotations = std::move(merged);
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
