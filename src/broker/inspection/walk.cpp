#include "broker/inspection/walk.h"

#include "broker/broker.h"
#include "broker/inspection/match.h"
#include "broker/queues/error_texts.h"

namespace waybill::broker {
namespace {

class MessageWalk {
 public:
  MessageWalk(Holder& holder, Listing listing, const Choice& choice,
              std::shared_ptr<Visitor> visitor)
      : broker_(holder.broker()),
        holder_id_(holder.id()),
        listing_(std::move(listing)),
        visitor_(std::move(visitor)),
        filter_(choice.filter) {
    listing_.keep_only(choice.ids);
    if (!choice.match.empty()) match_.emplace(choice.match, holder.store());
  }

  Progress operator()() {
    const Work before = broker_.meter().done();
    Holder* holder = broker_.registry().find(holder_id_);
    const Progress progress = holder != nullptr ? go_on(*holder) : Progress::done;
    end_.work += broker_.meter().done() - before;
    if (progress == Progress::done) visitor_->finish(end_);
    return progress;
  }

 private:
  Progress go_on(Holder& holder) {
    do {
      if (listing_.ahead().empty()) {
        const Progress progress = listing_.turn_page(holder);
        if (progress != Progress::more) return progress;
        continue;
      }
      broker_.meter().add(cost::kRow);
      if (!listing_.has(holder, listing_.ahead().front())) {
        listing_.pass_gone();
        body_search_.reset();
        continue;
      }
      const Step step = examine(holder, listing_.ahead().front());
      if (step == Step::again) return Progress::more;
      if (step == Step::wait) return Progress::waiting;
      if (step == Step::stop) {
        end_.next = listing_.cursor();
        return Progress::done;
      }
      listing_.pass();
      body_search_.reset();
      broker_.scheduler().run_urgent();
    } while (!broker_.meter().slice_is_used());
    return Progress::more;
  }

  Step examine(Holder& holder, const Row& row) {
    if (body_search_) {
      const Progress progress = match_->search_body(row, *body_search_);
      if (progress != Progress::done) return progress == Progress::more ? Step::again : Step::wait;
      if (!body_search_->found) return Step::next;
    } else if (!visitor_->wants_more(end_.work)) {
      return Step::stop;
    }
    const std::optional<Message> message = read(holder, row);
    if (!message) return Step::wait;
    if (!listing_.shows(holder, row, *message)) return Step::next;
    if (filter_ && !filter_(holder, *message)) return Step::next;
    if (!match_ || body_search_ || match_->is_in(*message)) {
      return visitor_->visit(holder, row, *message);
    }
    if (!Match::has_long_body(*message)) return Step::next;
    body_search_.emplace();
    return examine(holder, row);
  }

  /// The message as listings, searches and actions all see it. Empty if the read was deferred.
  std::optional<Message> read(Holder& holder, const Row& row) {
    store::Store& store = holder.store();
    store.meter().add(cost::kMessage + cost::bytes(row.record_bytes));
    if (listing_.state() == State::ready) {
      last_error_ = LastError(static_cast<Queue&>(holder), row, IfCold::defer);
      if (last_error_.is_deferred()) return std::nullopt;
    }
    std::optional<Message> message = read_head(store, row, IfCold::defer);
    message ? last_error_.add_to(*message) : store.contents().read_ahead(listing_.ahead(), false);
    return message;
  }

  Broker& broker_;
  ObjectId holder_id_;
  Listing listing_;
  std::shared_ptr<Visitor> visitor_;
  MessageFilter filter_;
  std::optional<Match> match_;
  std::optional<Match::BodySearch> body_search_;  ///< Of the first message ahead.
  LastError last_error_;                          ///< Of the message that was read last.
  WalkEnd end_;
};

}  // namespace

void start_walk(Holder& holder, Listing listing, const Choice& choice,
                std::shared_ptr<Visitor> visitor) {
  holder.broker().scheduler().start(
      Stage::background, holder.vhost().id(),
      MessageWalk(holder, std::move(listing), choice, std::move(visitor)));
}

}  // namespace waybill::broker
