#include "cluster/greeting.h"

#include <fmt/core.h>

#include "access/secrets.h"

namespace waybill::cluster {
namespace {

constexpr std::size_t kNonceBytes = 32;
constexpr std::size_t kGreetingBytesMax = 1024;

/// How a TLS client's first record starts. No frame of a greeting has that length.
constexpr std::string_view kTlsHandshake = "\x16\x03";

}  // namespace

std::string Credentials::digest(std::string_view text) const {
  return access::keyed_digest(secret, text);
}

Greeting::Greeting(Side side, const Credentials& credentials, PeerConnection& connection)
    : side_(side),
      credentials_(credentials),
      connection_(connection),
      own_nonce_(access::random_bytes(kNonceBytes)) {
  if (side_ == Side::caller) send_challenge();
}

void Greeting::send_challenge() {
  FrameWriter(connection_.output, Kind::challenge)
      .value<std::uint32_t>(store::newest_format())
      .value<std::uint32_t>(store::kFormatVersion)
      .text(own_nonce_)
      .rest(credentials_.cluster);
}

void Greeting::advance() {
  try {
    while (!connection_.open && connection_.refusal.empty()) {
      if (connection_.input.view().starts_with(kTlsHandshake)) throw PeerError(kPeerTlsDiffers);
      const auto frame = Frame::take(connection_.input, kGreetingBytesMax);
      if (!frame) return;
      peer_nonce_.empty() ? on_challenge(*frame) : on_digest(*frame);
    }
  } catch (const PeerError& error) {
    if (side_ == Side::callee) FrameWriter(connection_.output, Kind::refusal).rest(error.what());
    connection_.refusal = error.what();
    connection_.ended = true;
  }
}

void Greeting::on_challenge(Frame frame) {
  frame.expect(Kind::challenge);
  const auto newest = frame.value<std::uint32_t>();
  const auto oldest = frame.value<std::uint32_t>();
  if (newest < store::kFormatVersion || oldest > store::newest_format()) {
    throw PeerError(
        fmt::format("the nodes have no format version in common: {} to {}, against {} to {}",
                    oldest, newest, store::kFormatVersion, store::newest_format()));
  }
  peer_nonce_ = frame.text();
  if (peer_nonce_.size() != kNonceBytes) throw PeerError("its nonce has the wrong length");
  if (frame.rest() != credentials_.cluster) throw PeerError("the nodes' cluster names differ");
  if (side_ == Side::callee) return send_challenge();
  FrameWriter(connection_.output, Kind::proof).rest(digest_by(Side::caller));
}

void Greeting::on_digest(const Frame& frame) {
  frame.expect(Kind::proof);
  const std::string expected = digest_by(side_ == Side::caller ? Side::callee : Side::caller);
  if (!access::same_secret(frame.rest(), expected)) throw PeerError(kWrongSecret);
  if (side_ == Side::callee) FrameWriter(connection_.output, Kind::proof).rest(digest_by(side_));
  connection_.open = true;
}

std::string Greeting::digest_by(Side side) const {
  const auto nonces = side_ == Side::caller ? own_nonce_ + peer_nonce_ : peer_nonce_ + own_nonce_;
  return credentials_.digest((side == Side::caller ? "caller" : "callee") + nonces +
                             credentials_.cluster);
}

}  // namespace waybill::cluster
