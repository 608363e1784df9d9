#include "base/dialer.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <optional>
#include <system_error>

namespace waybill {
namespace {

using std::chrono::microseconds;

constexpr std::chrono::milliseconds kHeadStartMax{250};

std::string errno_text(int number) { return std::generic_category().message(number); }

/// Connection attempts that run side by side, behind one descriptor that can be waited for.
class ConnectRace {
 public:
  struct Outcome {
    const addrinfo* address;
    Descriptor socket;
    int error;
  };

  /// Returns an outcome only if the attempt fails at once.
  [[nodiscard]] std::optional<Outcome> start(const addrinfo* address) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int fd = socket.get();
    const bool started =
        fd >= 0 &&
        (::connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS) &&
        watch(fd, EPOLLOUT);
    if (!started) {
      return Outcome{address, Descriptor(), errno};
    }
    attempts_.emplace(fd, Outcome{address, std::move(socket), 0});
    return std::nullopt;
  }

  /// The next attempt to end, or nothing after `limit`. A limit of zero is none.
  [[nodiscard]] std::optional<Outcome> wait(microseconds limit, const AwaitReady& await) {
    const itimerspec expiry{.it_value = {.tv_nsec = std::chrono::nanoseconds(limit).count()}};
    ::timerfd_settime(timer_.get(), 0, &expiry, nullptr);
    epoll_event event{};
    while (::epoll_wait(epoll_.get(), &event, 1, 0) != 1) {
      await(epoll_.get(), POLLIN);
    }
    auto ended = attempts_.extract(event.data.fd);
    if (!ended) {
      return std::nullopt;
    }
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, ended.key(), nullptr);
    socklen_t size = sizeof(int);
    ::getsockopt(ended.key(), SOL_SOCKET, SO_ERROR, &ended.mapped().error, &size);
    return std::move(ended.mapped());
  }

  /// Call it first. False, with `errno`, if the process is out of descriptors.
  [[nodiscard]] bool open() {
    epoll_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
    timer_ = Descriptor(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    return epoll_.get() >= 0 && timer_.get() >= 0 && watch(timer_.get(), EPOLLIN);
  }

 private:
  [[nodiscard]] bool watch(int fd, std::uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = fd}};
    return ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  }

  Descriptor epoll_;
  Descriptor timer_;
  std::map<int, Outcome> attempts_;
};

Parsed<std::shared_ptr<addrinfo>> resolve(const HostPort& target) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          ::getaddrinfo(target.host.c_str(), std::to_string(target.port).c_str(), &hints, &found)) {
    return tl::unexpected<std::string>(::gai_strerror(error));
  }
  return std::shared_ptr<addrinfo>(found, ::freeaddrinfo);
}

}  // namespace

std::vector<std::string> numeric_addresses(const std::string& host) {
  std::vector<std::string> addresses;
  const auto resolved = resolve({host}).value_or(nullptr);
  for (const addrinfo* address = resolved.get(); address != nullptr; address = address->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (::getnameinfo(address->ai_addr, address->ai_addrlen, text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

Dialer::Dialer(const HostPort& target, std::chrono::milliseconds timeout) {
  auto resolved = resolve(target);
  if (!resolved) {
    failure_ = resolved.error();
    return;
  }
  resolved_ = std::move(*resolved);
  for (const addrinfo* address = resolved_.get(); address != nullptr; address = address->ai_next) {
    addresses_.push_back(address);
  }
  // The last address starts with half of the time-out left.
  head_start_ = std::clamp(timeout / (2 * std::ssize(addresses_)), std::chrono::milliseconds{1},
                           kHeadStartMax);
}

Parsed<Descriptor> Dialer::connect(const AwaitReady& await) {
  ConnectRace race;
  if (!race.open()) {
    return tl::unexpected(errno_text(errno));
  }
  for (auto next = addresses_.begin(); !addresses_.empty();) {
    auto outcome = next != addresses_.end() ? race.start(*next++) : std::nullopt;
    if (!outcome) {
      outcome = race.wait(next != addresses_.end() ? head_start_ : microseconds{}, await);
    }
    if (!outcome) {
      continue;
    }
    addresses_.remove(outcome->address);
    if (outcome->error == 0) {
      const int on = 1;
      ::setsockopt(outcome->socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      return std::move(outcome->socket);
    }
    failure_ = errno_text(outcome->error);
  }
  return tl::unexpected(failure_);
}

}  // namespace waybill
