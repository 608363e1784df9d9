#include "store/good_copies.h"

#include <algorithm>

namespace waybill::store {

/// One call of `find`, on the worker.
struct GoodCopies::Search {
  std::shared_ptr<const BodyFile> file;
  FileCheck check;
  Stretch wanted;
  std::size_t bytes_max = 0;
  std::string bytes;

  void check_file(Checked& checked) const {
    checked = {};
    for (Findings step; !step.done;) {
      step = check.step(step.next);
      for (const auto& [position, right] : step.corrections) {
        if (file->is_segment()) checked.damaged.push_back({file->first() + position, right.size()});
      }
      checked.damaged.insert(checked.damaged.end(), step.damaged.begin(), step.damaged.end());
      checked.end = step.next;
    }
    std::ranges::sort(checked.damaged);
    checked.name = file->name();
  }

  /// Leaves `wanted` at the start of the `bytes` that it has read.
  void read(const Checked& checked) {
    while (wanted.bytes > 0) {
      const auto part = file->first_part(wanted);
      if (!part || part->position >= checked.end) return;
      wanted = wanted.from(part->stretch.offset);
      const auto damage =
          std::ranges::upper_bound(checked.damaged, wanted.offset, {}, &Stretch::end);
      const Offset sound_end = damage == checked.damaged.end() ? wanted.end() : damage->offset;
      if (sound_end <= wanted.offset) {
        wanted = wanted.from(std::min(damage->end(), wanted.end()));
        continue;
      }
      bytes.resize(
          std::min<std::uint64_t>({bytes_max, part->stretch.bytes, sound_end - wanted.offset,
                                   checked.end - part->position}));
      bytes.resize(file->file()->read(part->position, bytes));
      return;
    }
  }
};

void GoodCopies::find(Stretch wanted, std::size_t bytes_max, bool continues, Reply reply) {
  const auto file = wanted.offset < log_.synced() ? bodies_.share(wanted.offset) : nullptr;
  if (!file) return reply({}, {});
  const auto search = std::make_shared<Search>(
      Search{file, check_of(file, log_.end().log_id, log_.synced()), wanted, bytes_max});
  workers_.submit(
      JobKind::read,
      [search, checked = checked_, continues] {
        if (!continues || checked->name != search->file->name()) search->check_file(*checked);
        search->read(*checked);
      },
      [search, reply = std::move(reply)](const std::exception_ptr& error) {
        reply(search->wanted.offset, error ? std::string_view() : search->bytes);
      });
}

}  // namespace waybill::store
