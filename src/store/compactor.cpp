#include "store/compactor.h"

#include <algorithm>
#include <utility>

namespace waybill::store {
namespace {

constexpr Work kSurveySlice = 200'000;

struct Packing {
  BodyFiles sources;
  Retention retention;
  std::uint64_t log_id = 0;
  FileName draft;
  std::shared_ptr<const BodyFile> pack;

  void write(Disk& disk, std::uint16_t format) {
    const Offset first = sources.front()->first();
    const Offset last = sources.back()->last();
    const auto file = disk.create(draft.text());
    PackWriter out(*file, first, last, retention, format);
    for (const auto& source : sources) out.add_file(*source, log_id);
    out.finish();
    if (in_scratch(first)) {
      file->forgo_sync();
      pack = std::make_shared<const BodyFile>(draft, file);
      return;
    }
    file->sync();
    // Once it has its name it stands for its sources, so nothing may be refused after that.
    const FileName name{FileKind::pack, segment_number(first), segment_number(last)};
    pack = std::make_shared<const BodyFile>(name, file);
    disk.rename(draft.text(), name.text());
    disk.sync();
  }
};

}  // namespace

bool Compactor::step(bool look_again, bool quiet) {
  const std::uint64_t newest = checkpoints_.newer->number;
  const std::uint64_t divisor = space_.is_short() ? space_.garbage_divisor(quiet) : 0;
  survey_due_ |= look_again;
  survey_due_ |= std::exchange(checkpoint_seen_, newest) != newest;
  survey_due_ |= std::exchange(garbage_divisor_, divisor) < divisor;
  quiet_ = quiet;
  if (!survey_) {
    if (!std::exchange(survey_due_, false)) return false;
    survey_ = Survey{};
    if (sources_.empty()) survey_->choice.emplace(options_, divisor, space_.room_to_free_space());
  }

  WorkMeter& meter = state_.index.meter;
  const WorkMeter::Slice slice(meter, kSurveySlice);
  const Bodies::Files& files = bodies_.files();
  for (auto next = files.lower_bound(survey_->next); next != files.end();) {
    const auto& [first, file] = *next++;
    survey_->next = first + 1;
    meter.add(cost::kLookUp);
    look_at(first, file);
    if (meter.slice_is_used() && next != files.end()) return true;
  }
  end_survey();
  return survey_due_;
}

std::uint64_t Compactor::counted_bytes(const BodyFile& file) const {
  std::uint64_t bytes = 0;
  if (in_scratch(file.first())) {
    for (Offset at = file.first(); at <= file.last(); at = at + kScratchSegmentSpan) {
      bytes += state_.live_bytes.in(at);
      state_.index.meter.add(cost::kRow);
    }
    return bytes;
  }
  const auto& uses = checkpoints_.newer->live_bytes;
  auto use = std::ranges::lower_bound(uses, file.first(), {}, &SegmentUse::segment);
  for (; use != uses.end() && use->segment <= file.last(); ++use) bytes += use->bytes;
  return bytes;
}

void Compactor::look_at(Offset first, const FilePointer& file) {
  Survey& survey = *survey_;
  const Offset end = log_.end().offset;
  const Offset needed_from = std::min(checkpoints_.older->header.offset, kept_from_);
  if (!in_scratch(first) && file->last() >= segment_of(needed_from)) {
    survey.stored_bytes += first == segment_of(end) ? position_of(end) : file->file()->size();
    // It may have become old enough by the next slice, and no pack may span it.
    if (survey.choice) survey.choice->skip();
    return;
  }
  const std::uint64_t counted = counted_bytes(*file);
  if (counted == 0 && std::ranges::find(sources_, file) == sources_.end()) return discard(first);
  survey.stored_bytes += file->size();
  if (!survey.choice) return;

  std::uint64_t live_bytes = counted;
  if (const auto found = weights_.find(first); found != weights_.end()) {
    const Weight& was = found->second;
    // What was needed without being counted is taken to stay.
    live_bytes = std::min(was.needed, counted + was.needed - std::min(was.needed, was.counted));
  }
  survey.choice->offer(file, live_bytes);
  const bool is_shared = counted > file->size();
  if ((!survey.to_weigh || (is_shared && !survey.is_shared)) && is_worth_weighing(*file, counted)) {
    survey.to_weigh = file;
    survey.is_shared = is_shared;
  }
}

bool Compactor::is_worth_weighing(const BodyFile& file, std::uint64_t counted) const {
  if (garbage_divisor_ == 0) return false;
  const auto found = weights_.find(file.first());
  if (found == weights_.end()) return true;
  const Weight& was = found->second;
  if (was.counted <= was.needed) return counted > was.counted + (file.size() / garbage_divisor_);
  // Most copies of a wide fan-out go without freeing anything, so a busy store asks less often.
  const std::uint64_t gone = was.counted - std::min(was.counted, counted);
  const std::uint64_t garbage_max = file.size() - std::min(file.size(), was.needed) + gone;
  return gone > (quiet_ ? 0 : was.counted / 8) && garbage_max * garbage_divisor_ >= file.size();
}

void Compactor::end_survey() {
  Survey survey = *std::exchange(survey_, std::nullopt);
  stored_bytes_ = survey.stored_bytes;
  written_at_survey_ = log_.bytes_written();
  if (!survey.choice) return;
  if (const auto group = survey.choice->finish(); !group.files.empty()) {
    promising_ = true;
    pack(group);
  } else if (survey.to_weigh) {
    promising_ = survey.is_shared;
    weigh(survey.to_weigh);
  }
}

void Compactor::discard(Offset first) {
  state_.index.meter.add(cost::kSystemCall);
  weights_.erase(first);
  auto body_file = bodies_.remove(first);
  auto name = body_file->name().text();
  const bool segment = body_file->is_segment();
  auto file = std::exchange(body_file, nullptr)->file();
  // A file that a backup or a read still holds must not be overwritten.
  if (segment && file.use_count() == 1 && log_.offer_spare(first, file)) return;
  jobs_.remove(std::move(name), std::move(file));
}

Retention Compactor::retention_of(const BodyFiles& files) {
  return in_scratch(files.front()->first())
             ? Retention::in_scratch(state_, files.front()->first(), files.back()->last())
             : Retention::in_log(*checkpoints_.newer, state_.index.reader);
}

void Compactor::weigh(const FilePointer& file) {
  sources_ = {file};
  const auto weight = std::make_shared<Weight>(Weight{.counted = counted_bytes(*file)});
  jobs_.try_once(
      JobKind::tidy,
      [file, weight, retention = retention_of(sources_), log_id = log_.end().log_id] {
        weight->needed = file->needed_bytes(retention, log_id);
      },
      [this, first = file->first(), weight](bool worked) {
        sources_.clear();
        if (worked) weights_[first] = *weight;
        survey_due_ |= worked;
      });
}

void Compactor::pack(const PackChoice::Group& group) {
  sources_ = group.files;
  std::uint64_t counted = 0;
  for (const auto& file : sources_) counted += counted_bytes(*file);
  const bool scratch = in_scratch(sources_.front()->first());
  const auto job = std::make_shared<Packing>(
      Packing{sources_,
              retention_of(sources_),
              log_.end().log_id,
              {scratch ? FileKind::scratch : FileKind::partial, jobs_.new_file_number()}});
  space_.claim(group.pack_bytes());
  jobs_.try_once(
      JobKind::tidy, [&jobs = jobs_, job] { job->write(jobs.disk(), jobs.format()); },
      [this, job, counted, claimed = group.pack_bytes()](bool worked) {
        space_.release(claimed);
        job->sources.clear();
        if (!worked) return sources_.clear();
        install(job->pack);
        weights_[job->pack->first()] = {counted, job->pack->size()};
      },
      job->draft.text());
}

void Compactor::install(const FilePointer& pack) {
  for (auto& source : std::exchange(sources_, {})) {
    const Offset first = source->first();
    // A pack that was rewritten has already taken its source's name.
    const bool replaced = source->name() == pack->name();
    auto file = replaced ? source->file() : nullptr;
    source.reset();
    if (!replaced) {
      discard(first);
      continue;
    }
    (void)bodies_.remove(first);
    jobs_.let_go(std::move(file));
  }
  bodies_.add(pack);
  survey_due_ = true;
}

}  // namespace waybill::store
