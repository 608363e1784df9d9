#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/descriptor.h"
#include "base/tls.h"
#include "cli/bench/options.h"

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
  template <typename T>
  T checked(Parsed<T> result) const;
  void start_tls();
  [[nodiscard]] bool tls_would_block(int result) const;

  const Target& target_;
  Descriptor descriptor_;
  tls::Session tls_;
};

}  // namespace waybill::bench
