#include "protocol/amqp10/address.h"

#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "session/rights.h"

namespace waybill::protocol::amqp10 {

std::optional<std::string> decode_name(std::string_view encoded) {
  const auto checked = boost::urls::make_pct_string_view(encoded);
  if (!checked || checked->decoded_size() > UINT8_MAX) return std::nullopt;
  return checked->decode();
}

std::string encode_name(std::string_view name) {
  return boost::urls::encode(name, boost::urls::unreserved_chars);
}

Result<Address> Address::parse(std::string_view text) {
  constexpr std::string_view kQueues = "/queues/";
  constexpr std::string_view kExchanges = "/exchanges/";
  const auto segment = [](std::string_view encoded) {
    return encoded.find('/') == std::string_view::npos ? decode_name(encoded) : std::nullopt;
  };
  if (!text.empty() && !text.starts_with('/') && text.size() <= UINT8_MAX) {
    return Address{"", std::string(text)};
  }
  if (text.starts_with(kQueues)) {
    auto queue = segment(text.substr(kQueues.size()));
    if (queue && !queue->empty()) return Address{"", std::move(*queue)};
  } else if (text.starts_with(kExchanges)) {
    const std::string_view rest = text.substr(kExchanges.size());
    const std::size_t slash = std::min(rest.find('/'), rest.size());
    auto exchange = segment(rest.substr(0, slash));
    auto key = segment(rest.substr(std::min(slash + 1, rest.size())));
    if (exchange && key && !exchange->empty() && *exchange != session::kDefaultExchangeAlias) {
      return Address{std::move(*exchange), std::move(*key)};
    }
  }
  return fail(
      Scope::link, condition::kInvalidField,
      "bad address '{}': expected /queues/QUEUE, /exchanges/EXCHANGE[/KEY] or a queue's name",
      text);
}

}  // namespace waybill::protocol::amqp10
