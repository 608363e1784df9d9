#include "links/window.h"

#include <algorithm>
#include <iterator>

namespace waybill::links {

bool Window::has_room_for_large(std::uint64_t body_bytes) const {
  constexpr std::uint64_t kOverdraftFactor = 4;
  const std::uint64_t room = ledger_.room(Account::links);
  if (body_bytes <= room) return bytes_ < kBytesMax;
  // It leaves as much as it takes, so that links which are stuck do not stop smaller messages.
  const std::uint64_t wanted = ledger_.used(Account::links) + (2 * body_bytes);
  return holds_little() && (room > 0 || wanted <= kOverdraftFactor * ledger_.limit(Account::links));
}

void Window::add(Message message) {
  bytes_ += message.weight();
  if (bytes_ > charge_.amount()) charge_.resize(bytes_ + kAssuredBytes);
  waiting_.push_back(std::move(message));
}

void Window::rewrite_next(std::string_view properties) {
  Message& old = waiting_.front();
  Head head = old.head();
  head.properties = properties;
  Message rewritten(head, old.tag);
  rewritten.append(old.body());
  rewritten.stream_offset = old.stream_offset;
  bytes_ += rewritten.weight() - old.weight();
  old = std::move(rewritten);
}

void Window::mark_sent(bool awaits_confirm) {
  sent_.push_back(std::move(waiting_.front()));
  waiting_.pop_front();
  sent_.back().is_answered = !awaits_confirm;
  numbers_.push_back(published_ += awaits_confirm ? 1 : 0);
}

void Window::on_confirm(std::uint64_t number, bool multiple, bool taken) {
  const std::uint64_t first = multiple ? answered_through_ + 1 : number;
  const std::uint64_t last = multiple && number == 0 ? published_ : std::min(number, published_);
  auto at = std::ranges::lower_bound(numbers_, first);
  auto message = sent_.begin() + (at - numbers_.begin());
  for (; at != numbers_.end() && *at <= last; ++at, ++message) {
    if (!std::exchange(message->is_answered, true) && !taken) message->refusal = Refusal::nacked;
  }
  if (multiple) answered_through_ = std::max(answered_through_, last);
}

void Window::on_returned(const Head& head, std::string_view body) {
  const auto may_be = [&](const Message& message) {
    const Head own = message.head();
    return !message.is_answered && own.body_bytes == head.body_bytes &&
           own.routing_key == head.routing_key && own.exchange == head.exchange &&
           message.body().starts_with(body);
  };
  // Returns come in the order of their publishes.
  const auto from = std::ranges::upper_bound(numbers_, returned_through_) - numbers_.begin();
  for (auto at = from; at < std::ssize(sent_) && body.size() == head.body_bytes; ++at) {
    if (!may_be(sent_[at]) || sent_[at].head().properties != head.properties) continue;
    sent_[at].refusal = Refusal::unroutable;
    returned_through_ = numbers_[at];
    return;
  }
  // In doubt, a message is better sent twice than never.
  const bool any_may_be = std::ranges::any_of(sent_, may_be);
  for (Message& message : sent_) {
    if (any_may_be ? may_be(message) : !message.is_answered) message.refusal = Refusal::unroutable;
  }
}

Window::Settled Window::settle() {
  Settled settled;
  for (; !sent_.empty() && sent_.front().is_answered; sent_.pop_front(), numbers_.pop_front()) {
    Message& message = sent_.front();
    if (message.refusal != Refusal::none) {
      settled.refusal = message.refusal;
      once_refused_.insert(message.tag);
      refused_.push_back(std::move(message));
      continue;
    }
    const bool multiple = once_refused_.empty() || (once_refused_.erase(message.tag) == 0 &&
                                                    message.tag < *once_refused_.begin());
    if (multiple && !settled.acks.empty() && settled.acks.back().multiple) settled.acks.pop_back();
    settled.acks.push_back({message.tag, multiple});
    if (multiple && message.stream_offset >= 0) settled.stream_offset = message.stream_offset;
    settled.forwarded += message.is_dropped ? 0 : 1;
    bytes_ -= message.weight();
  }
  charge_.resize(bytes_);
  return settled;
}

void Window::put_first(std::deque<Message>& messages) {
  for (; !messages.empty(); messages.pop_back()) {
    messages.back().is_answered = false;
    messages.back().refusal = Refusal::none;
    waiting_.push_front(std::move(messages.back()));
  }
}

void Window::retry() { put_first(refused_); }

void Window::rewind() {
  put_first(sent_);
  put_first(refused_);
  numbers_.clear();
  published_ = answered_through_ = returned_through_ = 0;
}

void Window::clear() {
  rewind();
  waiting_ = std::deque<Message>();
  once_refused_.clear();
  charge_.resize(bytes_ = 0);
}

}  // namespace waybill::links
