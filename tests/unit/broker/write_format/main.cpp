// Writes the sample data directory of the current storage format into tests/formats.

#include <fmt/core.h>

#include <filesystem>

#include "../sample.h"
#include "store/records.h"

int main() {
  using namespace waybill;
  const auto path = fmt::format("tests/formats/{}", store::kFormatVersion);
  const auto disk = store::open_directory(path);
  if (!disk->list().empty()) {
    fmt::print(stderr, "{} is written already, and a released format must not change\n", path);
    return 1;
  }
  for (const auto& [name, bytes] : broker::make_sample()) disk->create(name)->write(0, bytes);
  std::filesystem::remove(path + "/lock");
}
