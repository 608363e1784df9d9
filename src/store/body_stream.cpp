#include "store/body_stream.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "store/records.h"

namespace waybill::store {
namespace {

bool record_is_sound(const BodyFile& file, const RecordAddress& address) {
  constexpr std::size_t kUncoveredBytes = offsetof(MessageHeader, copies);
  (void)file.refresh_table();
  const auto position = file.position(address);
  if (!position) return false;
  std::array<char, sizeof(BodyHeader)> start{};
  file.file()->read(*position, start);
  std::uint32_t sum = 0;
  std::string piece;
  for (std::uint64_t at = kUncoveredBytes; at < address.bytes; at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(address.bytes - at, 256U << 10U));
    file.file()->read(*position + at, piece);
    sum = checksum(piece, sum);
  }
  return sum == load<MessageHeader>(start.data()).checksum && address.is_of(start.data());
}

}  // namespace

BodyStream::BodyStream(Reader& reader, const BodyFile& file, const RecordAddress& address)
    : reader_(reader),
      file_(file.file()),
      position_(file.position(address).value_or(0)),
      end_(position_ + address.bytes) {}

std::unique_ptr<BodyStream> BodyStream::open(Reader& reader, const BodyFile& file,
                                             const RecordAddress& address,
                                             std::uint32_t body_bytes) {
  auto stream = std::make_unique<BodyStream>(reader, file, address);
  Buffer& head = stream->head_;
  const std::size_t bytes = address.bytes - body_bytes;
  if (!stream->fill({head.extend(bytes), bytes})) return nullptr;
  const auto header = load<MessageHeader>(head.data());
  if (!address.is_of(head.data()) || header.content_start > bytes) {
    stream->failed_ = true;
    return stream;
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
  if (failed_ || !fill(out)) return false;
  checksum_ = checksum(view_of(out), checksum_);
  failed_ = position_ == end_ && checksum_ != expected_checksum_;
  if (!failed_) return true;
  position_ -= out.size();
  log::error("a message was damaged while it was being sent, so its consumer is cut off");
  return false;
}

std::optional<bool> StreamChecks::result(const std::shared_ptr<const BodyFile>& file,
                                         const RecordAddress& address) {
  constexpr std::size_t kResultsMax = 4096;
  const Offset offset = address.offset;
  if (const auto found = results_.find(offset); found != results_.end()) return found->second;
  // Nobody asks again for a message that has been removed meanwhile.
  if (results_.size() >= kResultsMax) {
    std::erase_if(results_, [](const auto& entry) { return entry.second.has_value(); });
    if (results_.size() >= kResultsMax) return std::nullopt;
  }
  results_[offset] = std::nullopt;
  const auto sound = std::make_shared<bool>();
  workers_.submit(
      JobKind::read, [file, address, sound] { *sound = record_is_sound(*file, address); },
      [this, offset, sound](const std::exception_ptr& error) {
        if (error) std::rethrow_exception(error);
        results_[offset] = *sound;
      });
  return std::nullopt;
}

}  // namespace waybill::store
