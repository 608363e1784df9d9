#pragma once

#include <string>
#include <utility>

namespace waybill {

/// Throws `errno` as a `std::system_error` that reads "WHAT: CAUSE".
[[noreturn]] void throw_errno(const std::string& what);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}

  /// Throws `errno`, as a failure of `what`, if `fd` is negative.
  Descriptor(int fd, const std::string& what) : fd_(fd) {
    if (fd < 0) throw_errno(what);
  }

  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace waybill
