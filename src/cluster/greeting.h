#pragma once

#include <cstdint>
#include <string>

#include "cluster/messages.h"

namespace waybill::cluster {

inline constexpr const char* kWrongSecret =
    "the peer secret is wrong; every node needs the same peer-secret-file";
inline constexpr const char* kPeerTlsDiffers =
    "peer-tls is on at one node and off at the other; every node needs the same";

struct Credentials {
  std::string cluster;
  std::string secret;

  /// HMAC-SHA256 under the secret.
  [[nodiscard]] std::string digest(std::string_view text) const;
};

/// How a connection opens: the two ends compare formats and cluster names, and then each proves
/// that it knows the secret, by a digest of both their nonces. The caller goes first, so that a
/// stranger who calls learns nothing that it could test guesses against.
class Greeting {
 public:
  enum class Side : std::uint8_t { caller, callee };

  Greeting(Side side, const Credentials& credentials, PeerConnection& connection);

  /// Handles what has come, until the connection is open or has been refused.
  void advance();

 private:
  void send_challenge();
  void on_challenge(Frame frame);
  void on_digest(const Frame& frame);
  [[nodiscard]] std::string digest_by(Side side) const;

  Side side_;
  const Credentials& credentials_;
  PeerConnection& connection_;
  std::string own_nonce_;
  std::string peer_nonce_;
};

}  // namespace waybill::cluster
