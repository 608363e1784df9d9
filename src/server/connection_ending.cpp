// Every way in which a connection ends, and the deadlines that can end one.

#include <algorithm>

#include "base/log.h"
#include "server/channel.h"
#include "server/connection.h"
#include "server/connections.h"

namespace waybill::server {
namespace {

/// A client that reads only now and then should still learn why it was closed.
constexpr auto kCloseOkTimeout = std::chrono::seconds(30);
constexpr auto kLastOutputTimeout = std::chrono::seconds(5);

constexpr std::size_t kHoardedBytesMin = 1U << 20U;

}  // namespace

void Connection::own(const broker::Queue& queue) {
  exclusive_queues_.insert(queue.id());
  if (exclusive_queues_.size() < exclusive_queues_max_) return;
  std::erase_if(exclusive_queues_,
                [this](auto id) { return !registry_.broker().registry().find(id); });
  exclusive_queues_max_ = 2 * (exclusive_queues_.size() + 8);
}

void Connection::release(broker::Return how) {
  // Consumers go first, so that nothing that comes back is delivered here again.
  for (const auto& [number, channel] : channels_) channel->cancel_consumers(how);
  for (const auto& [number, channel] : channels_) channel->release(how);
  if (broker::Vhost* vhost = std::exchange(vhost_, nullptr)) {
    for (const broker::ObjectId id : std::exchange(exclusive_queues_, {})) {
      if (auto* queue = registry_.broker().registry().find(id)) {
        vhost->delete_queue(static_cast<broker::Queue&>(*queue));
      }
    }
  }
}

void Connection::send_close(const amqp::Error& error, amqp::MethodId method, broker::Return how) {
  if (state_ >= State::closing) return;
  if (state_ < State::starting) return finish();
  const bool was_open = state_ == State::running;
  state_ = State::closing;
  for (const auto& [number, channel] : channels_) channel->send_confirms();
  release(how);
  write_method(out(), 0, amqp::ConnectionClose{error.code, error.reply_text(), method});
  give_up_at_ = registry_.now() + (was_open ? kCloseOkTimeout : kLastOutputTimeout);
  wake_by(give_up_at_);
  if (input_ended_) finish();
}

void Connection::fail_with(const amqp::Error& error, amqp::MethodId method) {
  if (state_ < State::closing) log::warn("closing connection {}: {}", name(), error.reply_text());
  send_close(error, method, broker::Return::lost);
}

void Connection::force_close(std::string_view reason) {
  send_close({ReplyCode::connection_forced, std::string(reason)}, 0, broker::Return::closed);
}

void Connection::shut_down(std::string_view reason) {
  const auto text = fmt::format("broker forced connection closure with reason '{}'", reason);
  send_close({ReplyCode::connection_forced, text}, 0, broker::Return::untouched);
  finish();
}

void Connection::check_rights() {
  if (state_ <= State::authenticating) return;
  if (user() == nullptr) return force_close(fmt::format("user '{}' is deleted", info_.user));
  if (vhost_ == nullptr) return;
  if (grant_ == nullptr) {
    return force_close(
        fmt::format("access to vhost '{}' is revoked for user '{}'", vhost_->name(), info_.user));
  }
  for (const auto& [number, channel] : channels_) channel->cancel_forbidden_consumers();
}

void Connection::finish() {
  if (std::exchange(state_, State::finished) == State::finished) return;
  release(broker::Return::lost);
  give_up_at_ = registry_.now() + kLastOutputTimeout;
  wake_by(give_up_at_);
  (void)out();
}

void Connection::expire() {
  finish();
  expired_ = true;
  (void)out();
}

void Connection::abandon() {
  state_ = State::finished;
  release(broker::Return::lost);
  registry_.move_deadline(*this, std::exchange(deadline_, SteadyTime::max()), SteadyTime::max());
}

/// What a client sent before it closed is carried out, and is safe before it hears close-ok.
void Connection::drain() {
  store::Store& store = registry_.broker().store();
  const auto how = closed_by_client_ ? broker::Return::closed : broker::Return::lost;
  const auto is_paused = [](const auto& entry) { return entry.second->paused(); };
  // Nobody is left to hear an answer, and a stall must not keep its deliveries from others.
  if (input_ended_ && store.stalled()) {
    release(how);
    return finish();
  }
  if (std::ranges::any_of(channels_, is_paused)) return enlist_waiting();
  if (vhost_ != nullptr) {
    for (const auto& [number, channel] : channels_) channel->end_of_input();
    release(how);
    close_at_offset_ = store.request_sync();
  }
  if (!changes_.all_made() || changes_.to_await(close_at_offset_) > store.commit_offset()) {
    return enlist_waiting();
  }
  for (const auto& [number, channel] : channels_) channel->send_confirms();
  if (closed_by_client_) write_method(out(), 0, amqp::ConnectionCloseOk{});
  finish();
}

void Connection::on_end_of_input() {
  input_ended_ = true;
  (void)out();
  // A blocked publisher could wait for ever, with deliveries that others need.
  if (blocked_ || (state_ != State::running && state_ != State::draining)) return finish();
  state_ = State::draining;
  drain();
}

void Connection::wake_by(SteadyTime deadline) {
  if (deadline < deadline_)
    registry_.move_deadline(*this, std::exchange(deadline_, deadline), deadline);
}

void Connection::check_timeouts_again() {
  for (const auto& [number, channel] : channels_) channel->check_timeouts_again();
}

void Connection::check_progress(bool low_on_memory) {
  // Deliveries are kept within bounds, but returned messages have nowhere else to wait.
  const bool hoards = low_on_memory && output_.size() > delivered_bytes_ + kHoardedBytesMin;
  if (hoards && registry_.now() - last_progress_ >= kStallTimeout) {
    log::warn("closing connection {}: memory is short, and it does not read its answers", name());
    return expire();
  }
  if (low_on_memory) {
    for (const auto& [number, channel] : channels_) channel->end_idle_transaction();
  }
  const auto is_stalling = [low_on_memory](const auto& entry) {
    return entry.second->is_stalling(low_on_memory);
  };
  if (std::ranges::none_of(channels_, is_stalling)) return;
  fail_with({ReplyCode::resource_error,
             "a message has stopped arriving, and other publishers wait for the memory it holds"},
            amqp::BasicPublish::id);
}

SteadyTime Connection::keep_heartbeat() {
  const SteadyTime now = registry_.now();
  const std::chrono::milliseconds period = info_.heartbeat;
  if (period.count() == 0) return SteadyTime::max();
  if (!wants_input()) last_received_ = now;
  if (now - last_received_ >= 2 * period + period / 2) {
    log::warn("closing connection {}: no heartbeat for {} s", name(), 2 * info_.heartbeat.count());
    expire();
    return SteadyTime::max();
  }
  if (now - last_sent_ >= period / 2) {
    if (output_.empty()) amqp::write_heartbeat(out());
    last_sent_ = now;
  }
  return std::min(last_sent_ + period / 2, last_received_ + 2 * period + period / 2);
}

void Connection::on_deadline() {
  registry_.move_deadline(*this, std::exchange(deadline_, SteadyTime::max()), SteadyTime::max());
  if (state_ == State::running || state_ == State::draining) {
    for (const auto& [number, channel] : channels_) wake_by(channel->keep_timeouts());
    wake_by(keep_heartbeat());
  } else if (registry_.now() < give_up_at_) {
    wake_by(give_up_at_);
  } else {
    if (state_ == State::authenticating) {
      fail_with({ReplyCode::connection_forced, "too many logins wait for their password checks"},
                0);
    } else if (state_ < State::running) {
      fail_with({ReplyCode::connection_forced,
                 fmt::format("the handshake took longer than the limit of {} ms",
                             registry_.limits().handshake_timeout.count())},
                0);
    }
    expire();
  }
}

}  // namespace waybill::server
