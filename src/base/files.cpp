#include "base/files.h"

#include <array>
#include <cstdio>
#include <memory>

#include "base/descriptor.h"

namespace waybill {

namespace {

std::string read_all(std::FILE* file, const std::string& name) {
  std::string bytes;
  std::array<char, 1U << 16U> piece{};
  while (file != nullptr && std::feof(file) == 0 && std::ferror(file) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file));
  }
  if (file == nullptr || std::ferror(file) != 0) {
    throw_errno("cannot read " + name);
  }
  return bytes;
}

}  // namespace

std::string read_standard_input() { return read_all(stdin, "standard input"); }

std::string read_file(const std::string& path) {
  const std::string name = "'" + path + "'";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  return read_all(file.get(), name);
}

}  // namespace waybill
