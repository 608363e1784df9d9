#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>

#include "base/buffer.h"
#include "links/message.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::links {

/// The head of a delivery, while a link changes it for the target. What is not changed keeps its
/// bytes. One draft serves all of a link's messages, so that none costs an allocation.
class Draft {
 public:
  /// `head`, and whatever is set from here on by view, must last until `finish`.
  void begin(const Head& head, bool was_redelivered);
  /// Valid until the next `begin`.
  [[nodiscard]] Head finish();

  [[nodiscard]] const amqp::Properties& properties();
  [[nodiscard]] amqp::Properties& edit_properties();

  /// As it was delivered. A missing one has the type `none`.
  [[nodiscard]] amqp::Value header(std::string_view name);
  template <typename T>
  void set_header(std::string_view name, const T& value) {
    remove_header(name);
    added_.add(name, value);
  }
  void remove_header(std::string_view name) { removed_.push_back(name); }
  /// Puts `entry` at the front of a header that is a list of tables, newest first.
  void prepend_to_header(std::string_view name, amqp::Table entry, amqp::Array older);

  std::string_view exchange;
  std::string_view routing_key;
  bool redelivered = false;
  std::int64_t stream_offset = -1;

 private:
  Head head_;
  std::optional<amqp::Properties> parsed_;
  bool is_edited_ = false;
  boost::container::small_vector<std::string_view, 8> removed_;
  amqp::TableBuilder added_;
  amqp::TableBuilder headers_;
  amqp::ArrayBuilder entries_;
  Buffer encoded_;
};

/// Empty unless the value is an array.
[[nodiscard]] inline amqp::Array items_of(const amqp::Value& value) {
  return value.as_array().value_or(amqp::Array());
}

}  // namespace waybill::links
