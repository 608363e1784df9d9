#include "base/files.h"

#include <array>
#include <cstdio>
#include <memory>

#include "base/descriptor.h"

namespace waybill {

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  std::string bytes;
  std::array<char, 1U << 16U> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw_errno("cannot read '" + path + "'");
  }
  return bytes;
}

}  // namespace waybill
