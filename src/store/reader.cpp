#include "store/reader.h"

#include <algorithm>
#include <vector>

namespace waybill::store {

std::size_t Reader::read(const std::shared_ptr<File>& file, std::uint64_t position,
                         std::span<char> out, std::size_t needed, IfCold if_cold) {
  if (if_cold == IfCold::defer) {
    if (fetching_.contains({file.get(), position})) return 0;
    if (const auto got = file->read_cached(position, out); got >= needed) return got;
    if (position + needed <= file->size()) {
      fetch(file, position, out.size());
      return 0;
    }
  }
  const auto got = file->read(position, out);
  if (got < needed) report_damage("a file", "has been cut short");
  return got;
}

void Reader::fetch(const std::shared_ptr<File>& file, std::uint64_t position, std::size_t bytes) {
  const std::pair<const File*, std::uint64_t> key{file.get(), position};
  if (!fetching_.insert(key).second) return;
  workers_.submit(
      JobKind::read,
      [file, position, bytes] {
        std::vector<char> sink(std::min<std::size_t>(bytes, 256 * 1024));
        for (std::size_t done = 0; done < bytes; done += sink.size()) {
          file->read(position + done, sink);
        }
      },
      [this, key](const std::exception_ptr& error) {
        fetching_.erase(key);
        ++fetches_ended_;
        if (error) std::rethrow_exception(error);
      });
}

}  // namespace waybill::store
