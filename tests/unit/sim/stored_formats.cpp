#include "sim/stored_formats.h"

#include <filesystem>

#include "base/files.h"

namespace waybill::sim {

SimDisk::Contents stored_format(int version) {
  SimDisk::Contents files;
  const auto folder = std::filesystem::path(STORED_FORMATS) / std::to_string(version);
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = read_file(entry.path());
  }
  return files;
}

}  // namespace waybill::sim
