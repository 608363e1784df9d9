#include "protocol/channel.h"

#include "base/log.h"
#include "protocol/client_events.h"
#include "protocol/connections.h"

namespace waybill::protocol {
namespace {

/// A connection may have so many during a memory alarm, since their work may be what ends it.
constexpr std::size_t kChannelsAssured = 4;

}  // namespace

Channel::Channel(Connection& connection, std::uint16_t number)
    : Task(broker::Stage::input, connection.session().vhost().id()),
      connection_(connection),
      broker_(connection.sessions().broker()),
      number_(number),
      commit_wait_([this] {
        wait_ = Wait::none;
        send_reply();
        backlog_.empty() ? update_busy() : wake();
      }),
      relief_wait_([this] { broker_.scheduler().wake(*this, broker::Scheduler::Size::lengthy); }) {}

Channel::~Channel() = default;

broker::Result<> Channel::open() {
  broker_.meter().add(cost::kObject);
  session::Sessions& sessions = connection_.sessions();
  const bool is_assured = connection_.channels().all().size() <= kChannelsAssured;
  return (is_assured ? broker::Result<>() : sessions.memory().admit_object("channel", 0))
      .and_then([&] { return sessions.quotas().admit_channel(broker_, connection_.info().user); })
      .map([this](session::Quotas::Place place) {
        place_ = std::move(place);
        released_as_.reset();
        ends_with_reply_ = false;
        state_ = State::open;
        ++connection_.connections().churn().channels_opened;
        emit_channel("channel.created", connection_, number_);
      });
}

Progress Channel::give_back(broker::Return how) {
  if (std::exchange(place_, nullptr)) {
    released_as_ = how;
    ++connection_.connections().churn().channels_closed;
    emit_channel("channel.closed", connection_, number_);
  }
  return released_as_ ? release_parts(*released_as_) : Progress::done;
}

bool Channel::is_ready_to_close() {
  session::ClientChanges& changes = connection_.session().changes();
  const auto once = [this](bool is_so) {
    return proceeds(is_so ? Progress::done : Progress::waiting);
  };
  return once(is_released() || changes.all_made()) && proceeds(give_back(broker::Return::closed)) &&
         once(changes.are_visible());
}

void Channel::close_with_reply() {
  const Parts own = parts();
  const bool has_carried = own.publisher.has_published() || own.consumers.deliveries().any_made();
  ends_with_reply_ = true;
  await_commit(connection_.session().changes().to_await(has_carried ? broker_.store().end()
                                                                    : store::Offset{}));
}

void Channel::fail_with_reply(std::string_view reason) {
  log::info("closing channel {} of connection {}: {}", number_, connection_.info().name(), reason);
  broker_.meter().add(cost::kSystemCall);
  state_ = State::failing;
  wait_ = Wait::none;
  send_close();
  if (state_ == State::failing || !backlog_.empty()) wake();
  update_busy();
}

void Channel::send_close() {
  if (give_back(broker::Return::lost) != Progress::done) return;
  state_ = State::closing;
  // The confirms that are owed go first, so the publisher learns which message was at fault.
  await_commit(parts().publisher.unconfirmed() > 0 ? broker_.store().end() : reply_at_);
}

bool Channel::put_off(session::Admission admission) {
  if (admission == session::Admission::blocked) connection_.note_blocked();
  retry(admission == session::Admission::blocked ? Wait::relief : Wait::turn);
  return false;
}

bool Channel::proceeds(Progress progress) {
  if (progress != Progress::done) retry(progress == Progress::more ? Wait::slice : Wait::turn);
  return progress == Progress::done;
}

void Channel::keep(std::string_view frame) {
  backlog_.append(frame);
  broker_.meter().add(cost::kRow + cost::bytes(frame.size()));
  update_busy();
}

void Channel::update_busy() {
  if (backlog_.empty()) backlog_.shrink_to_fit();
  Channels& channels = connection_.channels();
  const bool was_held_up = connection_.is_held_up();
  channels.note_backlog(std::exchange(backlog_charged_, backlog_.size()), backlog_.size());
  if (was_held_up && !connection_.is_held_up()) connection_.output().note_changed();
  const bool busy = wait_ != Wait::none || state_ == State::failing || !backlog_.empty();
  if (std::exchange(busy_, busy) == busy) return;
  channels.note_busy(busy);
  if (busy) return;
  // Other connections may have filled the ledger's account, and so stopped this one's input.
  connection_.output().note_changed();
  if (connection_.state() == Connection::State::draining) connection_.sessions().ask_for_turn();
  if (state_ == State::closed) end();
}

void Channel::await_commit(store::Offset offset) {
  reply_at_ = offset;
  store::Store& store = broker_.store();
  if (offset <= store.commit_offset()) return send_reply();
  (void)store.request_sync(1);
  wait_ = Wait::commit;
  connection_.sessions().call_on_commit(commit_wait_, offset);
  if (!busy_) update_busy();
}

void Channel::send_reply() {
  if (!is_heard()) return;
  before_reply();
  connection_.output().frames().append(std::exchange(reply_, {}).view());
  if (ends_with_reply_) end();
}

void Channel::end() {
  state_ = State::closed;
  connection_.channels().note_closed(number_);
  connection_.wake();
}

void Channel::wake() { broker_.scheduler().wake(*this); }

Progress Channel::run() {
  connection_.session().check_entry();
  if (connection_.state() > Connection::State::draining || wait_ == Wait::commit) {
    return Progress::done;
  }
  wait_ = Wait::none;
  if (state_ == State::failing) send_close();
  const auto can_go_on = [this] {
    return !backlog_.empty() && wait_ == Wait::none && state_ != State::failing &&
           connection_.state() <= Connection::State::draining;
  };
  while (can_go_on()) {
    const std::size_t taken = handle_kept(backlog_.view());
    if (!is_retrying()) backlog_.consume(taken);
    if (broker_.meter().slice_is_used()) break;
  }
  connection_.sessions().seal_confirms();
  update_busy();
  if (wait_ == Wait::relief) connection_.sessions().call_on_relief(relief_wait_);
  if (wait_ == Wait::slice || state_ == State::failing || can_go_on()) return Progress::more;
  return wait_ == Wait::turn ? Progress::waiting : Progress::done;
}

Progress Channel::release(broker::Return how) {
  cancel();
  relief_wait_.unlink();
  commit_wait_.unlink();
  backlog_ = {};
  connection_.channels().note_backlog(std::exchange(backlog_charged_, 0), 0);
  return give_back(how);
}

}  // namespace waybill::protocol
