#include "net/io_threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "base/machine.h"

namespace waybill::net {
namespace {

/// Each side may get about this far ahead of the other.
constexpr std::size_t kPipeBytes = 128U << 10U;
/// The same, once a quarter of the ledger's account is used.
constexpr std::size_t kNarrowPipeBytes = 4U << 10U;

}  // namespace

/// The pipes that one thread should look at.
class IoThreads::Mailbox {
 public:
  explicit Mailbox(EventLoop& loop) : loop_(loop) {}

  void add(std::shared_ptr<Pipe> pipe) {
    std::unique_lock lock(mutex_);
    const bool first = pipes_.empty();
    pipes_.push_back(std::move(pipe));
    lock.unlock();
    if (first) loop_.wake();
  }

  std::vector<std::shared_ptr<Pipe>> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(pipes_, {});
  }

 private:
  EventLoop& loop_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Pipe>> pipes_;
};

/// One socket between its two threads.
class IoThreads::Pipe final : public EventLoop::Watcher, public std::enable_shared_from_this<Pipe> {
 public:
  Pipe(Stream stream, Mailbox& core, Mailbox& io, Ledger& ledger)
      : stream_(std::move(stream)),
        core_(core),
        io_(io),
        ledger_(ledger),
        input_charge_(ledger.charge(Account::backlog, 0)),
        output_charge_(ledger.charge(Account::output, 0)) {}

  // With the mutex held, from either thread.

  void tell_core() {
    if (!std::exchange(core_told, true)) core_.add(shared_from_this());
  }
  void tell_io() {
    if (!std::exchange(io_told_, true)) io_.add(shared_from_this());
  }
  [[nodiscard]] std::size_t width(Account account) const {
    return ledger_.used(account) < ledger_.limit(account) / 4 ? kPipeBytes : kNarrowPipeBytes;
  }
  [[nodiscard]] bool takes_output() const { return outbox.size() < width(Account::output); }
  void update_charges() {
    input_charge_.resize(inbox.capacity());
    output_charge_.resize(outbox.capacity() + sending_bytes_);
  }

  // For the I/O thread.

  void join(EventLoop& loop) {
    loop.watch(stream_->fd(), EPOLLIN | EPOLLOUT | EPOLLET, *this);
    coalescing_.emplace(loop, *stream_, *this);
  }

  void on_ready(std::uint32_t events) override {
    readable_ |= (events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0 || stream_->read_wants_write();
    const std::lock_guard lock(mutex);
    if ((events & (EPOLLERR | EPOLLHUP)) != 0) hung_up = true;
    tell_io();
  }

  /// Writes and reads once. False when the socket has been closed.
  bool pump(Buffer& received) {
    std::unique_lock lock(mutex);
    io_told_ = false;
    const bool took_output = sending_.empty() && !outbox.empty();
    if (took_output) sending_ = std::exchange(outbox, {});
    sending_bytes_ = sending_.capacity();
    const std::size_t read_bytes = width(Account::backlog);
    inbox_is_full = inbox.size() >= read_bytes;
    const bool reads = readable_ && !closed && !stream_->ended() && !inbox_is_full;
    lock.unlock();

    stream_->send(sending_);
    if (sending_.empty() || stream_->broken()) sending_ = {};
    received.clear();
    if (reads) read(received, read_bytes);

    lock.lock();
    if (!received.empty() && !std::exchange(has_received_, true)) {
      certified_name = stream_->certified_name();
    }
    inbox.append(received.view());
    sending_bytes_ = sending_.capacity();
    update_charges();
    const bool more_output = sending_.empty() && !outbox.empty();
    if (more_output || (reads && readable_)) tell_io();
    if (ends_output && sending_.empty() && outbox.empty()) {
      ends_output = false;
      stream_->end_output();
    }
    const bool news = !received.empty() || ended != stream_->ended() || hung_up;
    ended = stream_->ended();
    broken = stream_->broken();
    if (news || (took_output && (wanted & EPOLLOUT) != 0)) tell_core();
    if (!closed || more_output) return true;
    io_told_ = true;
    coalescing_.reset();
    stream_.reset();
    return false;
  }

  [[nodiscard]] bool is_open() const { return stream_.has_value(); }

  std::mutex mutex;
  Buffer inbox;
  Buffer outbox;
  bool inbox_is_full = false;  ///< So the I/O thread has stopped reading.
  bool ended = false;
  bool broken = false;
  bool hung_up = false;
  std::uint32_t wanted = EPOLLIN;
  bool ends_output = false;
  bool closed = false;
  bool core_told = false;
  std::optional<std::string> certified_name;

  // For the core thread.
  EventLoop::Watcher* watcher = nullptr;

 private:
  /// Edges come only for new bytes, so reading goes on until it yields none, or the socket rests.
  void read(Buffer& into, std::size_t limit) {
    const std::size_t bytes = stream_->receive(into, limit);
    const bool rests =
        coalescing_->on_read(std::chrono::steady_clock::now(), bytes, bytes >= limit);
    readable_ = bytes > 0 && !rests;
  }

  std::optional<Stream> stream_;
  std::optional<ReadCoalescing> coalescing_;
  Mailbox& core_;
  Mailbox& io_;
  Ledger& ledger_;
  Ledger::Charge input_charge_;
  Ledger::Charge output_charge_;
  bool io_told_ = false;
  Buffer sending_;
  std::size_t sending_bytes_ = 0;  ///< Its memory, for the thread that may not look at it.
  bool readable_ = false;
  bool has_received_ = false;
};

class IoThreads::Thread {
 public:
  Thread() : mailbox_(loop_), thread_([this] { run(); }) {}
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() {
    stopping_ = true;
    loop_.wake();
    thread_.join();
  }

  [[nodiscard]] Mailbox& mailbox() { return mailbox_; }

  void catch_up() {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> end = done->get_future();
    loop_.post([this, done] {
      loop_.tick();
      turn({});
      // That may have used up a wake-up that was meant for the next turn.
      loop_.wake();
      done->set_value();
    });
    end.wait();
  }

 private:
  void run() {
    ::pthread_setname_np(::pthread_self(), "wb-io");
    while (!stopping_ || !pipes_.empty()) {
      turn(std::chrono::hours(1));
      loop_.run_posted();
    }
  }

  void turn(std::chrono::nanoseconds timeout) {
    EventLoop::hand_out(loop_.wait(timeout));
    for (const auto& pipe : mailbox_.take()) {
      if (!pipe->is_open()) continue;
      if (pipes_.insert(pipe).second) pipe->join(loop_);
      if (!pipe->pump(received_)) pipes_.erase(pipe);
    }
  }

  EventLoop loop_;
  std::atomic<bool> stopping_ = false;
  Mailbox mailbox_;
  std::set<std::shared_ptr<Pipe>> pipes_;
  Buffer received_;
  std::thread thread_;
};

class IoThreads::ThreadedSocket final : public Socket {
 public:
  explicit ThreadedSocket(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {
    const std::lock_guard lock(pipe_->mutex);
    pipe_->tell_io();
  }
  ThreadedSocket(const ThreadedSocket&) = delete;
  ThreadedSocket& operator=(const ThreadedSocket&) = delete;
  ~ThreadedSocket() override {
    pipe_->watcher = nullptr;
    const std::lock_guard lock(pipe_->mutex);
    pipe_->closed = true;
    pipe_->wanted = 0;  // Or room that nobody uses would be offered for ever.
    pipe_->tell_io();
  }

  std::size_t receive(Buffer& into, std::size_t limit) override {
    const std::lock_guard lock(pipe_->mutex);
    Buffer& inbox = pipe_->inbox;
    if (pipe_->inbox_is_full) pipe_->tell_io();
    const auto bytes = inbox.view().substr(0, limit);
    into.append(bytes);
    inbox.consume(bytes.size());
    inbox.empty() ? inbox.shrink_to_fit() : pipe_->tell_core();
    pipe_->update_charges();
    status_ = {pipe_->ended && inbox.empty(), pipe_->broken};
    return bytes.size();
  }

  void send(Buffer& from) override {
    const std::lock_guard lock(pipe_->mutex);
    status_.broken = pipe_->broken;
    if (!pipe_->takes_output()) return;
    // Each client that does not read holds two such pieces.
    const std::size_t width = pipe_->width(Account::output);
    const auto bytes = from.view().substr(0, width == kNarrowPipeBytes ? width : 4 * width);
    pipe_->outbox.append(bytes);
    from.consume(bytes.size());
    pipe_->update_charges();
    pipe_->tell_io();
  }

  void end_output() override {
    const std::lock_guard lock(pipe_->mutex);
    pipe_->ends_output = true;
    pipe_->tell_io();
  }

  void watch(std::uint32_t events) override {
    const std::lock_guard lock(pipe_->mutex);
    pipe_->wanted = events;
    pipe_->tell_core();
  }

  [[nodiscard]] Status status() const override { return status_; }

  [[nodiscard]] std::optional<std::string> certified_name() const override {
    const std::lock_guard lock(pipe_->mutex);
    return pipe_->certified_name;
  }

 private:
  std::shared_ptr<Pipe> pipe_;
  Status status_;
};

IoThreads::IoThreads(EventLoop& core, std::size_t count, Ledger& ledger)
    : ledger_(ledger), core_(std::make_unique<Mailbox>(core)) {
  while (threads_.size() < count) threads_.push_back(std::make_unique<Thread>());
}

IoThreads::~IoThreads() = default;

std::unique_ptr<Socket> IoThreads::adopt(Stream stream, EventLoop::Watcher& watcher) {
  Thread& thread = *threads_[adopted_++ % threads_.size()];
  auto pipe = std::make_shared<Pipe>(std::move(stream), *core_, thread.mailbox(), ledger_);
  pipe->watcher = &watcher;
  return std::make_unique<ThreadedSocket>(std::move(pipe));
}

void IoThreads::catch_up() {
  for (const auto& thread : threads_) thread->catch_up();
}

void IoThreads::hand_out() {
  for (const auto& pipe : core_->take()) {
    std::unique_lock lock(pipe->mutex);
    pipe->core_told = false;
    std::uint32_t events = pipe->hung_up ? EPOLLHUP : 0U;
    if (!pipe->inbox.empty() || pipe->ended) events |= pipe->wanted & EPOLLIN;
    if (pipe->takes_output()) events |= pipe->wanted & EPOLLOUT;
    // A watcher that does not use the room now, as when its body is on the disk, is told again.
    if ((events & EPOLLOUT) != 0) pipe->tell_core();
    lock.unlock();
    if (pipe->watcher != nullptr && events != 0) pipe->watcher->on_ready(events);
  }
}

std::size_t IoThreads::usual_count() {
  constexpr int kThreadsMax = 8;
  const auto cores = static_cast<int>(available_cores());
  return static_cast<std::size_t>(std::clamp((cores - 2) / 2, 0, kThreadsMax));
}

}  // namespace waybill::net
