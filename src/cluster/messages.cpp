#include "cluster/messages.h"

#include <fmt/core.h>

namespace waybill::cluster {
namespace {

struct FrameHeader {
  std::uint32_t payload_bytes = 0;
  Kind kind{};
};

}  // namespace

std::optional<Frame> Frame::take(Buffer& input, std::size_t bytes_max) {
  if (input.size() < sizeof(FrameHeader)) return std::nullopt;
  const auto header = store::load<FrameHeader>(input.data());
  if (header.payload_bytes > bytes_max) {
    throw PeerError("it does not speak the peer protocol");
  }
  const auto payload = input.view().substr(sizeof header, header.payload_bytes);
  if (payload.size() < header.payload_bytes) return std::nullopt;
  input.consume(sizeof header + payload.size());
  return Frame(header.kind, payload);
}

std::optional<Kind> Frame::peek(const Buffer& input) {
  if (input.size() < sizeof(FrameHeader)) return std::nullopt;
  const auto header = store::load<FrameHeader>(input.data());
  const bool whole = header.payload_bytes <= std::min(input.size() - sizeof header, kFrameBytesMax);
  return whole ? std::optional(header.kind) : std::nullopt;
}

void Frame::expect(Kind kind) const {
  if (kind_ == kind) return;
  if (kind_ == Kind::refusal) throw PeerError(std::string(rest_.substr(0, 500)));
  throw PeerError(
      fmt::format("a message of kind {} is out of place", static_cast<unsigned>(kind_)));
}

std::string_view Frame::checked() {
  const auto expected = value<std::uint32_t>();
  if (store::checksum(rest_) != expected) throw PeerError("its bytes were damaged on the way");
  return rest_;
}

std::string_view Frame::bytes(std::size_t count) {
  if (count > rest_.size()) throw PeerError("a message is cut short");
  const auto taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

FrameWriter::FrameWriter(Buffer& out, Kind kind) : out_(out), start_(out.size()) {
  value(FrameHeader{0, kind});
}

FrameWriter::~FrameWriter() {
  store::put(out_.data() + start_,
             static_cast<std::uint32_t>(out_.size() - start_ - sizeof(FrameHeader)));
}

}  // namespace waybill::cluster
