#include "store/mender.h"

#include <algorithm>

#include "base/log.h"

namespace waybill::store {
namespace {

/// A disk that keeps losing the same bytes must not hold up their queue for ever.
constexpr unsigned kMendingsMax = 4;
constexpr Duration kMendingRemembered = std::chrono::minutes(1);
constexpr Duration kFirstMendingPause = std::chrono::seconds(1);
constexpr Duration kMendingPauseMax = std::chrono::hours(1);

/// Past this many in one step, neighbours are joined, so that the list of damage stays short.
constexpr std::size_t kStretchesApartMax = 64;

void join_neighbours(std::vector<Stretch>& stretches) {
  std::vector<Stretch> joined;
  for (const Stretch& stretch : stretches) {
    if (joined.empty() || segment_of(joined.back().offset) != segment_of(stretch.offset)) {
      joined.push_back(stretch);
    }
    joined.back().bytes = stretch.end() - joined.back().offset;
  }
  stretches = std::move(joined);
}

/// A file that cannot be read is no reason to stop while nobody needs it.
Findings take_step(const FileCheck& check, std::uint64_t from) {
  try {
    return check.step(from);
  } catch (const Damage& damage) {
    return {.done = true, .failure = damage.finding()};
  } catch (const DiskRefusal& refusal) {
    return {.done = true, .failure = refusal.what(), .replaceable = true};
  } catch (const StoreError& error) {
    return {.done = true, .failure = error.what()};
  }
}

/// A failed sync is thrown on, since it may have been one of the log's writes that failed.
bool was_written(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return true;
  } catch (const DiskRefusal& refusal) {
    log::warn("damage stays as it is for now: {}", refusal.what());
    return false;
  }
}

}  // namespace

void Mender::check(JobKind worker, FileCheck file, std::uint64_t from,
                   std::function<void(const Findings&)> done) {
  const auto findings = std::make_shared<Findings>();
  std::string name = file.name;
  workers_.submit(
      worker,
      [file = std::move(file), from, findings] {
        *findings = take_step(file, from);
        findings->correct_file();
      },
      [this, name = std::move(name), findings, done = std::move(done)](const auto& error) {
        note(name, *findings, was_written(error));
        done(*findings);
      });
}

void Mender::note(const std::string& name, const Findings& findings, bool corrected) {
  figures_.bytes_checked += findings.bytes_checked;
  figures_.found += findings.corrections.size();
  if (corrected && !findings.corrections.empty()) {
    figures_.mended += findings.corrections.size();
    log::warn("{} was damaged from byte {} on, and has been corrected", name,
              findings.corrections.front().position);
  }
  std::vector<Stretch> damaged = findings.damaged;
  if (damaged.size() > kStretchesApartMax) join_neighbours(damaged);
  for (const Stretch& stretch : damaged) (void)awaits_copy(stretch);
  if (!findings.failure.empty()) note_failure(findings);
}

void Mender::note_failure(const Findings& findings) {
  wants_checkpoint_ |= findings.replaceable;
  if (!failures_.insert(findings.failure).second) return;
  ++figures_.found;
  log::error("the check of the data directory has failed: {}", findings.failure);
  if (!findings.replaceable) beyond_repair_ = findings.failure;
}

bool Mender::awaits_copy(Stretch stretch) {
  if (bodies_.find(stretch.offset) == nullptr) return false;
  Case& known = cases_[stretch];
  if (known.times_found == 0 || known.mended_at) {
    known = {known.times_found + 1};
    ++figures_.found;
    wants_checkpoint_ |= !in_scratch(stretch.offset);
    log::error("{}", bodies_.describe_bad(stretch.offset));
    if (mirrored_ && !in_scratch(stretch.offset) && known.times_found <= kMendingsMax) {
      awaited_.insert(stretch);
    }
  }
  return is_awaited(stretch);
}

std::optional<Stretch> Mender::next_awaited() const {
  return awaited_.empty() ? std::nullopt : std::optional(*awaited_.begin());
}

void Mender::write(Offset offset, std::string bytes) {
  const auto file = bodies_.share(offset);
  if (!file || offset + bytes.size() > log_.synced()) return;
  ++writes_;
  workers_.submit(
      JobKind::read,
      [file, offset, bytes = std::move(bytes)] {
        (void)file->refresh_table();
        for (Stretch rest{offset, bytes.size()}; rest.bytes > 0;) {
          const auto part = file->first_part(rest);
          if (!part) break;
          file->file()->write(
              part->position,
              std::string_view(bytes).substr(part->stretch.offset - offset, part->stretch.bytes));
          rest = rest.from(part->stretch.end());
        }
        file->file()->sync();
      },
      [this](const std::exception_ptr& error) {
        --writes_;
        write_failed_ |= !was_written(error);
        bodies_.release_memory();
      });
}

void Mender::settle(Stretch stretch, bool mended) {
  mended &= !std::exchange(write_failed_, false);
  if (awaited_.erase(stretch) == 0) return;
  Case& known = cases_.at(stretch);
  const auto segment = segment_number(stretch.offset);
  if (mended) {
    known.mended_at = now_;
    ++figures_.mended;
    log::info("{} bytes of segment {} are mended from another node", stretch.bytes, segment);
    return;
  }
  if (known.pause == Duration{}) {
    log::warn("no other node has all of {} damaged bytes of segment {}", stretch.bytes, segment);
  }
  known.pause = std::clamp(2 * known.pause, kFirstMendingPause, kMendingPauseMax);
  known.retry_at = now_ + known.pause;
}

void Mender::retry_all() {
  for (auto& [stretch, known] : cases_) {
    if (std::exchange(known.retry_at, kNever) != kNever) awaited_.insert(stretch);
  }
}

bool Mender::step(WallTime now) {
  now_ = now;
  if (!cases_.empty() && abs(now - reviewed_at_) >= kFirstMendingPause) {
    reviewed_at_ = now;
    std::erase_if(cases_, [this](const auto& entry) {
      const auto mended_at = entry.second.mended_at;
      if (mended_at) return now_ - *mended_at > kMendingRemembered;
      const BodyFile* file = bodies_.find(entry.first.offset);
      return !is_awaited(entry.first) && (file == nullptr || !file->first_part(entry.first));
    });
    for (auto& [stretch, known] : cases_) {
      if (known.retry_at > now) continue;
      known.retry_at = kNever;
      awaited_.insert(stretch);
    }
  }
  return std::exchange(wants_checkpoint_, false);
}

}  // namespace waybill::store
