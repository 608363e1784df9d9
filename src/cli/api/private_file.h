#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace waybill::cli {

/// A file being written. Only its owner can read it. Errors are thrown, naming it.
class PrivateFile {
 public:
  explicit PrivateFile(std::filesystem::path path);

  void write(std::string_view bytes);
  /// Returns once the contents are on disk.
  void finish();

 private:
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace waybill::cli
