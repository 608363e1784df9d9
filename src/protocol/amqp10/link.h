#pragma once

#include <cstdint>
#include <string>

#include "protocol/amqp10/errors.h"

namespace waybill::protocol::amqp10 {

/// What every link has. The broker uses the handle that the client has chosen.
struct Link {
  std::uint32_t handle = 0;
  std::string name;
  std::string address;  ///< Empty for the anonymous terminus.
  std::uint32_t sender_settles = wire::kMixed;
  std::uint64_t message_bytes_max = UINT64_MAX;
  bool is_management = false;
  std::uint32_t delivery_count = 0;
  std::uint32_t credit = 0;
};

/// Ends links on the broker's side.
class Detacher {
 public:
  virtual ~Detacher() = default;

  /// Tells the client. Its owner then has to forget the link. This does not call the broker.
  virtual void detach(const Link& link, const Error& error) = 0;
};

}  // namespace waybill::protocol::amqp10
