#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/descriptor.h"
#include "cli/bench/options.h"

struct ssl_st;

namespace waybill::bench {

/// A TCP or TLS connection. Only the constructor and `wait` block. Every failure throws.
class Socket {
 public:
  explicit Socket(const Target& target);

  [[nodiscard]] int fd() const { return descriptor_.get(); }

  /// Returns how much was taken. A retry must start with the bytes that were not.
  std::size_t send(std::string_view bytes);

  /// Appends about `limit` bytes at most. Returns false once the broker has hung up.
  [[nodiscard]] bool receive(Buffer& into, std::size_t limit);

  /// Waits for `POLLIN` or `POLLOUT`, as long as the target's timeout.
  void wait(short events) const;

 private:
  struct FreeTls {
    void operator()(ssl_st* tls) const;
  };

  void start_tls();
  [[nodiscard]] bool tls_would_block(int result) const;

  const Target& target_;
  Descriptor descriptor_;
  std::unique_ptr<ssl_st, FreeTls> tls_;
};

}  // namespace waybill::bench
