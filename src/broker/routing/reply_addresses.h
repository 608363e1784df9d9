#pragma once

#include <string_view>

#include "broker/types.h"

namespace waybill::broker {

inline constexpr std::string_view kReplyQueue = "amq.rabbitmq.reply-to";

/// How many random letters end a name that the broker makes up.
inline constexpr std::size_t kRandomNameLetters = 22;

/// Whether `key` has the form of the address of a direct reply.
constexpr bool is_reply_address(std::string_view key) {
  return key.starts_with(kReplyQueue) && key.size() == kReplyQueue.size() + 1 + kRandomNameLetters;
}

/// For direct reply-to: a vhost's consumers by their addresses.
class ReplyAddresses {
 public:
  void add(std::string address, Consumer& consumer) {
    consumers_.emplace(std::move(address), &consumer);
  }
  void remove(const std::string& address) { consumers_.erase(address); }
  [[nodiscard]] Consumer* find(std::string_view address) const {
    const auto found = consumers_.find(address);
    return found == consumers_.end() ? nullptr : found->second;
  }

 private:
  StringMap<Consumer*> consumers_;
};

}  // namespace waybill::broker
