#include "store/compactor.h"

#include <algorithm>
#include <utility>

namespace waybill::store {
namespace {

/// Packs below this size join their neighbours, so that files stay few.
constexpr std::uint64_t kSmallPackBytes = 1U << 20U;
constexpr std::uint64_t kPackBytesMax = 16U << 20U;
constexpr std::size_t kSourcesMax = 8;

struct Packing {
  std::vector<std::shared_ptr<const BodyFile>> sources;
  Retention retention;
  std::uint64_t log_id = 0;
  FileName draft;
  std::shared_ptr<const BodyFile> pack;

  void write(Disk& disk) {
    const Offset first = sources.front()->first();
    const Offset last = sources.back()->last();
    const auto file = disk.create(draft.text());
    PackWriter out(*file, first, last, retention);
    for (const auto& source : sources) {
      source->for_each_message(
          log_id, [&](Offset offset, std::string_view record) { out.add(offset, record); });
    }
    out.finish();
    FileName name = draft;
    if (!in_scratch(first)) {
      name = {FileKind::pack, segment_number(first), segment_number(last)};
      file->sync();
      disk.rename(draft.text(), name.text());
      disk.sync();
    }
    pack = std::make_shared<const BodyFile>(name, file);
  }
};

}  // namespace

std::vector<Compactor::Candidate> Compactor::candidates() const {
  const Offset needed_from = segment_of(checkpoints_.older->header.offset);
  const auto& uses = checkpoints_.newer->live_bytes;
  std::vector<Candidate> found;
  for (const auto& [first, file] : bodies_.files()) {
    std::uint64_t bytes = 0;
    if (in_scratch(first)) {
      for (Offset at = first; at <= file->last(); at = at + kScratchSegmentSpan) {
        bytes += state_.live_bytes.in(at);
      }
    } else if (file->last() < needed_from) {
      auto use = std::ranges::lower_bound(uses, first, {}, &SegmentUse::segment);
      for (; use != uses.end() && use->segment <= file->last(); ++use) bytes += use->bytes;
    } else {
      continue;
    }
    found.push_back({file, bytes});
  }
  return found;
}

void Compactor::step(bool look_again) {
  const auto newest = checkpoints_.newer->number;
  if (std::exchange(checkpoint_seen_, newest) == newest && !look_again) return;

  Group group;
  std::uint64_t group_bytes = 0;
  bool wasteful = false;
  const auto end_group = [&] {
    if (packing_.empty() && (wasteful || group.size() > 1)) pack(group);
    group.clear();
    group_bytes = 0;
    wasteful = false;
  };
  for (auto& [file, live_bytes] : candidates()) {
    // Files within the range of a pack that is being written wait for it.
    if (std::ranges::find(packing_, file) != packing_.end()) continue;
    if (live_bytes == 0) {
      const Offset first = file->first();
      file.reset();
      discard(first);
      continue;
    }
    if (!packing_.empty()) continue;
    const auto size = file->size();
    const bool sparse = live_bytes * 3 < size;
    const bool joins = sparse || (!file->is_segment() && size < kSmallPackBytes);
    if (!group.empty() &&
        (!joins || group.size() == kSourcesMax || group_bytes + live_bytes > kPackBytesMax ||
         in_scratch(file->first()) != in_scratch(group.back()->first()))) {
      end_group();
    }
    if (!joins) continue;
    group.push_back(file);
    group_bytes += live_bytes;
    wasteful |= sparse;
  }
  end_group();
}

void Compactor::discard(Offset first) {
  auto body_file = bodies_.remove(first);
  auto name = body_file->name().text();
  const bool segment = body_file->is_segment();
  auto file = std::exchange(body_file, nullptr)->file();
  // A file that a backup or a read still holds must not be overwritten.
  if (segment && file.use_count() == 1 && log_.offer_spare(first, file)) return;
  jobs_.remove(std::move(name), std::move(file));
}

void Compactor::pack(Group sources) {
  if (jobs_.disk().free_bytes() < 2 * kPackBytesMax) return;
  const bool scratch = in_scratch(sources.front()->first());
  Retention retention =
      scratch ? Retention::in_scratch(state_, sources.front()->first(), sources.back()->last())
              : Retention::in_log(*checkpoints_.newer, state_.index.reader);
  packing_ = sources;
  const auto job = std::make_shared<Packing>(
      Packing{std::move(sources),
              std::move(retention),
              log_.end().log_id,
              {scratch ? FileKind::scratch : FileKind::partial, jobs_.new_file_number()}});
  jobs_.run(
      JobKind::tidy, [&disk = jobs_.disk(), job] { job->write(disk); },
      [this, job] {
        job->sources.clear();
        for (auto& source : std::exchange(packing_, {})) {
          const Offset first = source->first();
          // A pack that was rewritten has already taken its source's name.
          const bool replaced = source->name().text() == job->pack->name().text();
          source.reset();
          replaced ? (void)bodies_.remove(first) : discard(first);
        }
        bodies_.add(job->pack);
        checkpoint_seen_ = 0;
      },
      job->draft.text());
}

}  // namespace waybill::store
