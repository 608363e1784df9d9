#include "broker/handover/parcel.h"

#include <algorithm>
#include <limits>

#include "broker/amqp10/edits.h"
#include "broker/broker.h"
#include "broker/routing/directives.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

constexpr std::uint8_t kCarriedFlags = Message::kRedelivered | Message::kOwnDeaths |
                                       Message::kMoved | Message::kRekeyed | Message::kReplayed;

State state_of(const Row& row) {
  if (is_lane(area_of(row.list))) return State::ready;
  if (area_of(row.list) == Area::parked) return State::parked;
  if (recurs(row)) return State::recurring;
  return row.stamp != 0 ? State::retrying : State::scheduled;
}

/// Reads a parcel's fields, and remembers one that was bad. One that is missing is 0 or empty.
class ParcelFields {
 public:
  explicit ParcelFields(amqp::Table table) : table_(table) {}

  [[nodiscard]] std::string_view bad() const { return bad_; }
  [[nodiscard]] bool has(std::string_view name) const { return table_.find(name).has_value(); }

  [[nodiscard]] std::int64_t number(std::string_view name, std::int64_t highest) {
    const auto value = table_.find(name);
    const std::int64_t number = value ? value->as_integer().value_or(-1) : 0;
    return accept(name, number >= 0 && number <= highest) ? number : 0;
  }
  template <typename Enum>
  [[nodiscard]] Enum choice(std::string_view name, Enum last) {
    return static_cast<Enum>(number(name, static_cast<std::int64_t>(last)));
  }
  [[nodiscard]] std::uint32_t count(std::string_view name) {
    return static_cast<std::uint32_t>(number(name, std::numeric_limits<std::uint32_t>::max()));
  }
  [[nodiscard]] std::string_view bytes(std::string_view name, amqp::FieldType type,
                                       std::size_t size_max = SIZE_MAX) {
    const amqp::Value value = table_.find(name).value_or(amqp::Value{type, {}});
    return accept(name, value.type == type && value.raw.size() <= size_max) ? value.raw : "";
  }

 private:
  bool accept(std::string_view name, bool is_good) {
    if (!is_good) bad_ = name;
    return is_good;
  }

  amqp::Table table_;
  std::string_view bad_;
};

Message read_message(ParcelFields& fields, std::int64_t latest) {
  using enum amqp::FieldType;
  return {.exchange = fields.bytes("exchange", string, amqp::kShortStringMax),
          .routing_key = fields.bytes("routing-key", string, amqp::kShortStringMax),
          .properties = fields.bytes("properties", string),
          .flags = static_cast<std::uint8_t>(fields.count("flags") & kCarriedFlags),
          .parked_for = fields.choice("reason", Reason::damaged),
          .format = fields.choice("format", Message::Format::amqp10),
          .notes = {.tries = {fields.count("attempts"),
                              std::min(fields.count("returns"), Tries::kReturnsMax),
                              std::min(fields.count("nacks"), Tries::kNacksMax)},
                    .retry_at = fields.number("retry-at", latest),
                    .hidden_keys = fields.bytes("hidden-keys", array),
                    .targets = fields.bytes("targets", array)},
          .envelope = fields.bytes("envelope", string)};
}

/// Names the field that does not go with the others, if any.
std::string_view misfit_of(const Parcel& parcel, WallTime now) {
  const Message& message = parcel.message;
  amqp::Properties properties;
  if (!amqp::parse_properties(message.properties, properties) ||
      (properties.expiration && !parse_expiration(*properties.expiration))) {
    return "properties";
  }
  if (!has_sound_envelope(message)) return "envelope";
  if ((parcel.state == State::parked) != (message.parked_for != Reason::none)) return "reason";
  if (parcel.kind == Kind::exchange) {
    if (parcel.state == State::ready || parcel.state == State::retrying) return "state";
    if (!properties.headers && message.parked_for != Reason::damaged) return "properties";
  }
  if (parcel.state != State::recurring) return "";
  Directives directives;
  const bool recurs = directives.read(properties.headers.value_or(amqp::Table()), now) &&
                      directives.first_run.has_value();
  return recurs ? "" : "properties, whose cron expression or zone this broker does not know,";
}

}  // namespace

std::string Parcel::pack(Holder& holder, const Row& row, const Message& message) {
  amqp::TableBuilder fields;
  const auto add_number = [&fields](std::string_view name, auto value) {
    if (value != decltype(value){}) fields.add(name, static_cast<std::int64_t>(value));
  };
  const State state = state_of(row);
  const Settings& settings = holder.settings();
  const bool was_taken = state == State::ready &&
                         holder.store().was_taken(static_cast<Queue&>(holder).lane_of(row), row);
  const Tries tries = tries_of(holder.store(), row, message);
  // A restart may give the id of a transient message to another.
  const std::uint64_t run = row.durable() ? 0 : ticks(holder.broker().started_at());
  fields.add(header::kHandover, amqp::kHandoverOfMessage)
      .add(header::kPublishId, fmt::format("{:x}.{:x}.{:x}.{:x}", raw(holder.id()), raw(row.id),
                                           row.stamp + message.notes.retry_at, run))
      .add("exchange", message.exchange)
      .add("routing-key", message.routing_key)
      .add("properties", message.properties);
  if (!message.envelope.empty()) fields.add("envelope", message.envelope);
  add_number("kind", holder.kind());
  add_number("holder", holder.id());
  add_number("state", state);
  add_number("format", message.format);
  add_number("flags", (message.flags & kCarriedFlags) | (was_taken ? Message::kRedelivered : 0));
  add_number("reason", message.parked_for);
  add_number("attempts", tries.attempts);
  add_number("returns", std::uint32_t{tries.returns});
  add_number("nacks", std::uint32_t{tries.nacks});
  add_number("retry-at", message.notes.retry_at);
  add_number("since", row.stamp);
  add_number("due", is_scheduled(state) ? row.rank : 0);
  add_number("was-out", was_taken || message.notes.first_id != MessageId{});
  add_number("deduped", settings.dedupes() && !settings.dedupes_by_presence());
  if (settings.message_ttl) fields.add("ttl", settings.message_ttl->count());
  if (const amqp::Array keys(message.notes.hidden_keys); !keys.empty()) {
    fields.add("hidden-keys", keys);
  }
  if (const amqp::Array names(message.notes.targets); !names.empty()) fields.add("targets", names);
  return fields.release();
}

std::string Parcel::as_damaged(amqp::Table fields) {
  return amqp::TableBuilder()
      .add_all_except(fields, "state", "reason", "format", "envelope")
      .add("state", static_cast<std::int64_t>(State::parked))
      .add("reason", static_cast<std::int64_t>(Reason::damaged))
      .release();
}

Result<Parcel> Parcel::unpack(const Publication& publication, WallTime now) {
  ParcelFields fields(publication.properties.headers.value_or(amqp::Table()));
  // The source's clock may be ahead.
  const std::int64_t latest = ticks(now + (2 * kLongestDelay));
  Parcel parcel{.kind = fields.choice("kind", std::max(Kind::queue, Kind::exchange)),
                .holder = fields.choice("holder", ObjectId{1ULL << kObjectIdBits}),
                .state = fields.choice("state", State::retrying),
                .message = read_message(fields, latest),
                .was_out = fields.count("was-out") > 0,
                .since = time_of(fields.number("since", latest)),
                .due = time_of(fields.number("due", latest)),
                .deduped = fields.count("deduped") > 0,
                .publish_id = find_header(publication.properties, header::kPublishId)};
  if (fields.has("ttl")) parcel.ttl = Duration(fields.number("ttl", kLongestDelay.count()));
  if (parcel.since == WallTime{} || parcel.since > now) parcel.since = now;
  parcel.message.body = {static_cast<std::uint32_t>(publication.body.size()),
                         publication.body,
                         {},
                         publication.buffer};
  const std::string_view bad = fields.bad().empty() ? misfit_of(parcel, now) : fields.bad();
  if (!bad.empty()) return fail(Fault::invalid, "invalid handover: its {} cannot be stored", bad);
  return parcel;
}

}  // namespace waybill::broker
