#include "broker/inspection/peek.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/handover/parcel.h"
#include "broker/inspection/walk.h"

namespace waybill::broker {
namespace {

class PageMaker final : public Visitor {
 public:
  PageMaker(State state, const PeekLimits& limits, std::function<void(PeekPage)> done)
      : state_(state), limits_(limits), done_(std::move(done)) {}

  [[nodiscard]] bool wants_more(Work work) const override {
    return items_.size() < limits_.messages && bytes_ < limits_.page_bytes && work < limits_.work;
  }

  Step visit(Holder& holder, const Row& row, const Message& message) override {
    store::Store& store = holder.store();
    const bool streams =
        std::min<std::size_t>(row.body_bytes, limits_.body_bytes) > limits_.whole_body_bytes &&
        !store.stalled();
    if (streams && !items_.empty()) return Step::stop;
    Peeked item = limits_.as_parcels ? Peeked{.id = row.id,
                                              .body_bytes = message.body.size,
                                              .reason = message.parked_for,
                                              .parcel = Parcel::pack(holder, row, message)}
                                     : describe(store, row, message);
    if (state_ == State::ready && holder.settings().stream) item.offset = row.rank;
    if (!streams && !row.has_body_apart()) {
      item.body = message.body.bytes.substr(0, limits_.body_bytes);
    } else if (!add_body(store.contents(), row, streams, item)) {
      return Step::wait;
    }
    const std::size_t bytes = item.body.size() + item.properties.size() + item.parcel.size();
    bytes_ += item.body_stream ? limits_.page_bytes : bytes;
    store.meter().add(cost::kMove + bytes);
    items_.push_back(std::move(item));
    return Step::next;
  }

  void finish(const WalkEnd& end) override { done_({std::move(items_), end.next, end.work}); }

 private:
  [[nodiscard]] Peeked describe(const store::Store& store, const Row& row,
                                const Message& message) const {
    Peeked item{.id = row.id,
                .first_id = message.notes.first_id != MessageId{} ? message.notes.first_id : row.id,
                .exchange = std::string(message.exchange),
                .routing_key = std::string(message.routing_key),
                .properties = std::string(message.properties),
                .body_bytes = message.body.size,
                .reason = message.parked_for};
    const Tries tries = tries_of(store, row, message);
    if (tries != Tries{}) item.delivery_count = tries.attempts;
    if (state_ == State::parked) item.parked_at = time_of(row.stamp);
    if (is_scheduled(state_)) item.schedule = Schedule::of(row, message);
    // It is listed again at each run, and must still be found by the id that was shown.
    if (recurs(row)) item.id = item.first_id;
    return item;
  }

  /// False if a read was deferred.
  [[nodiscard]] bool add_body(store::Contents& contents, const Row& row, bool streams,
                              Peeked& item) const {
    using enum store::Content::State;
    if (streams) {
      store::Contents::Stream stream = contents.stream(row);
      item.body_stream = std::move(stream.body);
      if (stream.state != damaged) return stream.state == sound;
      item.reason = Reason::damaged;
    }
    const store::Content content = contents.read_start(row, streams ? 0 : limits_.body_bytes);
    item.body = content.body.substr(0, limits_.body_bytes);
    if (content.state == damaged) item.reason = Reason::damaged;
    return content.state != deferred;
  }

  State state_;
  PeekLimits limits_;
  std::function<void(PeekPage)> done_;
  std::vector<Peeked> items_;
  std::size_t bytes_ = 0;
};

}  // namespace

void peek(Holder& holder, State state, Cursor after, const PeekLimits& limits,
          std::function<void(PeekPage)> done, const Choice& choice) {
  start_walk(holder, Listing(state, after), choice,
             std::make_shared<PageMaker>(state, limits, std::move(done)));
}

}  // namespace waybill::broker
