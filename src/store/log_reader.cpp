#include "store/log_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/log.h"
#include "store/correction.h"
#include "store/file_names.h"

namespace waybill::store {
namespace {

std::optional<BatchHeader> header_at(std::string_view bytes, std::uint64_t log_id, Offset offset) {
  if (bytes.size() < sizeof(BatchHeader)) return std::nullopt;
  const auto header = load<BatchHeader>(bytes.data());
  if (header.log_id != log_id || header.offset != offset ||
      header.checksum != own_checksum(header)) {
    return std::nullopt;
  }
  require_known_format(header.version, segment_name(offset));
  return header;
}

bool holds_later_segment(Disk& disk, const std::vector<std::string>& names, const LogEnd& end) {
  return std::ranges::any_of(names, [&](const std::string& text) {
    const auto name = FileName::parse(text);
    if (!name || name->kind != FileKind::log || name->first <= segment_number(end.offset)) {
      return false;
    }
    std::string bytes(sizeof(BatchHeader), '\0');
    disk.open(text)->read(0, bytes);
    return header_at(bytes, end.log_id, log_segment(name->first)).has_value();
  });
}

}  // namespace

std::vector<std::size_t> find_headers(std::string_view rest, const LogEnd& end) {
  std::vector<std::size_t> places;
  const std::string_view id = bytes_of(end.log_id);
  for (std::size_t at = 0; at < rest.size(); ++at) {
    const void* found = ::memmem(rest.data() + at, rest.size() - at, id.data(), id.size());
    if (found == nullptr) break;
    at = static_cast<std::size_t>(static_cast<const char*>(found) - rest.data());
    if (header_at(rest.substr(at), end.log_id, end.offset + at)) places.push_back(at);
  }
  return places;
}

bool holds_later_header(std::string_view rest, const LogEnd& end) {
  return std::ranges::any_of(find_headers(rest, end), [rest](std::size_t at) {
    return at > 0 && (load<BatchHeader>(&rest[at]).flags & BatchHeader::kJoined) == 0;
  });
}

std::optional<BatchView> batch_at(std::string_view bytes, std::uint64_t log_id, Offset offset) {
  const auto header = header_at(bytes, log_id, offset);
  if (!header || (header->flags & BatchHeader::kEndMark) != 0) return std::nullopt;
  const auto records = bytes.substr(sizeof(BatchHeader), header->records_bytes);
  if (records.size() != header->records_bytes || checksum(records) != header->records_checksum) {
    return std::nullopt;
  }
  return BatchView{*header, records};
}

std::optional<BatchView> corrected_batch_at(std::span<char> bytes, std::uint64_t log_id,
                                            Offset offset) {
  if (bytes.size() < sizeof(BatchHeader)) return std::nullopt;
  auto header = load<BatchHeader>(bytes.data());
  if (!correct_struct(header) || header.records_bytes > bytes.size() - sizeof header) {
    return std::nullopt;
  }
  put(bytes.data(), header);
  (void)correct(bytes.subspan(sizeof header, header.records_bytes), header.records_checksum,
                second_if_any(header.version, header.records_second_checksum));
  return batch_at(view_of(bytes), log_id, offset);
}

LogEnd read_log(Disk& disk, LogEnd start, const std::function<void(const BatchView&)>& visit) {
  const auto names = disk.list();
  LogEnd end = start;
  Buffer rest;
  while (true) {
    const Offset segment = segment_of(end.offset);
    const auto name = segment_name(segment);
    if (std::ranges::find(names, name) == names.end()) report_damage(name, "is missing");
    const auto file = disk.open(name);
    if (file->size() < position_of(end.offset)) report_damage(name, "is cut short");
    const auto bytes = file->size() - position_of(end.offset);
    rest.clear();
    rest.commit(file->read(position_of(end.offset), {rest.reserve(bytes), bytes}));

    while (segment_of(end.offset) == segment) {
      auto batch = batch_at(rest.view(), end.log_id, end.offset);
      if (!batch) {
        if (!holds_later_header(rest.view(), end) && !holds_later_segment(disk, names, end)) {
          return end;
        }
        batch = corrected_batch_at({rest.data(), rest.size()}, end.log_id, end.offset);
        const auto position = position_of(end.offset);
        if (!batch) {
          report_damage(name,
                        fmt::format("has a bad batch at byte {}, which had been synced", position));
        }
        log::warn("{} has a wrong byte in the batch at byte {}", name, position);
      }
      visit(*batch);
      rest.consume(sizeof(BatchHeader) + batch->records.size());
      end.epoch = batch->header.epoch;
      end.offset = batch->next();
    }
  }
}

void cut_log(Disk& disk, const LogEnd& end) {
  for (const std::string& text : disk.list()) {
    const auto name = FileName::parse(text);
    if (name && name->kind == FileKind::log && name->first > segment_number(end.offset)) {
      disk.remove(text);
    }
  }
  disk.sync();

  const auto file = disk.open(segment_name(end.offset));
  std::string rest(file->size() - position_of(end.offset), '\0');
  file->read(position_of(end.offset), rest);
  auto places = find_headers(rest, end);
  if (places.empty()) return;
  if (places[0] == 0 && (load<BatchHeader>(rest.data()).flags & BatchHeader::kEndMark) != 0) {
    places.erase(places.begin());
    if (places.empty()) return;
  }
  const auto bytes = places.back() + sizeof(BatchHeader) - places.front();
  file->write(position_of(end.offset) + places.front(), std::string(bytes, '\0'));
  file->sync();
}

}  // namespace waybill::store
