#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waybill::links {

/// All of a message but its body, as views of bytes that someone else owns.
struct Head {
  std::string_view exchange;
  std::string_view routing_key;
  std::string_view properties;  ///< In wire form.
  std::uint64_t body_bytes = 0;
};

/// What a target has made of a message.
enum class Refusal : std::uint8_t { none, nacked, unroutable };

/// A message on its way through a link, in the form that the target gets.
class Message {
 public:
  Message(const Head& head, std::uint64_t tag)
      : tag(tag),
        key_at_(head.exchange.size()),
        properties_at_(key_at_ + head.routing_key.size()),
        body_at_(properties_at_ + head.properties.size()),
        size_(body_at_ + head.body_bytes) {
    bytes_.reserve(size_);
    bytes_.append(head.exchange).append(head.routing_key).append(head.properties);
  }

  [[nodiscard]] Head head() const {
    return {part(0, key_at_), part(key_at_, properties_at_), part(properties_at_, body_at_),
            size_ - body_at_};
  }
  [[nodiscard]] std::string_view body() const { return part(body_at_, bytes_.size()); }
  [[nodiscard]] bool is_whole() const { return bytes_.size() == size_; }
  /// The memory that it takes.
  [[nodiscard]] std::size_t weight() const { return size_ + sizeof(Message); }

  void append(std::string_view piece) { bytes_.append(piece); }

  std::uint64_t tag;                ///< Of its delivery from the source.
  std::int64_t stream_offset = -1;  ///< If the source is a stream.
  bool is_dropped = false;          ///< It is only to be acked, in its turn.
  bool is_answered = false;
  Refusal refusal = Refusal::none;

 private:
  [[nodiscard]] std::string_view part(std::size_t from, std::size_t to) const {
    return {bytes_.data() + from, to - from};
  }

  std::size_t key_at_;
  std::size_t properties_at_;
  std::size_t body_at_;
  std::size_t size_;
  std::string bytes_;
};

}  // namespace waybill::links
