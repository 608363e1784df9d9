#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/descriptor.h"

namespace waybill::sim {

/// A new directory on the real disk, removed with all that it holds.
class TempDirectory {
 public:
  explicit TempDirectory(const std::string& parent = ".") : path_(parent + "/waybill-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot create " + path_);
  }
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace waybill::sim
