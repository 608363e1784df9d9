#include "broker/streams/reader.h"

#include "broker/amqp10/carrying.h"
#include "broker/broker.h"
#include "broker/queues/link_id.h"
#include "broker/routing/directives.h"
#include "broker/streams/stream.h"

namespace waybill::broker {

Reader::Reader(Stream& stream, Consumer& consumer, StreamRequest request)
    : stream_(stream),
      queue_(stream.queue()),
      consumer_(consumer),
      filter_(std::move(request.filter)),
      headers_(request.headers),
      joined_at_(stream.next_offset()) {
  if (const auto* offset = std::get_if<std::int64_t>(&request.start)) {
    next_ = std::max<std::int64_t>(*offset, 0);
    if (request.read_through != WallTime::max()) {
      since_ = time_of(ticks(request.read_through) + 1);
      joined_at_ = std::min(joined_at_, next_);
      seek_.emplace();
    }
  } else if (const auto* time = std::get_if<WallTime>(&request.start)) {
    since_ = *time;
    seek_.emplace();
  } else if (std::get<StreamRequest::Mark>(request.start) == StreamRequest::Mark::last) {
    next_ = std::max<std::int64_t>(joined_at_ - 1, 0);
  }
}

Reader::Halt Reader::deliver() {
  while (true) {
    if (const auto halt = seek_ ? seek() : deliver_stretch()) return *halt;
    if (queue_.store().meter().slice_is_used()) return Halt::slice;
  }
}

std::optional<Reader::Halt> Reader::seek() {
  const Progress progress = stream_.time_index().advance(*seek_, since_);
  if (progress == Progress::waiting) return Halt::disk;
  if (progress == Progress::done) next_ = std::min(joined_at_, *std::exchange(seek_, {})->offset);
  return std::nullopt;
}

[[gnu::flatten]] std::optional<Reader::Halt> Reader::deliver_stretch() {
  const store::List& log = stream_.log();
  if (next_ > log.last().rank) return Halt::caught_up;
  if (!consumer_.has_room()) return Halt::no_room;
  store::Store& store = queue_.store();
  store.meter().add(cost::kLookUp);
  const RowCache::Stretch stretch = queue_.broker().row_cache().rows_from(log, next_);
  if (stretch.deferred) return Halt::disk;

  read_ahead_.go_on(store.contents(), stretch.rows, queue_.consumers().size());

  const store::Offset committed = store.commit_offset();
  for (auto rows = stretch.rows; !rows.empty(); rows = rows.subspan(1)) {
    const Row& row = rows.front();
    if (row.offset >= committed) {
      stream_.readers().await_commit(row);
      return Halt::caught_up;
    }
    store.meter().add(cost::kRowScan);
    if (log.holds(row) && !is_too_early(row)) {
      const auto halt = offer(rows);
      if (halt == Halt::disk) read_ahead_.on_deferred();
      if (halt) return halt;
    }
    next_ = row.rank + 1;
    read_ahead_.on_read(row);
    if (store.meter().slice_is_used()) return Halt::slice;
  }
  next_ = stretch.end;
  return std::nullopt;
}

std::optional<Reader::Halt> Reader::offer(std::span<const Row> rows) {
  using State = store::Content::State;
  if (!consumer_.has_room()) return Halt::no_room;
  const Row& row = rows.front();
  store::Contents& contents = queue_.store().contents();
  if (filter_) {
    const auto head = read_head(queue_.store(), row, IfCold::defer);
    if (!head) {
      contents.read_ahead(rows, false);
      return Halt::disk;
    }
    queue_.store().meter().add(cost::kMessage + head->properties.size());
    if (!head->damaged && !filter_->matches(*head)) return std::nullopt;
  }
  Consumer::Fetched fetched = consumer_.fetch(contents, row);
  if (fetched.content.state == State::deferred) {
    if (fetched.whole) contents.read_ahead(rows, true);
    return Halt::disk;
  }
  if (fetched.content.state == State::damaged) {
    queue_.dispatcher().park_damaged(row);
    return std::nullopt;
  }
  Message message = Message::decode(fetched.content, row);
  consumer_.body_stream = std::move(fetched.body);
  hand_over(row, message);
  return std::nullopt;
}

void Reader::hand_over(const Row& row, Message& message) {
  using Headers = StreamRequest::Headers;
  Delivery delivery{&queue_, row};
  if (queue_.settings().track) {
    delivery.trace = queue_.trace_key(message.parsed());
    queue_.trace(delivery.trace, {Event::delivered});
  }
  std::string timed;
  if (headers_ == Headers::offset_and_time) {
    const auto time = floor<std::chrono::milliseconds>(Duration(row.stamp));
    message.properties = timed = with_header(message.parsed(), header::kStreamTime, time.count());
    if (message.format == Message::Format::amqp10) {
      message.properties = timed = with_header(message.parsed(), kEnvelopeHeader, message.envelope);
    }
  }
  if (consumer_.is_link) message.properties = timed = with_link_id(queue_, row, message);
  if (headers_ != Headers::none) {
    message.properties = queue_.broker().offset_header().add_to(message.properties, row.rank);
  }
  queue_.dispatcher().count_delivery(consumer_, message);
  if (!consumer_.no_ack) queue_.retain();
  consumer_.deliver(delivery, message, false);
}

}  // namespace waybill::broker
