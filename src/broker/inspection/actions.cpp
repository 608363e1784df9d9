#include "broker/inspection/actions.h"

#include "broker/amqp10/edits.h"
#include "broker/broker.h"

namespace waybill::broker {
namespace {

class Actor final : public Visitor {
 public:
  Actor(Broker& broker, ActionRequest request, std::function<void(const Acted&)> done)
      : broker_(broker), request_(std::move(request)), done_(std::move(done)) {}

  [[nodiscard]] bool wants_more(Work /*work*/) const override {
    return !request_.choice.ids || seen_ < request_.choice.ids->size();
  }

  Step visit(Holder& holder, const Row& row, const Message& message) override {
    if (came_later(row, message)) return Step::next;
    const Attempt attempt = act_on(holder, row, message);
    if (attempt.step != Step::next) return attempt.step;
    ++(attempt.skip == Skip::none ? acted_.count : acted_.skipped[attempt.skip]);
    ++seen_;
    return Step::next;
  }

  void finish(const WalkEnd& /*end*/) override {
    const std::size_t chosen = request_.choice.ids ? request_.choice.ids->size() : 0;
    if (chosen > seen_) acted_.skipped[Skip::unknown] = chosen - seen_;
    broker_.when_committed([acted = acted_, done = std::move(done_)] { done(acted); });
  }

 private:
  /// A recurring message gets a new id at each run, and must not escape its removal by that.
  [[nodiscard]] bool came_later(const Row& row, const Message& message) const {
    return row.id >= end_id_ &&
           (request_.action == Action::release || Schedule::of(row, message).cron.empty());
  }

  Attempt act_on(Holder& holder, const Row& row, const Message& message) {
    // A discard frees space, so it never waits for any.
    if (request_.action == Action::discard) {
      discard(holder, row, message);
      return {};
    }
    if (request_.action == Action::hand_over) {
      holder.trace(message, {Event::moved});
      take_out(holder, request_.state, row, message);
      return {};
    }
    // Whoever got it could not tell that it is not what was published.
    if (message.parked_for == Reason::damaged) return {Skip::unroutable};
    Attempt attempt{.step = Step::wait};
    (void)broker_.moves().attempt([&] {
      attempt = send_on(holder, row, message);
      return true;
    });
    return attempt;
  }

  void discard(Holder& holder, const Row& row, const Message& message) const {
    holder.store().meter().add(cost::kLookUp);
    if (request_.state == State::parked) return holder.parked().discard(row, message);
    if (holder.kind() == Kind::queue && holder.settings().dedupes()) {
      // A delayed message has no stamp to tell when it came.
      forget_dedupe_key(static_cast<Queue&>(holder), message.parsed(),
                        row.stamp != 0 ? time_of(row.stamp) : kNever);
    }
    holder.trace(message, {Event::discarded});
    take_out(holder, request_.state, row, message);
  }

  Attempt send_on(Holder& holder, const Row& row, const Message& message) {
    if (request_.action == Action::release) return {holder.scheduled().release_now(row, message)};
    if (request_.action == Action::replay_dead_letters) {
      return transfers_.replay_dead_letter(holder, row, message, request_.may_write);
    }
    if (request_.action == Action::move) {
      auto* to = static_cast<Queue*>(broker_.registry().find(request_.to));
      return to != nullptr ? transfers_.move(holder, row, message, *to) : Attempt{Skip::unroutable};
    }
    Message edited = message;
    std::string envelope;
    if (request_.body) replace_body(edited, *request_.body, envelope);
    return {holder.replay(row, edited)};
  }

  Broker& broker_;
  ActionRequest request_;
  std::function<void(const Acted&)> done_;
  MessageId end_id_ = broker_.store().next_id();
  Transfers transfers_{request_.state};
  Acted acted_;
  std::size_t seen_ = 0;
};

}  // namespace

void act(Holder& holder, ActionRequest request, std::function<void(const Acted&)> done) {
  Listing listing(request.state);
  // Later messages are left alone, or a replay that parks again would never end.
  listing.end_at(holder.store().next_id());
  const Choice choice = request.choice;
  start_walk(holder, std::move(listing), choice,
             std::make_shared<Actor>(holder.broker(), std::move(request), std::move(done)));
}

}  // namespace waybill::broker
