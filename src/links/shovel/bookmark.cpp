#include "links/shovel/bookmark.h"

#include <boost/json/serialize.hpp>

#include "links/keys.h"

namespace waybill::links {
namespace {

constexpr std::string_view kBookmarkComponent = "shovel-bookmark";
constexpr std::chrono::milliseconds kSaveAfter{200};

}  // namespace

Bookmark::Bookmark(session::Sessions& sessions, broker::Vhost& vhost, std::string shovel,
                   std::string source)
    : sessions_(sessions),
      vhost_(vhost.shared_from_this()),
      shovel_(std::move(shovel)),
      source_(std::move(source)),
      place_{.since = vhost.broker().now()} {
  const auto stored = vhost.parameters().find(kBookmarkComponent, shovel_);
  const boost::json::value fields = stored ? parse_stored(stored->value) : nullptr;
  if (!stored || fields.at("source").as_string() != source_) {
    save();
    return;
  }
  place_ = {time_of(fields.at("since").as_int64()),
            static_cast<broker::ObjectId>(fields.at("stream").as_int64()),
            fields.at("next").as_int64(), time_of(fields.at("last_arrival").as_int64())};
}

void Bookmark::erase(broker::Vhost& vhost, std::string_view shovel) {
  vhost.parameters().remove(kBookmarkComponent, shovel);
}

void Bookmark::note_delivery(const broker::StreamArrival& arrival, std::int64_t offset) {
  place_.last_arrival = arrival.at;
  if (place_.next >= 0 && place_.next <= offset && place_.stream == arrival.stream) return;
  place_.stream = arrival.stream;
  place_.next = offset;
  save_soon();
}

void Bookmark::rewind() {
  if (place_.next <= 0) return;
  place_.next = 0;
  save_soon();
}

void Bookmark::move_past(std::int64_t offset) {
  place_.next = offset + 1;
  save_soon();
}

void Bookmark::save_soon() { sessions_.call_by(next_save_, sessions_.now() + kSaveAfter); }

void Bookmark::close() {
  save();
  vhost_.reset();
}

void Bookmark::save() {
  if (!vhost_ || vhost_->deleted()) return;
  const boost::json::object fields{{"source", source_},
                                   {"since", ticks(place_.since)},
                                   {"stream", raw(place_.stream)},
                                   {"next", place_.next},
                                   {"last_arrival", ticks(place_.last_arrival)}};
  vhost_->parameters().put({std::string(kBookmarkComponent), shovel_, serialize(fields), ""});
}

}  // namespace waybill::links
