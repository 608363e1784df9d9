#include "base/check.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/properties.h"

namespace waybill::amqp {
namespace {

/// Encoding drops reserved fields and unused bits, so only a second round must change nothing.
template <typename Method>
void check_method(std::string_view payload) {
  if (const auto method = decode<Method>(payload)) {
    Buffer first;
    Buffer second;
    write_method(first, 1, *method);
    const auto again = decode<Method>(split_frame(first.view(), first.size()).frame.payload);
    check(again.has_value(), "an encoded method decodes");
    write_method(second, 1, *again);
    check(first.view() == second.view(), "a method survives encoding");
  }
}

template <typename... Methods>
void check_any_method(std::string_view payload, MethodList<Methods...> /*unused*/) {
  const MethodId id = peek_method_id(payload);
  ((id == Methods::kId ? check_method<Methods>(payload) : void()), ...);
}

void check_header(std::string_view payload) {
  const auto header = decode_content_header(payload);
  Properties properties;
  if (header && parse_properties(header->properties, properties)) {
    check(view_properties(encode_properties(properties)) == properties,
          "properties survive encoding");
  }
}

}  // namespace
}  // namespace waybill::amqp

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace waybill::amqp;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  while (true) {
    const Split split = split_frame(input, kFrameMaxMin);
    if (split.status != SplitStatus::complete && split.status != SplitStatus::bad_end) {
      return 0;
    }
    // A bad end byte is let through, since few random inputs would get past it.
    if (split.frame.type == FrameType::method) {
      check_any_method(split.frame.payload, AllMethods());
    } else if (split.frame.type == FrameType::header) {
      check_header(split.frame.payload);
    }
    input.remove_prefix(split.size);
  }
}
