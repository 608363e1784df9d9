#include "base/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace waybill {

void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

}  // namespace waybill
