#include "cli/api/private_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/descriptor.h"

namespace waybill::cli {

PrivateFile::PrivateFile(std::filesystem::path path) : path_(std::move(path)) {
  const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  require(descriptor >= 0);
  file_.reset(fdopen(descriptor, "w"));
  require(file_ != nullptr);
  // A file that was there already has kept its mode.
  require(!is_regular_file(path_) || fchmod(descriptor, 0600) == 0);
}

void PrivateFile::write(std::string_view bytes) {
  require(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void PrivateFile::finish() {
  require(std::fflush(file_.get()) == 0);
  require(fsync(fileno(file_.get())) == 0 || errno == EINVAL);  // A pipe cannot be synced.
}

void PrivateFile::require(bool succeeded) const {
  if (!succeeded) {
    throw_errno("cannot write " + path_.string());
  }
}

}  // namespace waybill::cli
