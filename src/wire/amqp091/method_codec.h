#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "wire/amqp091/error.h"
#include "wire/amqp091/frame.h"
#include "wire/amqp091/table.h"
#include "wire/amqp091/wire.h"

/// Decodes and encodes any struct of methods.h from its list of fields.
namespace waybill::amqp {

/// A class id and a method id, as the four bytes that open a method frame.
using MethodId = std::uint32_t;

[[nodiscard]] constexpr MethodId method_id(std::uint16_t class_id, std::uint16_t method) {
  return (MethodId{class_id} << 16U) | method;
}
[[nodiscard]] constexpr std::uint16_t class_of(MethodId id) {
  return static_cast<std::uint16_t>(id >> 16U);
}

/// The id that a method frame's payload starts with; 0, which no method has, if it is too short.
[[nodiscard]] inline MethodId peek_method_id(std::string_view payload) {
  return Reader(payload).u32();
}

/// In a field list: a string with a 32-bit length. A bare `string_view` is a short string.
struct LongString {
  std::string_view* text;
};

/// In a field list: an argument that AMQP no longer uses. It is skipped, and written as zero.
template <typename Wire>
struct Reserved {};

namespace detail {

class FieldDecoder {
 public:
  explicit FieldDecoder(std::string_view arguments) : reader_(arguments) {}

  void operator()(auto&&... fields) { (read(fields), ...); }

  [[nodiscard]] bool complete() const { return reader_.ok() && reader_.at_end(); }
  /// No method has more than one table.
  [[nodiscard]] Table table() const { return table_; }

 private:
  // Every method's bits are adjacent and fit one byte.
  void read(bool& bit) {
    if (next_bit_ == 1) {
      bits_ = reader_.u8();
    }
    bit = (bits_ & next_bit_) != 0;
    next_bit_ <<= 1U;
  }
  template <std::unsigned_integral T>
  void read(T& integer) {
    integer = reader_.integer<T>();
  }
  void read(ReplyCode& code) { code = static_cast<ReplyCode>(reader_.u16()); }
  void read(std::string_view& text) { text = reader_.short_string(); }
  void read(LongString field) { *field.text = reader_.long_string(); }
  void read(Table& table) { table_ = table = Table(reader_.long_string()); }
  void read(Reserved<LongString> /*unused*/) { reader_.long_string(); }
  template <typename Wire>
  void read(Reserved<Wire> /*unused*/) {
    Wire ignored{};
    read(ignored);
  }

  Reader reader_;
  Table table_;
  unsigned bits_ = 0;
  unsigned next_bit_ = 1;
};

template <typename Sink>
class FieldEncoder {
 public:
  explicit FieldEncoder(Sink& sink) : writer_(sink) {}

  void operator()(const auto&... fields) {
    (add(fields), ...);
    end_bits();
  }

 private:
  void add(bool bit) {
    bits_ |= bit ? next_bit_ : 0;
    next_bit_ <<= 1U;
  }
  void add(const auto& field) {
    end_bits();
    write(field);
  }
  void end_bits() {
    if (next_bit_ != 1) {
      writer_.u8(static_cast<std::uint8_t>(bits_));
      next_bit_ = 1;
    }
  }

  void write(std::unsigned_integral auto integer) { writer_.integer(integer); }
  void write(ReplyCode code) { writer_.u16(static_cast<std::uint16_t>(code)); }
  void write(std::string_view text) { writer_.short_string(text); }
  void write(LongString field) { writer_.long_string(*field.text); }
  void write(Table table) { writer_.long_string(table.raw()); }
  void write(Reserved<LongString> /*unused*/) { writer_.long_string({}); }
  template <typename Wire>
  void write(Reserved<Wire> /*unused*/) {
    write(Wire{});
  }

  Writer<Sink> writer_;
  unsigned bits_ = 0;
  unsigned next_bit_ = 1;
};

template <typename Method>
void visit_fields(Method& method, auto&& visit) {
  if constexpr (requires { method.fields(visit); }) {
    method.fields(visit);
  }
}

}  // namespace detail

/// Decodes a whole method payload, whose id the caller has matched, and validates its table.
template <typename Method>
[[nodiscard, gnu::flatten]] inline Result<Method> decode(std::string_view payload,
                                                         int nesting_max = kTableNestingDefault) {
  Method method;
  MethodId id = 0;
  detail::FieldDecoder decoder(payload);
  decoder(id);
  detail::visit_fields(method, decoder);
  if (!decoder.complete() || id != Method::kId) [[unlikely]] {
    return fail(ReplyCode::frame_error, "cannot decode {}", Method::kName);
  }
  if (!decoder.table().empty()) {
    if (auto valid = validate(decoder.table(), nesting_max); !valid) {
      return tl::unexpected(std::move(valid.error()));
    }
  }
  return method;
}

/// Appends one method frame. The method must not hold views of `out`.
template <typename Method>
[[gnu::flatten]] inline void write_method(Buffer& out, std::uint16_t channel, Method method) {
  ByteCounter counter{sizeof(MethodId)};
  detail::visit_fields(method, detail::FieldEncoder(counter));
  Cursor payload{append_frame(out, FrameType::method, channel, counter.size)};
  Writer<Cursor>(payload).u32(Method::kId);
  detail::visit_fields(method, detail::FieldEncoder(payload));
}

}  // namespace waybill::amqp
