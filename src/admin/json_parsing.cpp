#include "admin/json_parsing.h"

#include <algorithm>
#include <boost/json/stream_parser.hpp>
#include <memory>

#include "admin/refusal.h"
#include "base/files.h"

namespace waybill::admin {
namespace {

/// Charges what is allocated, for as long as `memory` lives. What was charged then stays so.
class ChargedMemory final : public boost::json::memory_resource {
 public:
  explicit ChargedMemory(std::weak_ptr<http::Reservation> memory) : memory_(std::move(memory)) {}

 private:
  static constexpr std::size_t kAllocationOverhead = 16;

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    if (const auto memory = memory_.lock()) memory->grow(bytes + kAllocationOverhead);
    return ::operator new(bytes);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    ::operator delete(block);
    if (const auto memory = memory_.lock()) memory->shrink(bytes + kAllocationOverhead);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::weak_ptr<http::Reservation> memory_;
};

boost::json::value parse_value(std::string_view text, const boost::json::storage_ptr& storage) {
  boost::json::stream_parser parser(storage, {.max_depth = kJsonDepthMax});
  parser.reset(storage);
  boost::json::error_code error;
  const std::size_t read = parser.write(text, error);
  if (!error) parser.finish(error);
  if (error) {
    throw bad_request("not JSON in UTF-8: {} on line {}", error.message(),
                      std::ranges::count(text.substr(0, read), '\n') + 1);
  }
  return parser.release();
}

}  // namespace

boost::json::object parse_object(std::string_view text, http::Reservation* memory) {
  text = without_byte_order_mark(text);
  if (text.empty()) return {};
  // Charging ends with the parse. Copies of the values may be made on the core, which cannot wait.
  const std::shared_ptr<http::Reservation> lent(memory, [](auto* /*not_owned*/) {});
  boost::json::value value =
      parse_value(text, boost::json::make_shared_resource<ChargedMemory>(lent));
  if (!value.is_object()) throw bad_request("the JSON must be an object");
  return std::move(value.get_object());
}

}  // namespace waybill::admin
