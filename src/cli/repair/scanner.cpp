#include "cli/repair/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "store/body_file.h"

namespace waybill::repair {
namespace {

using namespace store;

/// The message record at the start of `bytes`, or nothing.
std::string_view message_at(std::string_view bytes) {
  const auto header = load<MessageHeader>(bytes.data());
  if (header.record.bytes > bytes.size() || !header.is_consistent()) return {};
  const auto record = bytes.substr(0, header.record.bytes);
  return header.checksum == message_checksum(record) ? record : std::string_view();
}

/// Returns whether `bytes` were nothing but whole messages.
bool pick_out_messages(std::string_view bytes, bool amid_damage, const Scanner::Visit& visit) {
  while (bytes.size() >= sizeof(MessageHeader)) {
    const auto record = message_at(bytes);
    amid_damage |= record.empty();
    if (!record.empty()) visit(load<RecordType>(record.data()), record, amid_damage);
    bytes.remove_prefix(std::max<std::size_t>(record.size(), 1));
  }
  return !amid_damage && bytes.empty();
}

std::string describe_flip(std::string_view file, std::uint64_t position) {
  return fmt::format("{} has a wrong byte at or after byte {}", file, position);
}

std::uint64_t last_of(const FileName& name) { return std::max(name.first, name.last); }

}  // namespace

void note_flips(const FileCheck& check, std::set<std::string>& damage) {
  try {
    for (Findings step; !step.done;) {
      step = check.step(step.next);
      if (!step.corrections.empty()) {
        damage.insert(describe_flip(check.name, step.corrections.front().position));
      }
    }
  } catch (const Damage& error) {
    damage.insert(error.finding());
  }
}

Scanner::Scanner(Disk& disk, std::vector<FileName> names, const std::optional<LogEnd>& checkpoint,
                 std::set<std::string>& damage)
    : disk_(disk), files_(choose_body_files(std::move(names))), damage_(damage) {
  if (checkpoint) {
    log_id_ = checkpoint->log_id;
    synced_ = checkpoint->offset;
  } else {
    find_log_id();
  }
  find_last_segment();
}

std::string Scanner::read(const FileName& name) const {
  const auto file = disk_.open(name.text());
  std::string bytes(file->size(), '\0');
  file->read(0, bytes);
  return bytes;
}

void Scanner::find_log_id() {
  for (const FileName& name : files_) {
    std::string bytes(sizeof(BatchHeader), '\0');
    disk_.open(name.text())->read(0, bytes);
    const auto header = load<BatchHeader>(bytes.data());
    if (header.checksum == own_checksum(header)) log_id_ = header.log_id;
  }
}

/// Later ones were only being made ready.
void Scanner::find_last_segment() {
  last_segment_ = segment_number(synced_);
  for (const FileName& name : std::views::reverse(files_)) {
    if (last_of(name) <= last_segment_) return;
    if (name.kind == FileKind::pack ||
        !find_headers(read(name), {log_id_, 0, log_segment(name.first)}).empty()) {
      last_segment_ = last_of(name);
    }
  }
}

bool Scanner::require_file_for(Offset offset) {
  const auto number = segment_number(offset);
  const auto file = std::ranges::lower_bound(files_, number, {}, last_of);
  if (file != files_.end() && file->first <= number) return true;
  damage_.insert(segment_name(offset) + " is missing");
  return false;
}

std::optional<std::string> Scanner::read_body(Offset offset, std::uint32_t body_bytes) {
  if (!require_file_for(offset)) return std::nullopt;
  const FileName& name = *std::ranges::lower_bound(files_, segment_number(offset), {}, last_of);
  const auto address = RecordAddress::of_body(offset, body_bytes);
  std::string record(address.bytes, '\0');
  try {
    if (!body_file_ || body_file_->name() != name)
      body_file_.emplace(name, disk_.open(name.text()));
    if (const auto position = body_file_->position(address))
      body_file_->file()->read(*position, record);
  } catch (const Damage& error) {
    damage_.insert(error.finding());
  }
  if (message_at(record).size() != record.size() || !address.is_of(record.data()))
    return std::nullopt;
  return record.erase(0, sizeof(BodyHeader));
}

std::vector<std::string> Scanner::scan(Offset start, const Visit& visit) {
  // Before a checkpoint, a segment may be missing because nothing in it was needed.
  for (Offset at = start; start != Offset{} && segment_number(at) <= last_segment_;
       at = at + kLogSegmentSpan) {
    if (!require_file_for(at)) gaps_.push_back(segment_name(at));
  }
  for (const FileName& name : files_) {
    if (last_of(name) < segment_number(start) || name.first > last_segment_) continue;
    name.kind == FileKind::pack
        ? scan_pack(name, visit)
        : scan_segment(name, std::max(start, log_segment(name.first)), visit);
  }
  return std::exchange(gaps_, {});
}

void Scanner::scan_pack(const FileName& name, const Visit& visit) {
  std::string bytes = read(name);
  try {
    const auto pack = std::make_shared<const BodyFile>(name, disk_.open(name.text()));
    note_flips(check_of(pack, log_id_, {}), damage_);
    bytes.resize(pack->records_bytes());
  } catch (const Damage& error) {
    damage_.insert(error.finding());
    return (void)pick_out_messages(bytes, false, visit);
  }
  if (!pick_out_messages(bytes, false, visit)) damage_.insert(name.text() + " has a bad message");
}

void Scanner::note_gap(const FileName& name, std::uint64_t first, std::uint64_t end) {
  const auto stretch = first < end ? fmt::format("bytes {} to {}", first, end) : "its end";
  damage_.insert(fmt::format("{} is bad at {}", name.text(), stretch));
  gaps_.push_back(fmt::format("{} at {}", name.text(), stretch));
}

std::optional<Offset> Scanner::scan_with_flip(const FileName& name, std::string_view rest,
                                              Offset start, const Visit& visit) {
  std::string corrected(rest);
  const auto batch = corrected_batch_at(corrected, log_id_, start);
  if (!batch) return std::nullopt;
  const auto wrong = std::ranges::mismatch(rest, corrected).in1 - rest.begin();
  damage_.insert(describe_flip(name.text(), position_of(start) + wrong));
  for_each_record(batch->records, batch->records_offset(), name.text(),
                  [&](RecordType type, Offset at, std::string_view record) {
                    if (!is_of_message(type) || record == rest.substr(at - start, record.size())) {
                      return visit(type, record, false);
                    }
                    note_gap(name, position_of(at), position_of(at) + record.size());
                  });
  return batch->next();
}

void Scanner::scan_segment(const FileName& name, Offset start, const Visit& visit) {
  const std::string bytes = read(name);
  Offset at = start;
  while (segment_number(at) == name.first) {
    const auto rest = std::string_view(bytes).substr(std::min(position_of(at), bytes.size()));
    if (const auto batch = batch_at(rest, log_id_, at)) {
      for_each_record(batch->records, at, name.text(),
                      [&](RecordType type, Offset, auto record) { visit(type, record, false); });
      at = batch->next();
      continue;
    }
    const LogEnd here{log_id_, 0, at};
    const bool ends_log = name.first == last_segment_ && at >= synced_ &&
                          position_of(at) <= bytes.size() && !holds_later_header(rest, here);
    if (ends_log) return;
    if (const auto next = scan_with_flip(name, rest, at, visit)) {
      at = *next;
      continue;
    }
    const auto headers = find_headers(rest, here);
    const auto next = std::ranges::upper_bound(headers, 0);
    const auto bad = rest.substr(0, next == headers.end() ? rest.size() : *next);
    note_gap(name, position_of(at), position_of(at) + bad.size());
    pick_out_messages(bad, true, visit);
    if (next == headers.end()) return;
    at = at + bad.size();
  }
  if (name.first == last_segment_ && !require_file_for(at)) gaps_.push_back(segment_name(at));
}

}  // namespace waybill::repair
