#include "links/draft.h"

#include <algorithm>

namespace waybill::links {

void Draft::begin(const Head& head, bool was_redelivered) {
  head_ = head;
  exchange = head.exchange;
  routing_key = head.routing_key;
  redelivered = was_redelivered;
  stream_offset = -1;
  parsed_.reset();
  is_edited_ = false;
  removed_.clear();
  added_.clear();
}

const amqp::Properties& Draft::properties() {
  if (!parsed_) parsed_ = amqp::view_properties(head_.properties);
  return *parsed_;
}

amqp::Properties& Draft::edit_properties() {
  (void)properties();
  is_edited_ = true;
  return *parsed_;
}

amqp::Value Draft::header(std::string_view name) {
  return properties().headers.value_or(amqp::Table()).find(name).value_or(amqp::Value());
}

void Draft::prepend_to_header(std::string_view name, amqp::Table entry, amqp::Array older) {
  entries_.clear();
  entries_.add(entry);
  for (const amqp::Value item : older) entries_.add(item);
  set_header(name, entries_.view());
}

Head Draft::finish() {
  if (!removed_.empty()) {
    headers_.clear();
    for (const amqp::Field field : properties().headers.value_or(amqp::Table())) {
      if (std::ranges::find(removed_, field.name) == removed_.end()) headers_.add(field);
    }
    for (const amqp::Field field : added_.view()) headers_.add(field);
    edit_properties().headers = headers_.empty() ? std::nullopt : std::optional(headers_.view());
  }
  if (!is_edited_) return {exchange, routing_key, head_.properties, head_.body_bytes};
  encoded_.clear();
  amqp::write_properties(encoded_, *parsed_);
  return {exchange, routing_key, encoded_.view(), head_.body_bytes};
}

}  // namespace waybill::links
