#include "library/client/failure_note.h"

#include "base/text.h"
#include "waybill/consumer.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::client {
namespace {

std::string text_of(const std::exception& error) {
  constexpr std::size_t kErrorBytesMax = 8 << 10;
  return std::string(whole_characters(error.what(), kErrorBytesMax));
}

}  // namespace

FailureNote FailureNote::of_current_exception() {
  try {
    throw;
  } catch (const RetryAfter& error) {
    return {.error = text_of(error), .retry_after = error.wait()};
  } catch (const ParkNow& error) {
    return {.error = text_of(error), .parks = true};
  } catch (const std::exception& error) {
    return {.error = text_of(error)};
  } catch (...) {
    return {.error = "an unknown exception"};
  }
}

void write_note(FrameSocket& socket, std::uint16_t channel, std::uint64_t tag,
                const FailureNote& note) {
  if (!socket.has_failure_notes() || (note.error.empty() && !note.retry_after && !note.parks)) {
    return;
  }
  amqp::TableBuilder headers;
  if (note.parks) {
    headers.add(amqp::header::kPark, true);
  } else if (note.retry_after) {
    headers.add(amqp::header::kRetryAfter, std::int64_t{note.retry_after->count()});
  }
  amqp::Properties properties;
  properties.headers = headers.view();
  amqp::write_method(socket.out(), channel,
                     amqp::BasicPublish{amqp::kFailureExchange, std::to_string(tag)});
  amqp::write_content(socket.out(), channel, amqp::encode_properties(properties), note.error,
                      socket.frame_max());
}

}  // namespace waybill::client
