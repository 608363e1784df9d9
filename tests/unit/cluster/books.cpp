#include "cluster/books.h"

#include <algorithm>

#include "sim/require.h"

namespace waybill::cluster {

using sim::require;

Books::Number Books::add(Message message) {
  messages_.push_back(std::move(message));
  return messages_.size() - 1;
}

std::string Books::body_of(Number number) const {
  std::string body = fmt::format("{}:", number);
  body.resize(std::max(body.size(), messages_.at(number).body_bytes),
              static_cast<char>('a' + (number % 26)));
  return body;
}

Books::Number Books::on_delivery(std::string_view queue, std::string_view body, std::uint64_t epoch,
                                 WallTime now) {
  const Number number = std::stoull(std::string(body.substr(0, body.find(':'))));
  const Message& message = messages_.at(number);
  const std::string name(queue);
  require(body == body_of(number), "message {} has the wrong body", number);
  require(
      std::ranges::any_of(message.copies, [&](const auto& ends) { return ends.contains(name); }),
      "message {} has strayed into {}", number, queue);
  require(now >= message.not_before, "message {} is early", number);
  require(!message.cancelled, "message {} was cancelled", number);
  // A leader that has been deposed may not know of it yet.
  const auto acked = safely_acked_.find({number, name});
  require(acked == safely_acked_.end() || epoch < acked->second,
          "message {} is back in {} after a safe ack", number, queue);
  if (message.dedupe_key) {
    const Number first = delivered_by_key_.emplace(*message.dedupe_key, number).first->second;
    require(first == number, "message {} is a duplicate of {}", number, first);
  }
  return number;
}

std::size_t Books::copies_acked(Number number) const {
  const auto is_acked = [&](const std::set<std::string>& ends) {
    return std::ranges::any_of(ends,
                               [&](const auto& end) { return acked_.contains({number, end}); });
  };
  return static_cast<std::size_t>(std::ranges::count_if(messages_[number].copies, is_acked));
}

void Books::require_all_arrived() const {
  for (Number number = 0; number < messages_.size(); ++number) {
    const Message& message = messages_[number];
    if (message.may_be_lost || message.cancelled) continue;
    const std::size_t acked = copies_acked(number);
    if (message.dedupe_key) {
      const auto first = delivered_by_key_.find(*message.dedupe_key);
      require(!message.confirmed ||
                  (first != delivered_by_key_.end() && copies_acked(first->second) > 0),
              "no message with the key of {} has arrived", number);
      continue;
    }
    require(acked == message.copies.size() || (acked == 0 && !message.confirmed),
            "only {} of the {} copies of message {} have arrived", acked, message.copies.size(),
            number);
    require(!message.transaction || acked == copies_acked(*message.transaction),
            "the transaction of message {} has happened in part", number);
  }
}

}  // namespace waybill::cluster
