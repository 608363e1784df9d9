#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "wire/amqp10/frame.h"

/// The bodies of frames, as views. Each `read` is false if a field is missing or has the wrong
/// type. Fields that nothing here uses are passed over.
namespace waybill::amqp10 {

/// The descriptors of the described lists outside messages.
enum class Type : std::uint8_t {
  unknown = 0,
  open = 0x10,
  begin,
  attach,
  flow,
  transfer,
  disposition,
  detach,
  end,
  close,
  error = 0x1D,
  received = 0x23,
  accepted,
  rejected,
  released,
  modified,
  source,
  target,
  delete_on_close = 0x2B,
  coordinator = 0x30,
  sasl_mechanisms = 0x40,
  sasl_init,
  sasl_challenge,
  sasl_response,
  sasl_outcome,
};

[[nodiscard]] constexpr std::uint8_t number_of(Type type) {
  return static_cast<std::uint8_t>(type);
}
/// Such as "attach", or "unknown".
[[nodiscard]] std::string_view name_of(Type type);
/// For a descriptor in any encoding.
[[nodiscard]] Type type_described_by(const Value& descriptor);

[[nodiscard]] inline Type type_of(const Value& value) {
  const bool is_short =
      value.prefix.size() == 3 && value.prefix[1] == static_cast<char>(Code::ulong8);
  return is_short ? static_cast<Type>(value.prefix[2])
                  : type_described_by(Value{.prefix = value.prefix}.descriptor());
}

/// Reads the fields of a list in their order. One that is null or left out keeps its default.
class Fields {
 public:
  [[gnu::always_inline]] explicit Fields(const Value& list)
      : ok_(list.as_list().has_value()), items_(ok_ ? Items(list) : Items()) {}

  [[nodiscard]] bool ok() const { return ok_ && items_.ok(); }

  template <typename Field>
  [[gnu::always_inline]] Fields& optional(Field& field) {
    if (const Value value = items_.next(); !value.is_null()) ok_ &= assign(field, value);
    return *this;
  }
  template <typename Field>
  [[gnu::always_inline]] Fields& required(Field& field) {
    ok_ &= assign(field, items_.next());
    return *this;
  }
  Fields& skip(std::uint32_t count = 1) {
    items_.skip(count);
    return *this;
  }

 private:
  template <typename Field, typename Found>
  static bool take(Field& field, const std::optional<Found>& found) {
    if (found) field = *found;
    return found.has_value();
  }
  static bool assign(Value& field, const Value& value) { return take(field, std::optional(value)); }
  static bool assign(bool& field, const Value& value) { return take(field, value.as_bool()); }
  static bool assign(std::uint32_t& field, const Value& value) {
    return take(field, value.as_uint());
  }
  static bool assign(std::uint64_t& field, const Value& value) {
    return take(field, value.as_unsigned());
  }
  static bool assign(std::string_view& field, const Value& value) {
    return take(field, value.as_text());
  }
  template <typename Field>
  static bool assign(std::optional<Field>& field, const Value& value) {
    return assign(field.emplace(), value);
  }

  bool ok_;
  Items items_;
};

/// The role of a link's end, as on the wire.
inline constexpr bool kSender = false;
inline constexpr bool kReceiver = true;

/// Values of `Attach::sender_settles`.
inline constexpr std::uint32_t kUnsettled = 0;
inline constexpr std::uint32_t kSettled = 1;
inline constexpr std::uint32_t kMixed = 2;

struct Condition {
  std::string_view name;  ///< Empty for no error.
  std::string_view description;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

struct SaslInit {
  std::string_view mechanism;
  Value response;

  [[nodiscard]] bool read(const Value& value);
};

struct Open {
  std::string_view container_id;
  std::string_view hostname;
  std::uint32_t frame_max = UINT32_MAX;
  std::uint32_t channel_max = UINT16_MAX;
  std::uint32_t idle_timeout_ms = 0;
  Value properties;

  [[nodiscard]] bool read(const Value& value);
};

struct Begin {
  std::optional<std::uint32_t> remote_channel;
  std::uint32_t next_outgoing_id = 0;
  std::uint32_t incoming_window = 0;
  std::uint32_t outgoing_window = 0;
  std::uint32_t handle_max = UINT32_MAX;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

/// A source or a target.
struct Terminus {
  std::optional<std::string_view> address;
  bool dynamic = false;
  Value filter;  ///< Only of a source.
  Value capabilities;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer, Type type) const;
};

struct Attach {
  std::string_view name;
  std::uint32_t handle = 0;
  bool role = kSender;
  std::uint32_t sender_settles = kMixed;
  std::uint32_t receiver_settles = 0;
  Value source;
  Value target;
  std::optional<std::uint32_t> initial_delivery_count;
  std::uint64_t message_bytes_max = 0;
  Value properties;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

struct Flow {
  std::optional<std::uint32_t> next_incoming_id;
  std::uint32_t incoming_window = 0;
  std::uint32_t next_outgoing_id = 0;
  std::uint32_t outgoing_window = 0;
  std::optional<std::uint32_t> handle;
  std::optional<std::uint32_t> delivery_count;
  std::optional<std::uint32_t> credit;
  std::optional<std::uint32_t> available;
  bool drain = false;
  bool echo = false;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

struct Transfer {
  std::uint32_t handle = 0;
  std::optional<std::uint32_t> delivery_id;
  std::uint32_t format = 0;
  bool settled = false;
  bool more = false;
  bool resume = false;
  bool aborted = false;

  bool operator==(const Transfer&) const = default;

  [[nodiscard, gnu::always_inline]] bool read(const Value& value) {
    return read_usual(value) || read_any(value);
  }
  [[nodiscard]] bool read_any(const Value& value);

 private:
  /// The whole of a delivery, in the encodings that clients choose. Otherwise nothing changes.
  [[nodiscard, gnu::always_inline]] bool read_usual(const Value& value) {
    if (value.code != Code::list8 && value.code != Code::list32) return false;
    amqp::Reader bytes(value.raw);
    const auto next_code = [&bytes] { return static_cast<Code>(bytes.u8()); };
    const auto next_uint = [&]() -> std::uint32_t {
      const Code code = next_code();
      if (code == Code::uint0) return 0;
      if (code == Code::uint32) return bytes.u32();
      if (code != Code::uint8) bytes.fail();
      return bytes.u8();
    };
    const std::uint32_t count = value.code == Code::list8 ? bytes.u8() : bytes.u32();
    const std::uint32_t link = next_uint();
    const std::uint32_t id = next_uint();
    if (next_code() != Code::binary8) return false;
    bytes.short_string();
    if (next_uint() != 0 || !bytes.ok() || count != 4 + bytes.rest().size()) return false;
    const bool is_settled = bytes.rest().starts_with(static_cast<char>(Code::true0));
    for (const char flag : bytes.rest().substr(is_settled ? 1 : 0)) {
      if (flag != static_cast<char>(Code::null) && flag != static_cast<char>(Code::false0)) {
        return false;
      }
    }
    handle = link;
    delivery_id = id;
    settled = is_settled;
    return true;
  }
};

/// The start of each frame of one delivery. It has one size, so that a message can be written
/// before its length is known. The tag is the delivery's id.
struct TransferHead {
  static constexpr std::size_t kBytes = kFrameHeaderBytes + 25;

  std::uint16_t channel = 0;
  std::uint32_t handle = 0;
  std::uint32_t delivery_id = 0;
  bool settled = false;

  /// Fills `kBytes`.
  void store(char* at, std::size_t payload_bytes, bool more) const {
    constexpr std::string_view kBlank{"\x00\x53\x14\xC0\x14\x06\x70....\x70....\xA0\x04....\x43",
                                      23};
    store_frame_header(at, kBytes + payload_bytes, FrameType::amqp, channel);
    at += kFrameHeaderBytes;
    kBlank.copy(at, kBlank.size());
    amqp::store(at + 7, handle);
    amqp::store(at + 12, delivery_id);
    amqp::store(at + 18, delivery_id);
    at[23] = static_cast<char>(settled ? Code::true0 : Code::false0);
    at[24] = static_cast<char>(more ? Code::true0 : Code::false0);
  }
};

/// A delivery's state.
struct Outcome {
  Type type = Type::unknown;  ///< `unknown` if there is none.
  Condition error;            ///< Of `rejected`.
  bool failed = false;        ///< These three are of `modified`.
  bool undeliverable = false;
  Value annotations;

  [[nodiscard]] bool read(const Value& value);
  /// Leaves out what `modified` may have.
  void write(Writer& writer) const;
};

struct Disposition {
  bool role = kReceiver;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  bool settled = false;
  Outcome outcome;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

struct Detach {
  std::uint32_t handle = 0;
  bool closed = false;
  Condition error;

  [[nodiscard]] bool read(const Value& value);
  void write(Writer& writer) const;
};

/// An `end` or a `close`.
struct Ending {
  Type type = Type::end;
  Condition error;

  void write(Writer& writer) const;
};

void write_performative(Buffer& out, std::uint16_t channel, const auto& performative) {
  write_frame(out, FrameType::amqp, channel, [&](Writer& writer) { performative.write(writer); });
}

}  // namespace waybill::amqp10
