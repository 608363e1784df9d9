#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/ledger.h"
#include "net/socket.h"

namespace waybill::net {

/// Threads that do the system calls and the TLS of clients' sockets. Each socket stays with one of
/// them, which trades whole buffers with the core thread. All calls are for the core thread.
class IoThreads {
 public:
  /// What lies between the threads is charged to `ledger`.
  IoThreads(EventLoop& core, std::size_t count, Ledger& ledger);
  IoThreads(const IoThreads&) = delete;
  IoThreads& operator=(const IoThreads&) = delete;

  /// Requires that every socket is destroyed. Their last output is still offered to the sockets.
  ~IoThreads();

  [[nodiscard]] std::unique_ptr<Socket> adopt(Stream stream, EventLoop::Watcher& watcher);

  /// Tells the watchers what has become ready. The core's loop is woken when there is any.
  void hand_out();
  /// Waits until each thread has read once from the sockets that have input by now.
  void catch_up();

  /// As many as leave a core each for the core thread, the log and whatever else runs.
  [[nodiscard]] static std::size_t usual_count();

 private:
  class Pipe;
  class Mailbox;
  class Thread;
  class ThreadedSocket;

  Ledger& ledger_;
  std::unique_ptr<Mailbox> core_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::size_t adopted_ = 0;
};

}  // namespace waybill::net
