#include "store/pinned_file.h"

#include <algorithm>

namespace waybill::store {

std::size_t PinnedFile::read(std::uint64_t position, std::span<char> out) const {
  const std::uint64_t own_bytes = bytes - trailer.size();
  const auto wanted =
      std::min<std::uint64_t>(out.size(), own_bytes - std::min(position, own_bytes));
  const std::size_t got = file->read(position, out.first(wanted));
  if (position + got < own_bytes || position > bytes) return got;
  return got + trailer.copy(out.data() + got, out.size() - got, position + got - own_bytes);
}

std::vector<PinnedFile> pin_files(Disk& disk, const Bodies& bodies, const Checkpoint& checkpoint,
                                  Offset end) {
  const std::uint64_t log_id = checkpoint.header.log_id;
  std::vector<PinnedFile> files;
  for (const auto& [first, file] : bodies.files()) {
    if (first >= segment_of(end)) break;
    files.push_back({check_of(file, log_id, end), file->file(), file->file_bytes()});
  }
  const BatchHeader mark = end_mark(log_id, end, checkpoint.header.version);
  const auto tail = bodies.share(end);
  files.push_back({check_of(tail, log_id, end), tail->file(), position_of(end) + sizeof mark,
                   std::string(bytes_of(mark))});
  for (const RunList* runs : {&checkpoint.list_runs, &checkpoint.key_runs}) {
    for (const auto& run : *runs) {
      // A copy, so that the store can still retire the run itself.
      files.push_back(
          {check_of(std::make_shared<const Run>(*run)), run->file(), run->file_bytes()});
    }
  }
  const auto file = disk.open(checkpoint.name());
  files.push_back({check_of_checkpoint(checkpoint.name(), file), file, file->size()});
  for (PinnedFile& pinned : files) pinned.replayed_from = checkpoint.header.offset;
  return files;
}

}  // namespace waybill::store
