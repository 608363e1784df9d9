#include "links/ends/client_handshake.h"

#include <algorithm>

#include "base/version.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::links {
namespace {

/// To either side of a handshake, 0 is no limit.
template <typename T>
T lower_limit(T one, T other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

std::string login_response(const Address& address) {
  const amqp::Url& url = address.url;
  if (address.mechanism == "EXTERNAL") return {};
  if (address.mechanism == "PLAIN") return '\0' + url.user + '\0' + url.password;
  return amqp::TableBuilder().add("LOGIN", url.user).add("PASSWORD", url.password).release();
}

}  // namespace

ClientHandshake::ClientHandshake(const Address& address, std::string_view connection_name,
                                 Buffer& out)
    : address_(address), connection_name_(connection_name), out_(out) {
  out_.append(amqp::kProtocolHeader);
}

amqp::Result<> ClientHandshake::on(const amqp::ConnectionStart& start) {
  if (fmt::format(" {} ", start.mechanisms).find(' ' + address_.mechanism + ' ') ==
      std::string::npos) {
    return amqp::fail(amqp::ReplyCode::access_refused, "the broker offers no login by {}",
                      address_.mechanism);
  }
  const auto property = [&](std::string_view name) {
    return start.server_properties.find(name).value_or(amqp::Value());
  };
  const amqp::Table offered = property("capabilities").as_table().value_or(amqp::Table());
  peer_ = {std::string(property("cluster_name").as_string().value_or("")),
           offered.find("waybill_extensions").has_value(),
           offered.find(amqp::kLinksCapability).has_value()};

  amqp::TableBuilder capabilities;
  for (const char* name :
       {"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "authentication_failure_close"}) {
    capabilities.add(name, true);
  }
  amqp::TableBuilder properties;
  properties.add("capabilities", capabilities.view())
      .add("connection_name", connection_name_)
      .add("product", "Waybill")
      .add("version", version());
  const std::string response = login_response(address_);
  write_method(out_, 0, amqp::ConnectionStartOk{properties.view(), address_.mechanism, response});
  return {};
}

amqp::Result<> ClientHandshake::on(const amqp::ConnectionTune& tune) {
  frame_max_ =
      lower_limit(tune.frame_max, address_.frame_max != 0 ? address_.frame_max : frame_max_);
  if (frame_max_ < amqp::kFrameMaxMin) {
    return amqp::fail(amqp::ReplyCode::not_allowed, "the broker's frame_max of {} is too low",
                      frame_max_);
  }
  write_method(
      out_, 0,
      amqp::ConnectionTuneOk{lower_limit(tune.channel_max, address_.channel_max), frame_max_,
                             static_cast<std::uint16_t>(address_.heartbeat.count())});
  write_method(out_, 0, amqp::ConnectionOpen{address_.url.vhost});
  return {};
}

}  // namespace waybill::links
