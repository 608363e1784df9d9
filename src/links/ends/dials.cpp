#include "links/ends/dials.h"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>

#include <stdexcept>

#include "base/dialer.h"

namespace waybill::links {
namespace {

constexpr std::size_t kDialsAtOnce = 64;
constexpr int kGiveUpCheckMs = 100;

template <typename T>
T or_throw(Parsed<T> outcome) {
  if (!outcome) throw std::runtime_error(outcome.error());
  return std::move(*outcome);
}

tls::Session shake_hands(const Address& address, int fd, const AwaitReady& await) {
  const tls::Context context = or_throw(tls::client_context(address.files));
  if (!address.verifies) {
    SSL_CTX_set_cert_verify_callback(
        context.get(), [](X509_STORE_CTX* /*chain*/, void* /*unused*/) { return 1; }, nullptr);
  }
  const std::string& name = address.server_name.empty() ? address.url.host : address.server_name;
  return or_throw(tls::connect(context.get(), fd, name, await));
}

Parsed<net::Stream> dial_now(const Address& address, const std::function<bool()>& is_called_off) {
  try {
    Dialer dialer({address.url.host, address.url.port}, address.timeout);
    const auto deadline = std::chrono::steady_clock::now() + address.timeout;
    const AwaitReady await = [&](int fd, short events) {
      for (pollfd wanted{fd, events, 0}; std::chrono::steady_clock::now() < deadline;) {
        if (is_called_off()) break;
        if (::poll(&wanted, 1, kGiveUpCheckMs) == 1) return;
      }
      throw std::runtime_error(fmt::format("no answer within {} ms", address.timeout.count()));
    };
    Descriptor socket = or_throw(dialer.connect(await));
    tls::Session session = address.url.tls ? shake_hands(address, socket.get(), await) : nullptr;
    return net::Stream(std::move(socket), std::move(session));
  } catch (const std::exception& error) {
    return tl::unexpected<std::string>(error.what());
  }
}

}  // namespace

std::shared_ptr<Dials::Dial> Dials::start(const Address& address, std::function<void()> on_ended) {
  auto dial = std::make_shared<Dial>(Dial{std::move(on_ended)});
  waiting_.push_back({address, dial});
  start_waiting();
  return dial;
}

void Dials::start_waiting() {
  workers_.remove_if([](const Worker& worker) { return worker.done.load(); });
  for (; !waiting_.empty() && workers_.size() < kDialsAtOnce; waiting_.pop_front()) {
    if (waiting_.front().dial.expired()) continue;
    Worker& worker = workers_.emplace_back();
    const auto work = [this, &worker, request = waiting_.front()](const std::stop_token& stop) {
      ::pthread_setname_np(::pthread_self(), "wb-dial");
      const auto outcome = std::make_shared<Parsed<net::Stream>>(dial_now(
          request.address, [&] { return stop.stop_requested() || request.dial.expired(); }));
      worker.done = true;
      loop_.post([this, outcome, wanted = request.dial] {
        if (const auto dial = wanted.lock()) {
          dial->outcome = std::move(*outcome);
          dial->on_ended();
        }
        start_waiting();
      });
    };
    try {
      worker.thread = std::jthread(work);
    } catch (const std::system_error& error) {
      workers_.pop_back();
      const auto dial = waiting_.front().dial.lock();
      dial->outcome = tl::unexpected(fmt::format("cannot start a thread: {}", error.what()));
      dial->on_ended();
    }
  }
}

}  // namespace waybill::links
