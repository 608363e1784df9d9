#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "waybill/inbox.h"

/// How keys are spelled and spread. Stored keys depend on every detail, so none may change.
namespace waybill::inbox {

/// Each part has been through `key_part`.
struct Key {
  std::string consumer;
  std::string message_id;
  std::string fingerprint;

  /// The key's name in Redis.
  [[nodiscard]] std::string flat() const;
};

/// Text that every store keeps exactly: up to 255 visible ASCII characters stay as they are, and
/// anything else becomes "sha256:" and its hash.
[[nodiscard]] std::string key_part(std::string_view bytes);

/// Throws `std::invalid_argument` if the message has neither an id nor a fingerprint.
[[nodiscard]] Key key_of(std::string_view name, const Delivery& delivery, const Options& options);

/// The first four bytes of the SHA-256, big-endian.
[[nodiscard]] std::uint32_t shard_hash(std::string_view bytes);

/// Throws `std::invalid_argument` for settings that would guard nothing.
void check_options(std::string_view name, const Options& options);

}  // namespace waybill::inbox
