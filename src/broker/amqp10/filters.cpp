#include "broker/amqp10/filters.h"

#include "broker/amqp10/field_filter.h"
#include "broker/broker.h"
#include "wire/amqp091/names.h"
#include "wire/amqp10/conversion.h"

namespace waybill::broker {
namespace {

/// More than could be in force together.
constexpr std::size_t kFiltersMax = 32;

/// The consumer argument of AMQP 0-9-1 that means the same as a filter, or else nothing.
std::string_view argument_for(const amqp10::Entry& filter) {
  const amqp10::Value& value = filter.value;
  // Older clients name the kind of filter only in its key.
  const auto kind = (value.is_described() ? value.descriptor() : filter.key).as_symbol();
  if (kind == "rabbitmq:stream-offset-spec" &&
      (value.as_text() || value.as_timestamp() || value.as_integer() >= 0)) {
    return amqp::header::kStreamOffset;
  }
  if (kind == "rabbitmq:stream-filter" &&
      (value.as_text() || value.as_list() || value.as_array())) {
    return "x-stream-filter";
  }
  if (kind == "rabbitmq:stream-match-unfiltered" && value.as_bool()) {
    return "x-stream-match-unfiltered";
  }
  return "";
}

}  // namespace

Result<StreamRequest> stream_request_of(const Queue& stream, const amqp10::Value& filters,
                                        Buffer& applied) {
  const amqp10::Map map = filters.as_map().value_or(amqp10::Map());
  if (!filters.is_null() && (!filters.as_map() || !amqp10::validate(filters))) {
    return fail(Fault::malformed, "the filters of a source are not a valid map");
  }
  if (map.size() > kFiltersMax) {
    return fail(Fault::invalid, "a source has more than {} filters", kFiltersMax);
  }
  Broker& broker = stream.broker();
  broker.meter().add(10 * filters.raw.size());
  Buffer arguments;
  std::optional<std::int64_t> since_ms;
  auto by_fields = std::make_unique<FieldFilter>(broker);
  amqp10::Writer writer(applied);
  const auto apply_all = [&] {
    for (const amqp10::Entry& filter : map) {
      const std::string_view argument = argument_for(filter);
      if (argument.empty() ? !by_fields->add(filter.value)
                           : amqp::Table(arguments.view()).find(argument).has_value()) {
        continue;
      }
      if (!argument.empty()) {
        amqp10::add_field(arguments, argument, {filter.value.code, filter.value.raw});
      }
      if (filter.value.as_timestamp()) since_ms = filter.value.as_timestamp();
      writer.value(filter.key).value(filter.value);
    }
  };
  filters.is_null() ? writer.null() : writer.map(apply_all);
  return StreamRequest::of(stream, amqp::Table(arguments.view())).map([&](StreamRequest request) {
    // The argument has lost its milliseconds.
    if (since_ms && (*since_ms < 0 || std::holds_alternative<WallTime>(request.start))) {
      request.start = WallTime{std::chrono::milliseconds(std::max<std::int64_t>(*since_ms, 0))};
    }
    if (!by_fields->empty()) {
      by_fields->add_first(std::move(request.filter));
      request.filter = std::move(by_fields);
    }
    return request;
  });
}

}  // namespace waybill::broker
