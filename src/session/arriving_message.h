#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "session/publisher_link.h"

namespace waybill::session {

/// Gathers a message that comes in pieces, and holds the memory for it.
class ArrivingMessage {
 public:
  using OnStalled = std::function<void(const Error&)>;

  /// Whether a message of that size may start now. It is never `refused`, which is an error here.
  [[nodiscard]] static Result<Admission> admit(Session& session, std::uint64_t property_bytes,
                                               std::uint64_t body_bytes);

  /// Requires that it was admitted. `message` has all but its body, and must outlive this, as must
  /// `owner`. `on_stalled` must not destroy it.
  ArrivingMessage(Session& session, const LinkOwner& owner, HeldMessage& message,
                  std::uint64_t body_bytes, OnStalled on_stalled);
  ArrivingMessage(const ArrivingMessage&) = delete;
  ArrivingMessage& operator=(const ArrivingMessage&) = delete;
  ~ArrivingMessage();

  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] std::uint64_t missing() const { return missing_; }
  /// Requires that it is no more than is `missing`.
  void append(std::string_view piece);
  /// Adds bytes that were not announced to the properties, if they are admitted.
  [[nodiscard]] Result<Admission> extend_properties(std::string_view piece);

 private:
  void check_progress();

  Session& session_;
  Memory& memory_;
  const LinkOwner& owner_;
  HeldMessage& message_;
  OnStalled on_stalled_;
  std::uint64_t body_bytes_;
  std::uint64_t charged_bytes_;
  std::uint64_t missing_;
  std::uint64_t arrived_ = 0;
  std::optional<std::uint64_t> arrived_before_ = 0;  ///< At the last look, unless it was held up.
  Deadline next_look_{[this] { check_progress(); }};
};

}  // namespace waybill::session
