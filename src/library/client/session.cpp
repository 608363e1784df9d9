#include "library/client/session.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "base/text.h"
#include "library/client/topology.h"

namespace waybill::client {
namespace {

/// Publishers pause while this much is waiting for the socket.
constexpr std::size_t kBacklogBytesMax = 256 << 10;

constexpr std::chrono::seconds kElectionTime{10};

thread_local const Session* own_session = nullptr;

Descriptor make_wake_fd() {
  Descriptor fd(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (fd.get() < 0) {
    throw Error("cannot connect: " + std::generic_category().message(errno));
  }
  return fd;
}

void block_sigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

/// Between half of `wait` and all of it, so that clients do not come back in step.
std::chrono::milliseconds jittered(std::chrono::milliseconds wait) {
  const std::int64_t noise = Clock::now().time_since_epoch().count();
  return wait - std::chrono::milliseconds(noise % (wait.count() / 2 + 1));
}

}  // namespace

Session::Session(std::string_view urls, ConnectionOptions options)
    : options_(std::move(options)),
      addresses_(parse_addresses(urls, options_)),
      wake_fd_(make_wake_fd()),
      topology_(std::make_shared<Topology>(*this)) {
  attach(topology_);
  std::future<void> login = first_login_.get_future();
  thread_ = std::thread(&Session::run, this);
  try {
    login.get();
  } catch (...) {
    thread_.join();
    throw;
  }
}

Session::~Session() {
  stopping_ = true;
  wake();
  thread_.join();
}

void Session::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  wake();
}

void Session::wake() {
  if (!woken_.exchange(true)) {
    eventfd_write(wake_fd_.get(), 1);
  }
}

void Session::attach(std::shared_ptr<Channel> channel) {
  post([this, channel = std::move(channel)] {
    auto slot = std::ranges::find(channels_, nullptr);
    if (slot == channels_.end()) {
      slot = channels_.emplace(slot);
    }
    *slot = channel;
    channel->set_number(static_cast<std::uint16_t>(slot - channels_.begin() + 1));
  });
}

void Session::log(std::string_view line) const {
  const std::string safe = printable(line);
  if (options_.log) {
    options_.log(safe);
  } else {
    std::fprintf(stderr, "waybill: %s\n", safe.c_str());
  }
}

bool Session::on_own_thread() const { return own_session == this; }

void Session::require_may_block() const {
  if (on_own_thread()) {
    throw std::logic_error("a blocking call was made on the connection's thread");
  }
}

std::string Session::trouble() const {
  if (!socket_) {
    return outage_;
  }
  return blocked_ ? "the broker is blocking publishers: " + *blocked_ : "the broker did not answer";
}

void Session::run() {
  own_session = this;
  block_sigpipe();
  try {
    connect();
  } catch (...) {
    first_login_.set_exception(std::current_exception());
    return;
  }
  first_login_.set_value();
  while (socket_) {
    Closure closure = serve();
    closure.whole_connection = true;
    closure.reason = fmt::format("lost the connection to {}: {}",
                                 addresses_[address_index_].url.redacted(), closure.reason);
    connected_ = false;
    socket_.reset();
    blocked_.reset();
    outage_ = closure.reason;
    for (const auto& channel : channels_) {
      if (channel) {
        channel->on_loss(closure);
      }
    }
    if (!stopping_) {
      log(outage_);
      reconnect();
    }
  }
}

void Session::connect() {
  std::string reasons;
  int code = 0;
  for (std::size_t tried = 0; tried < addresses_.size() && !stopping_; ++tried) {
    const Address& address = addresses_[address_index_];
    try {
      socket_ =
          FrameSocket::open(address, options_.name, std::bind_front(&Session::idle_until, this));
      extensions_ = socket_->has_extensions();
      connected_ = true;
      topology_->declare_again();
      return;
    } catch (const Error& error) {
      reasons += fmt::format("{}{}: {}", reasons.empty() ? "" : "; ", address.url.redacted(),
                             error.what());
      code = std::max(code, error.code());
    }
    address_index_ = (address_index_ + 1) % addresses_.size();
  }
  throw Error(printable("cannot connect to " + reasons), code);
}

void Session::reconnect() {
  address_index_ = (address_index_ + 1) % addresses_.size();
  auto wait = std::max(options_.reconnect_wait_min, std::chrono::milliseconds{1});
  const auto wait_max = std::max(wait, options_.reconnect_wait_max);
  while (!stopping_) {
    idle_until(-1, 0, after(Clock::now(), jittered(wait)));
    try {
      connect();
      settled_at_ = Clock::now() + kElectionTime;
      log("connected again to " + addresses_[address_index_].url.redacted());
      return;
    } catch (const Error& error) {
      if (std::exchange(outage_, error.what()) != error.what() && !stopping_) {
        log(outage_);
      }
    }
    wait = std::min(wait * 2, wait_max);
  }
}

Closure Session::serve() {
  Time close_by = kNever;
  try {
    while (true) {
      if (auto closure = dispatch_frames()) {
        return *closure;
      }
      Time next = close_by;
      if (close_by == kNever) {
        has_room_ = socket_->out().size() < kBacklogBytesMax;
        next = take_turns();
        next = std::min(next, socket_->keep_alive(Clock::now()));
        if (stopping_) {
          amqp::write_method(socket_->out(), 0, amqp::ConnectionClose{});
          next = close_by = after(Clock::now(), addresses_[address_index_].connect_timeout);
        }
      } else if (Clock::now() >= close_by) {
        return {};
      }
      socket_->flush();
      const bool wants_room = !has_room_ || !socket_->out().empty();
      has_room_ = true;
      const short events = poll_once(socket_->fd(), wants_room ? POLLIN | POLLOUT : POLLIN, next);
      if ((events & ~POLLOUT) != 0) {
        socket_->receive();
      }
    }
  } catch (const Error& error) {
    return {.reason = error.what()};
  }
}

std::optional<Closure> Session::dispatch_frames() {
  while (const auto frame = socket_->next_frame()) {
    if (frame->channel == 0) {
      if (auto closure = on_connection_method(frame->payload)) {
        return closure;
      }
    } else if (frame->channel <= channels_.size() && channels_[frame->channel - 1]) {
      channels_[frame->channel - 1]->on_frame(*frame);
    }
  }
  return std::nullopt;
}

std::optional<Closure> Session::on_connection_method(std::string_view payload) {
  switch (amqp::peek_method_id(payload)) {
    case amqp::ConnectionClose::kId: {
      const auto close = expect(amqp::decode<amqp::ConnectionClose>(payload));
      amqp::write_method(socket_->out(), 0, amqp::ConnectionCloseOk{});
      socket_->flush();
      const bool objection = close.failed_method != 0 &&
                             close.reply_code != amqp::ReplyCode::connection_forced &&
                             close.reply_code != amqp::ReplyCode::internal_error;
      return Closure{objection ? static_cast<int>(close.reply_code) : 0,
                     std::string(close.reply_text), close.failed_method};
    }
    case amqp::ConnectionCloseOk::kId:
      return Closure{};
    case amqp::ConnectionBlocked::kId:
      blocked_ = expect(amqp::decode<amqp::ConnectionBlocked>(payload)).reason;
      log(trouble());
      break;
    case amqp::ConnectionUnblocked::kId:
      blocked_.reset();
      log("the broker accepts publishes again");
      break;
    default:
      break;
  }
  return std::nullopt;
}

Time Session::take_turns() {
  woken_ = false;
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
  }
  for (const auto& task : tasks) {
    task();
  }
  const Time now = Clock::now();
  Time next = kNever;
  for (auto& channel : channels_) {
    if (channel) {
      const bool may_open = socket_ && (channel == topology_ || topology_->restored());
      next = std::min(next, channel->turn(now, may_open));
      if (channel->finished()) {
        channel.reset();
      }
    }
  }
  return next;
}

short Session::poll_once(int fd, short events, Time deadline) {
  using std::chrono::milliseconds;
  const auto wait = std::chrono::ceil<milliseconds>(deadline - Clock::now());
  const auto bounded = std::clamp<milliseconds>(wait, {}, std::chrono::hours{1});
  std::array<pollfd, 2> watched{{{fd, events, 0}, {wake_fd_.get(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(bounded.count()));
  if (watched[1].revents != 0) {
    eventfd_t count = 0;
    eventfd_read(wake_fd_.get(), &count);
  }
  return watched[0].revents;
}

bool Session::idle_until(int fd, short events, Time deadline) {
  while (Clock::now() < deadline) {
    const Time next = take_turns();
    if (stopping_) {
      break;
    }
    if (poll_once(fd, events, std::min(next, deadline)) != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace waybill::client
