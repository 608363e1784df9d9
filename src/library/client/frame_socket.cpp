#include "library/client/frame_socket.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/version.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::client {
namespace {

constexpr std::size_t kReadBytes = 128 << 10;
constexpr std::size_t kIdleBufferBytesMax = 4 << 20;
constexpr std::uint32_t kFrameMaxWanted = 128 << 10;
// A header frame cannot be split, so brokers let it outgrow the agreed size.
constexpr std::size_t kFrameBytesAccepted = 16 << 20;
constexpr std::uint16_t kChannelMaxWanted = 65'535;
constexpr std::chrono::seconds kHeartbeatMax{65'535};

std::uint32_t query_number(const std::string& name, const std::string& text) {
  std::uint32_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || end != text.data() + text.size()) {
    throw std::invalid_argument(fmt::format("invalid broker URL: {} must be a whole number", name));
  }
  return number;
}

Address parse_address(std::string_view text, const ConnectionOptions& options) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  auto url = amqp::parse_url(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  if (!url) {
    throw std::invalid_argument(url.error());
  }
  Address address{std::move(*url), options.heartbeat, options.connect_timeout};
  address.open_socket = options.open_socket;
  TlsOptions tls = options.tls;
  for (const auto& [name, value] : address.url.query) {
    if (name == "heartbeat") {
      address.heartbeat = std::chrono::seconds(query_number(name, value));
    } else if (name == "connection_timeout") {
      address.connect_timeout = std::chrono::milliseconds(query_number(name, value));
    } else if (name == "cacertfile") {
      tls.ca_file = value;
    } else if (name == "certfile") {
      tls.cert_file = value;
    } else if (name == "keyfile") {
      tls.key_file = value;
    }
  }
  address.heartbeat = std::clamp(address.heartbeat, {}, kHeartbeatMax);
  if (address.url.tls) {
    address.tls = make_tls_context(tls);
  }
  return address;
}

/// A password may hold commas, so only one that comes before "SCHEME://" separates two URLs.
std::size_t find_separator(std::string_view urls) {
  const std::size_t first = urls.find("://");
  const std::size_t second = first == urls.npos ? first : urls.find("://", first + 1);
  return second == urls.npos ? second : urls.rfind(',', second);
}

std::string client_properties(std::string_view name) {
  amqp::TableBuilder capabilities;
  for (const char* capability : {"publisher_confirms", "basic.nack", "consumer_cancel_notify",
                                 "connection.blocked", "authentication_failure_close"}) {
    capabilities.add(capability, true);
  }
  amqp::TableBuilder properties;
  properties.add("product", "Waybill C++ client").add("version", version());
  properties.add("capabilities", capabilities.view());
  if (!name.empty()) {
    properties.add("connection_name", name);
  }
  return properties.release();
}

bool offers(amqp::Table server_properties, std::string_view capability) {
  const amqp::Value capabilities = server_properties.find("capabilities").value_or(amqp::Value{});
  const auto offer = capabilities.as_table().value_or(amqp::Table()).find(capability);
  return offer && offer->as_bool().value_or(false);
}

/// Zero is the broker's way to say "no limit".
template <typename T>
T agree(T offered, T wanted) {
  return offered == 0 ? wanted : std::min(offered, wanted);
}

void release_if_idle(Buffer& buffer) {
  if (buffer.empty() && buffer.capacity() > kIdleBufferBytesMax) {
    buffer.shrink_to_fit();
  }
}

}  // namespace

std::vector<Address> parse_addresses(std::string_view urls, const ConnectionOptions& options) {
  std::vector<Address> addresses;
  while (true) {
    const std::size_t comma = find_separator(urls);
    addresses.push_back(parse_address(urls.substr(0, comma), options));
    if (comma == urls.npos) {
      return addresses;
    }
    urls.remove_prefix(comma + 1);
  }
}

FrameSocket FrameSocket::open(const Address& address, std::string_view client_name,
                              const WaitUntil& wait_until) {
  Time deadline;
  const AwaitReady await = [&](int fd, short events) {
    if (!wait_until(fd, events, deadline)) {
      throw Error(fmt::format("no answer within {} ms", address.connect_timeout.count()));
    }
  };
  if (address.open_socket) {
    deadline = after(Clock::now(), address.connect_timeout);
    return {Descriptor(address.open_socket()), address, client_name, await};
  }
  Dialer dialer({address.url.host, address.url.port}, address.connect_timeout);
  // What went wrong with an address that accepted says more than that another one did not.
  std::optional<Error> first_failure;
  for (bool accepted = true; accepted;) {
    deadline = after(Clock::now(), address.connect_timeout);
    accepted = false;
    try {
      auto socket = dialer.connect(await);
      if (!socket) {
        throw Error(socket.error());
      }
      accepted = true;
      return {std::move(*socket), address, client_name, await};
    } catch (const Error& error) {
      if (error.code() != 0) {
        throw;
      }
      first_failure = first_failure.value_or(error);
    }
  }
  throw Error(*first_failure);
}

FrameSocket::FrameSocket(Descriptor socket, const Address& address, std::string_view client_name,
                         const AwaitReady& await)
    : transport_(std::move(socket), address.url.host, address.tls.get(), await),
      heartbeat_(address.heartbeat) {
  log_in(address.url, client_name, await);
}

template <typename Method>
Method FrameSocket::await_method(const AwaitReady& await) {
  while (true) {
    const auto frame = next_frame();
    if (!frame) {
      flush();
      await(fd(), out_.empty() ? POLLIN : POLLIN | POLLOUT);
      receive();
    } else if (amqp::peek_method_id(frame->payload) == amqp::ConnectionClose::kId) {
      const auto close = expect(amqp::decode<amqp::ConnectionClose>(frame->payload));
      const bool passing = close.reply_code == amqp::ReplyCode::connection_forced ||
                           close.reply_code == amqp::ReplyCode::internal_error;
      throw Error(std::string(close.reply_text), passing ? 0 : static_cast<int>(close.reply_code));
    } else if (frame->type != amqp::FrameType::heartbeat) {
      return expect(amqp::decode<Method>(frame->payload));
    }
  }
}

void FrameSocket::log_in(const amqp::Url& url, std::string_view client_name,
                         const AwaitReady& await) {
  out_.append(amqp::kProtocolHeader);
  const amqp::Table offered = await_method<amqp::ConnectionStart>(await).server_properties;
  extensions_ = offers(offered, "waybill_extensions");
  failure_notes_ = offers(offered, amqp::kFailureNotesCapability);

  const std::string properties = client_properties(client_name);
  const std::string login = '\0' + url.user + '\0' + url.password;
  amqp::write_method(out_, 0, amqp::ConnectionStartOk{amqp::Table(properties), "PLAIN", login});

  const auto tune = await_method<amqp::ConnectionTune>(await);
  channel_max_ = agree(tune.channel_max, kChannelMaxWanted);
  frame_max_ = std::max(agree(tune.frame_max, kFrameMaxWanted), amqp::kFrameMaxMin);
  const auto seconds = static_cast<std::uint16_t>(heartbeat_ / std::chrono::seconds{1});
  amqp::write_method(out_, 0, amqp::ConnectionTuneOk{channel_max_, frame_max_, seconds});
  amqp::write_method(out_, 0, amqp::ConnectionOpen{url.vhost});
  await_method<amqp::ConnectionOpenOk>(await);
}

void FrameSocket::flush() {
  while (!out_.empty()) {
    const std::size_t count = transport_.write(out_.view());
    if (count == 0) {
      return;
    }
    out_.consume(count);
  }
}

void FrameSocket::receive() {
  const std::size_t count = transport_.read(in_.reserve(kReadBytes), kReadBytes);
  if (count > 0) {
    in_.commit(count);
    last_heard_ = Clock::now();
  }
}

std::optional<amqp::Frame> FrameSocket::next_frame() {
  const amqp::Split split = amqp::split_frame(in_.view(), kFrameBytesAccepted);
  if (split.status == amqp::SplitStatus::need_more) {
    return std::nullopt;
  }
  if (split.status != amqp::SplitStatus::complete) {
    throw Error("the answer is not AMQP 0-9-1; check the port, and amqp:// or amqps://");
  }
  in_.consume(split.size);
  return split.frame;
}

Time FrameSocket::keep_alive(Time now) {
  if (heartbeat_.count() == 0) {
    return kNever;
  }
  if (now >= last_heard_ + 2 * heartbeat_) {
    receive();  // It may be this process that was paused.
    if (now >= last_heard_ + 2 * heartbeat_) {
      throw Error(fmt::format("no heartbeat for {} s", 2 * heartbeat_.count() / 1'000));
    }
    return now;
  }
  if (now >= last_beat_ + heartbeat_ / 2) {
    last_beat_ = now;
    release_if_idle(out_);
    amqp::write_heartbeat(out_);
  }
  return std::min(last_heard_ + 2 * heartbeat_, last_beat_ + heartbeat_ / 2);
}

}  // namespace waybill::client
