#include "library/inbox/key.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace waybill::inbox {
namespace {

std::array<unsigned char, SHA256_DIGEST_LENGTH> sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return digest;
}

}  // namespace

std::string Key::flat() const {
  return fmt::format("waybill:inbox:{} {}{}{}", consumer, message_id,
                     fingerprint.empty() ? "" : " ", fingerprint);
}

std::string key_part(std::string_view bytes) {
  constexpr std::string_view kHashed = "sha256:";
  if (bytes.size() <= 255 && !bytes.starts_with(kHashed) &&
      std::ranges::all_of(bytes, [](char c) { return c > ' ' && c <= '~'; })) {
    return std::string(bytes);
  }
  return fmt::format("{}{:02x}", kHashed, fmt::join(sha256(bytes), ""));
}

Key key_of(std::string_view name, const Delivery& delivery, const Options& options) {
  Key key{.consumer = key_part(name),
          .message_id = key_part(delivery.message_id),
          .fingerprint = options.fingerprint ? key_part(options.fingerprint(delivery)) : ""};
  if (key.message_id.empty() && key.fingerprint.empty()) {
    throw std::invalid_argument("the inbox needs a message_id or a fingerprint, and has neither");
  }
  return key;
}

std::uint32_t shard_hash(std::string_view bytes) {
  const auto digest = sha256(bytes);
  std::uint32_t hash = 0;
  for (std::size_t index = 0; index < sizeof hash; ++index) {
    hash = hash << 8U | digest[index];
  }
  return hash;
}

void check_options(std::string_view name, const Options& options) {
  if (name.empty()) {
    throw std::invalid_argument("an inbox needs a name");
  }
  if (options.keep.count() <= 0 || options.lease.count() <= 0 || options.tables <= 0) {
    throw std::invalid_argument("an inbox's keep, lease and tables must be above zero");
  }
}

}  // namespace waybill::inbox
