#include "store/body_stream.h"

#include <fmt/core.h>

#include "store/records.h"

namespace waybill::store {

BodyStream::BodyStream(Reader& reader, const BodyFile& file, const RecordAddress& address)
    : reader_(reader),
      file_(file.file()),
      name_(file.name()),
      start_(file.position(address.offset)),
      position_(start_),
      end_(start_ + address.bytes) {}

std::unique_ptr<BodyStream> BodyStream::open(Reader& reader, const BodyFile& file,
                                             const RecordAddress& address,
                                             std::uint32_t body_bytes) {
  auto stream = std::make_unique<BodyStream>(reader, file, address);
  Buffer& head = stream->head_;
  const std::size_t bytes = address.bytes - body_bytes;
  if (!stream->fill({head.extend(bytes), bytes})) return nullptr;
  const auto header = load<MessageHeader>(head.data());
  if (!address.is_of(head.data()) || header.content_start > bytes) {
    stream->report_bad_message();
  }
  stream->expected_checksum_ = header.checksum;
  stream->checksum_ = message_checksum(head.view());
  head.consume(header.content_start);
  return stream;
}

bool BodyStream::fill(std::span<char> out) {
  if (reader_.read(file_, position_, out, out.size(), IfCold::defer) == 0) return false;
  position_ += out.size();
  return true;
}

bool BodyStream::read(std::span<char> out) {
  if (!fill(out)) return false;
  checksum_ = checksum(view_of(out), checksum_);
  if (position_ == end_ && checksum_ != expected_checksum_) report_bad_message();
  return true;
}

void BodyStream::report_bad_message() const {
  report_damage(name_.text(), fmt::format("has a bad message at byte {}", start_));
}

}  // namespace waybill::store
