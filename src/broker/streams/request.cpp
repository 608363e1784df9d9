#include "broker/streams/request.h"

#include <boost/unordered/unordered_flat_set.hpp>

#include "broker/broker.h"
#include "broker/checks.h"
#include "broker/queues/link_id.h"
#include "broker/routing/directives.h"

namespace waybill::broker {
namespace {

constexpr std::string_view kFilterArgument = "x-stream-filter";
constexpr std::string_view kUnfilteredArgument = "x-stream-match-unfiltered";

/// Goes by the header `x-stream-filter-value`.
class ValueFilter final : public StreamFilter {
 public:
  explicit ValueFilter(bool takes_unfiltered) : takes_unfiltered_(takes_unfiltered) {}

  /// False unless it is a string.
  [[nodiscard]] bool add(const amqp::Value& value) {
    if (value.as_string()) values_.emplace(value.raw);
    return value.as_string().has_value();
  }

  [[nodiscard]] bool matches(const Message& message) const override {
    const auto value = find_header(message.parsed(), header::kStreamFilterValue);
    const bool has_value = value && value->as_string() && !value->raw.empty();
    return has_value ? values_.contains(value->raw) : takes_unfiltered_;
  }

 private:
  boost::unordered_flat_set<std::string, StringHash, std::equal_to<>> values_;
  bool takes_unfiltered_;
};

std::optional<StreamRequest::Start> start_in(const amqp::Value& value, WallTime now) {
  if (const auto offset = value.as_integer()) return *offset;
  if (const auto seconds = value.as_timestamp()) {
    const std::uint64_t now_seconds = floor<std::chrono::seconds>(now).time_since_epoch().count();
    if (*seconds > now_seconds) return StreamRequest::Mark::next;
    return WallTime{std::chrono::seconds(*seconds)};
  }
  const std::string_view text = value.as_string().value_or("");
  if (text == "first") return std::int64_t{0};
  if (text == "last") return StreamRequest::Mark::last;
  if (text == "next") return StreamRequest::Mark::next;
  if (const auto age = parse_age(text)) return now - *age;
  return std::nullopt;
}

/// Null unless `values` is a string, or a list of one or more.
std::unique_ptr<ValueFilter> filter_of(const amqp::Value& values, bool takes_unfiltered) {
  auto filter = std::make_unique<ValueFilter>(takes_unfiltered);
  const auto list = values.as_array();
  if (!list) return filter->add(values) ? std::move(filter) : nullptr;
  for (const amqp::Value value : *list) {
    if (!filter->add(value)) return nullptr;
  }
  return list->empty() ? nullptr : std::move(filter);
}

}  // namespace

Result<StreamRequest> StreamRequest::of(const Queue& stream, amqp::Table arguments) {
  const auto invalid = [&](std::string_view name, std::string_view expected) {
    return fail(Fault::invalid, "invalid arg '{}' for {}: expected {}", name, stream.label(),
                expected);
  };
  stream.store().meter().add(10 * arguments.raw().size());
  const auto moving = arguments.find(amqp::kMovingName);
  StreamRequest request{.headers = moving && moving->as_flag() == true ? Headers::offset_and_time
                                                                       : Headers::offset};
  if (const auto offset = argument_in(arguments, header::kStreamOffset)) {
    const auto start = start_in(*offset, stream.broker().now());
    if (!start) {
      return invalid(header::kStreamOffset,
                     "first, last, next, an integer, a timestamp, or an age such as \"1D\"");
    }
    request.start = *start;
  }
  if (const auto table = arguments.find(amqp::kLinkPlaceName).value_or(amqp::Value()).as_table()) {
    const StreamPlace place = StreamPlace::decode(*table);
    if (place.next >= 0) {
      // All of a stream that has been declared again is new to the link.
      request.start = place.stream == stream.id() ? place.next : std::int64_t{0};
      request.read_through = place.last_arrival;
    } else if (request.start == Start(Mark::next)) {
      request.start = place.since;
    }
  }
  const auto unfiltered = argument_in(arguments, kUnfilteredArgument);
  if (unfiltered && !unfiltered->as_flag()) return invalid(kUnfilteredArgument, "true or false");
  if (const auto values = argument_in(arguments, kFilterArgument)) {
    request.filter = filter_of(*values, unfiltered && *unfiltered->as_flag());
    if (!request.filter) return invalid(kFilterArgument, "a string, or a list of one or more");
  }
  return request;
}

Result<> check_consumer_arguments(const Queue& queue, amqp::Table arguments) {
  for (const amqp::Field field : arguments) {
    const bool is_for_streams = field.name == header::kStreamOffset ||
                                field.name == kFilterArgument || field.name == kUnfilteredArgument;
    const bool is_foreign = queue.settings().stream ? field.name == "x-priority" : is_for_streams;
    if (is_foreign && field.value.type != amqp::FieldType::none) {
      return refuse_for_type(field.name, queue.label(), queue.settings());
    }
  }
  return {};
}

Result<> check_not_stream(const Holder& holder, std::string_view operation) {
  if (!holder.settings().stream) return {};
  return fail(Fault::unsupported, "{} not supported by stream queues {}", operation,
              holder.label());
}

}  // namespace waybill::broker
