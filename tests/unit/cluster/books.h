#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/types.h"

namespace waybill::cluster {

/// What clients have sent, been promised and received. It throws when a promise is broken.
class Books {
 public:
  using Number = std::uint64_t;

  struct Message {
    std::size_t body_bytes = 0;
    /// For each copy, the queues in one of which it must end.
    std::vector<std::set<std::string>> copies;
    WallTime not_before;
    std::optional<std::uint64_t> dedupe_key;
    std::optional<Number> transaction;  ///< Its first message.
    Number publisher = 0;               ///< The first message of its connection.
    bool may_be_lost = false;
    bool confirmed = false;
    bool cancelled = false;
  };

  /// Returns its number, with which its body starts.
  Number add(Message message);
  [[nodiscard]] Number next_number() const { return messages_.size(); }
  [[nodiscard]] Message& operator[](Number number) { return messages_.at(number); }
  [[nodiscard]] std::string body_of(Number number) const;

  /// From the leader of `epoch`. Returns the number of the message.
  Number on_delivery(std::string_view queue, std::string_view body, std::uint64_t epoch,
                     WallTime now);
  void on_ack(Number number, const std::string& queue) { acked_.emplace(number, queue); }
  /// The broker has said that this ack is safe.
  void on_ack_safe(Number number, const std::string& queue, std::uint64_t epoch) {
    safely_acked_.emplace(std::pair(number, queue), epoch);
  }

  /// For the end, when every queue is empty.
  void require_all_arrived() const;
  [[nodiscard]] std::size_t acks() const { return acked_.size(); }

 private:
  [[nodiscard]] std::size_t copies_acked(Number number) const;

  std::vector<Message> messages_;
  std::set<std::pair<Number, std::string>> acked_;
  std::map<std::pair<Number, std::string>, std::uint64_t> safely_acked_;
  std::map<std::uint64_t, Number> delivered_by_key_;
};

}  // namespace waybill::cluster
