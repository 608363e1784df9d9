#include "store/body_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/buffer.h"
#include "store/log_reader.h"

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
  const auto table_bytes = footer_.extents * sizeof(Extent);
  if (table_position(footer_) + table_bytes > file_->size()) report_damage(text, "is cut short");
  const auto table = file_->map(table_position(footer_), table_bytes);
  if (checksum(table) != footer_.extents_checksum) report_damage(text, "has a bad checksum");
  extents_ = array_in<Extent>(table);
}

std::uint64_t BodyFile::size() const {
  if (!is_segment()) return footer_.records_bytes;
  if (segment_bytes_ == 0) segment_bytes_ = file_->size();
  return segment_bytes_;
}

std::uint64_t BodyFile::position(Offset offset) const {
  if (is_segment()) return position_of(offset);
  const auto after = std::ranges::upper_bound(extents_, offset, {}, &Extent::start);
  if (after == extents_.begin()) report_damage(name_.text(), "lacks a message");
  return after[-1].position + (offset - after[-1].start);
}

void BodyFile::for_each_message(std::uint64_t log_id,
                                const std::function<void(Offset, std::string_view)>& visit) const {
  const auto text = name_.text();
  const auto size = this->size();
  Buffer content;
  content.commit(file_->read(0, {content.reserve(size), size}));
  const auto visit_message = [&](RecordType type, Offset offset, std::string_view record) {
    if (is_of_message(type)) visit(offset, record);
  };

  for (std::size_t at = 0; at < extents_.size(); ++at) {
    const auto end = at + 1 < extents_.size() ? extents_[at + 1].position : size;
    const auto records = content.view().substr(0, end).substr(extents_[at].position);
    for_each_record(records, extents_[at].start, text, visit_message);
  }
  for (Offset offset = first(); is_segment() && segment_of(offset) == first();) {
    const auto batch = batch_at(content.view().substr(position_of(offset)), log_id, offset);
    if (!batch) report_damage(text, fmt::format("has a bad batch at byte {}", position_of(offset)));
    for_each_record(batch->records, batch->records_offset(), text, visit_message);
    offset = batch->next();
  }
}

PackWriter::PackWriter(File& file, Offset first, Offset last, const Retention& retention)
    : out_(file, 0, !in_scratch(first)),
      retention_(retention),
      footer_{.first = first, .last = last, .version = kFormatVersion} {}

void PackWriter::add(Offset offset, std::string_view record) {
  const auto header = Decoder(record, "a file of messages").value<MessageHeader>();
  if (!retention_.needs(offset, header)) return;
  if (offset != end_) extents_.push_back({offset, out_.position()});
  out_.append(record);
  end_ = offset + record.size();
}

void PackWriter::finish() {
  footer_.records_bytes = out_.position();
  footer_.extents = extents_.size();
  footer_.extents_checksum = checksum(bytes_of(extents_));
  footer_.checksum = own_checksum(footer_);
  out_.append(std::string(BodyFile::table_position(footer_) - footer_.records_bytes, '\0'));
  out_.append(bytes_of(extents_));
  out_.append(bytes_of(footer_));
  out_.flush();
}

}  // namespace waybill::store
