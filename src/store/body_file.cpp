#include "store/body_file.h"

#include <algorithm>

#include "store/body_scanner.h"

namespace waybill::store {

BodyFile::BodyFile(const FileName& name, std::shared_ptr<File> file)
    : name_(name), file_(std::move(file)) {
  if (is_segment()) {
    footer_.first = footer_.last = log_segment(name.first);
    return;
  }
  const auto text = name.text();
  footer_ = read_footer<Footer>(*file_, text);
  require_known_format(static_cast<std::uint16_t>(footer_.version), text);
  table_.emplace(
      *file_, text,
      CheckedTable::Layout{table_position(footer_), footer_.extents * sizeof(Extent),
                           footer_.extents_checksum,
                           second_if_any(footer_.version, footer_.extents_second_checksum)});
}

std::uint64_t BodyFile::needed_bytes(const Retention& retention, std::uint64_t log_id) const {
  std::uint64_t bytes = 0;
  const auto add = [&](Stretch stretch, std::uint64_t /*position*/, const MessageHeader* header) {
    if (header != nullptr && retention.needs(stretch.offset, *header)) bytes += stretch.bytes;
  };
  (void)BodyScanner(*this, log_id, std::nullopt, add).scan(0, kLogSegmentSpan);
  return bytes;
}

std::optional<BodyFile::Part> BodyFile::first_part(Stretch wanted) const {
  if (is_segment()) return Part{wanted, position_of(wanted.offset)};
  const auto all = extents();
  auto extent = std::ranges::upper_bound(all, wanted.offset, {}, &Extent::start);
  if (extent != all.begin()) --extent;
  for (; extent != all.end() && extent->start < wanted.end(); ++extent) {
    const auto end_position = extent + 1 == all.end() ? footer_.records_bytes : extent[1].position;
    const Offset start = std::max(wanted.offset, extent->start);
    const Offset end = std::min(wanted.end(), extent->start + (end_position - extent->position));
    if (start < end) return Part{{start, end - start}, extent->position + (start - extent->start)};
  }
  return std::nullopt;
}

std::optional<std::uint64_t> BodyFile::position_in_pack(const RecordAddress& address) const {
  const Stretch record{address.offset, address.bytes};
  const auto part = first_part(record);
  const bool whole =
      part && part->stretch == record && part->position <= footer_.records_bytes - record.bytes;
  return whole ? std::optional(part->position) : std::nullopt;
}

void BodyFile::check_table(Findings& findings) const {
  if (!table_) return;
  table_->check(findings);
  findings.compare(table_position(footer_) + table_->view().size(), bytes_of(footer_));
}

FileCheck check_of(std::shared_ptr<const BodyFile> file, std::uint64_t log_id, Offset written) {
  const bool is_tail = file->is_segment() && file->first() == segment_of(written);
  return {file->name().text(),
          [file, log_id, end = is_tail ? std::optional(written) : std::nullopt](auto from) {
            return BodyScanner(*file, log_id, end).scan(from, Findings::kStepBytes);
          }};
}

PackWriter::PackWriter(File& file, Offset first, Offset last, const Retention& retention,
                       std::uint16_t format)
    : out_(file, 0, !in_scratch(first)),
      retention_(retention),
      footer_{.first = first, .last = last, .version = format} {}

void PackWriter::begin(Stretch stretch) {
  if (stretch.offset != end_) extents_.push_back({stretch.offset, out_.position()});
  end_ = stretch.end();
}

void PackWriter::add(Offset offset, std::string_view record) {
  const auto header = Decoder(record, "a file of messages").value<MessageHeader>();
  if (!retention_.needs(offset, header)) return;
  begin({offset, record.size()});
  out_.append(record);
}

void PackWriter::add_file(const BodyFile& source, std::uint64_t log_id) {
  BodyScanner scanner(source, log_id, std::nullopt,
                      [&](Stretch stretch, std::uint64_t position, const MessageHeader* header) {
                        if (header != nullptr && !retention_.needs(stretch.offset, *header)) return;
                        if (header == nullptr)
                          footer_.damaged_bytes += static_cast<std::uint32_t>(stretch.bytes);
                        begin(stretch);
                        scanner.read(position, stretch.bytes,
                                     [this](auto piece) { out_.append(piece); });
                      });
  (void)scanner.scan(0, kLogSegmentSpan);
}

void PackWriter::finish() {
  footer_.records_bytes = out_.position();
  footer_.extents = static_cast<std::uint32_t>(extents_.size());
  footer_.extents_second_checksum = second_checksum(bytes_of(extents_));
  footer_.extents_checksum = checksum(bytes_of(extents_));
  footer_.checksum = own_checksum(footer_);
  out_.append(std::string(BodyFile::table_position(footer_) - footer_.records_bytes, '\0'));
  out_.append(bytes_of(extents_));
  out_.append(bytes_of(footer_));
  out_.flush();
}

}  // namespace waybill::store
