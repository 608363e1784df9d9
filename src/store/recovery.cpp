#include "store/recovery.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/log.h"
#include "store/log_reader.h"

namespace waybill::store {
namespace {

/// True also if a first start was cut short, which leaves only an empty segment.
bool is_new(Disk& disk, const std::vector<FileName>& names) {
  return std::ranges::all_of(names, [&](const FileName& name) {
    return name.kind == FileKind::partial ||
           (name.kind == FileKind::log && disk.open(name.text())->size() == 0);
  });
}

void create_store(Disk& disk, std::uint64_t log_id, std::uint16_t format) {
  const Checkpoint first{
      1, {.version = format, .clean = 1, .log_id = log_id, .offset = log_segment(1)}};
  (void)disk.create(segment_name(first.header.offset));
  disk.sync();
  first.write(disk);
}

Checkpoints read_checkpoints(Disk& disk, const std::vector<FileName>& names) {
  const auto numbers = newest_checkpoints(names);
  if (numbers.empty()) report_damage("every checkpoint", "is missing");
  // Runs that both name are opened once.
  std::map<std::uint64_t, std::shared_ptr<const Run>> runs;
  const auto open_run = [&](std::uint64_t number) {
    return runs[number] ? runs[number] : runs[number] = open_named_run(disk, names, number);
  };

  Checkpoints found;
  std::optional<Damage> damage;
  for (const auto number : numbers) {
    try {
      found.older = std::make_shared<const Checkpoint>(Checkpoint::read(disk, number, open_run));
      if (!found.newer) found.newer = found.older;
    } catch (const Damage& error) {
      if (!damage) damage = error;
    }
  }
  if (!found.newer) throw Damage(*damage);
  if (damage) log::warn("{}; the other checkpoint and the log make up for it", damage->finding());
  return found;
}

/// What the last sync was to cover may have reached only the page cache: after a kill, and after a
/// failed sync, when the kernel also forgets that it has yet to be written.
void write_again(const Bodies& bodies, Offset start, Offset end) {
  if (start == end) return;
  File& file = *bodies.find(start)->file();
  std::string bytes(end - start, '\0');
  file.read(position_of(start), bytes);
  file.write(position_of(start), bytes);
  file.sync();
}

void remove_leftovers(Disk& disk, const std::vector<FileName>& names,
                      const Checkpoints& checkpoints, const Bodies& bodies) {
  std::set<std::string> needed;
  for (const auto& checkpoint : {checkpoints.older, checkpoints.newer}) {
    needed.insert(checkpoint->name());
    for (const auto& run : checkpoint->list_runs) needed.insert(run->name());
    for (const auto& run : checkpoint->key_runs) needed.insert(run->name());
  }
  for (const auto& [first, file] : bodies.files()) needed.insert(file->name().text());
  for (const FileName& name : names) {
    if (!needed.contains(name.text())) disk.remove(name.text());
  }
}

}  // namespace

std::vector<FileName> list_files(Disk& disk) {
  std::vector<FileName> names;
  for (const auto& text : disk.list()) {
    if (const auto name = FileName::parse(text)) names.push_back(*name);
  }
  return names;
}

std::shared_ptr<const Run> open_named_run(Disk& disk, const std::vector<FileName>& names,
                                          std::uint64_t number) {
  const FileName name{FileKind::run, number};
  if (std::ranges::find(names, name) == names.end()) report_damage(name.text(), "is missing");
  return std::make_shared<const Run>(disk, number);
}

bool holds_store(Disk& disk) { return !is_new(disk, list_files(disk)); }

Recovered recover(Jobs& jobs, std::uint64_t log_id, State& state, Bodies& bodies) {
  Disk& disk = jobs.disk();
  if (!holds_store(disk)) create_store(disk, log_id, jobs.format());
  const auto names = list_files(disk);
  for (const FileName& name : names) jobs.saw_file_number(name.first);

  const Checkpoints checkpoints = read_checkpoints(disk, names);
  const auto& start = checkpoints.newer->header;
  state.restore(*checkpoints.newer);
  Offset last_sync_start = start.offset;
  Offset last_sync_end = start.offset;
  const LogEnd end =
      read_log(disk, {start.log_id, start.epoch, start.offset}, [&](const BatchView& batch) {
        const bool joined = (batch.header.flags & BatchHeader::kJoined) != 0;
        if (!joined) last_sync_start = batch.header.offset;
        last_sync_end = batch.records_offset() + batch.records.size();
        for_each_record(batch.records, batch.records_offset(), "the log",
                        [&](auto... record) { state.apply(record...); });
      });

  for (const FileName& name : choose_body_files(names)) {
    if (name.first > segment_number(end.offset)) break;
    bodies.add(std::make_shared<const BodyFile>(name, disk.open(name.text())));
  }
  for (const auto& [segment, bytes] : state.live_bytes.all()) {
    if (bodies.find(segment) == nullptr) report_damage(segment_name(segment), "is missing");
  }

  write_again(bodies, last_sync_start, last_sync_end);
  disk.sync();
  remove_leftovers(disk, names, checkpoints, bodies);
  return {checkpoints, end};
}

}  // namespace waybill::store
