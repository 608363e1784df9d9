#include "protocol/amqp10/gathering.h"

namespace waybill::protocol::amqp10 {

using session::Admission;

Result<> check_message_size(std::uint64_t bytes, const session::Limits& limits) {
  const auto fits = session::check_body_size(bytes, limits.message_bytes_max);
  if (fits) return {};
  return fail(Scope::session, condition::kMessageSizeExceeded, "{}", fits.error().text);
}

Result<Admission> Gathering::add(std::string_view piece) {
  const session::Limits& limits = session_.sessions().limits();
  if (!arriving_) {
    auto data = wire::Incoming::find_data(piece).value_or(wire::Incoming::Extent());
    if (data.offset + data.size <= piece.size()) data = {piece.size(), 0};
    if (auto fits = check_message_size(data.offset + data.size, limits); !fits)
      return tl::unexpected(std::move(fits.error()));
    const auto admission = session::ArrivingMessage::admit(session_, data.offset, data.size);
    if (!admission) return refuse(admission.error());
    if (*admission != Admission::admitted) return *admission;
    data_offset_ = data.offset;
    message_.properties = piece.substr(0, data.offset);
    arriving_.emplace(session_, owner_, message_, data.size, on_stalled_);
    if (data.size > 0) arriving_->append(piece.substr(data.offset));
    return Admission::admitted;
  }
  const std::string_view data = piece.substr(0, arriving_->missing());
  if (const std::string_view rest = piece.substr(data.size()); !rest.empty()) {
    auto fits = check_message_size(
        message_.properties.size() + arriving_->body_bytes() + rest.size(), limits);
    if (!fits) return tl::unexpected(std::move(fits.error()));
    // It is joined, and then copied to the store.
    const std::uint64_t in_pieces = message_.properties.size() + rest.size();
    if (in_pieces > limits.memory_bytes_max / 4) {
      return fail(
          Scope::link, condition::kResourceLimitExceeded,
          "what follows the first section of a body may take a quarter of memory-max at most");
    }
    const auto admission = arriving_->extend_properties(rest);
    if (!admission) return refuse(admission.error());
    if (*admission != Admission::admitted) return *admission;
  }
  if (!data.empty()) arriving_->append(data);
  return Admission::admitted;
}

Parsed<void> Gathering::read_into(wire::Incoming& incoming) const {
  const int nesting_max = session_.sessions().limits().table_nesting_max;
  const std::string_view around = message_.properties;
  if (arriving_->body_bytes() == 0) return incoming.read(around, nesting_max);
  if (arriving_->missing() > 0)
    return tl::unexpected(std::string("the message ends within its body"));
  return incoming.read(around.substr(0, data_offset_), message_.body_view(),
                       around.substr(data_offset_), nesting_max);
}

}  // namespace waybill::protocol::amqp10
