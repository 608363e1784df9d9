#include "store/page_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace waybill::store {

std::size_t cached_bytes(int fd, std::uint64_t position, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t lead = position % page;
  std::vector<unsigned char> states((lead + bytes + page - 1) / page);
  // On overlayfs this maps the file underneath, whose pages are the ones that are cached.
  void* start = ::mmap(nullptr, lead + bytes, PROT_READ, MAP_PRIVATE, fd,
                       static_cast<off_t>(position - lead));
  if (start == MAP_FAILED) return 0;
  const bool known = ::mincore(start, lead + bytes, states.data()) == 0;
  ::munmap(start, lead + bytes);

  const auto cold = std::ranges::find_if(states, [](unsigned state) { return (state & 1U) == 0; });
  const auto pages = static_cast<std::size_t>(cold - states.begin());
  return known && pages > 0 ? std::min(bytes, pages * page - lead) : 0;
}

}  // namespace waybill::store
