// Listing all the recurring messages of a vhost.

#include <boost/algorithm/hex.hpp>
#include <memory>

#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/peeked_batch.h"
#include "session/rights.h"

namespace waybill::admin {
namespace {

/// A place among the recurring messages of one queue or exchange.
struct SchedulePlace {
  broker::Kind kind{};
  std::string name;
  broker::Cursor after;

  [[nodiscard]] std::string text() const {
    return fmt::format("{}{}.{}", name_of(kind).front(), boost::algorithm::hex(name), after.text());
  }

  [[nodiscard]] static SchedulePlace parse(std::string_view text) {
    const std::size_t dot = text.find('.');
    SchedulePlace place{text.starts_with('q') ? broker::Kind::queue : broker::Kind::exchange};
    place.after = broker::Cursor::parse(text.substr(dot + 1)).value_or(place.after);
    try {
      place.name = boost::algorithm::unhex(std::string(text.substr(1, dot - 1)));
    } catch (const boost::algorithm::hex_decode_error&) {
      place.name.clear();
    }
    if (place.text() != text) throw bad_request("'after' must be the 'next' of an earlier page");
    return place;
  }
};

bool has_readable_schedules(const Call& call, const broker::Holder* holder) {
  return holder != nullptr && holder->scheduled().recurring_count() > 0 &&
         session::Rights(holder->vhost(), call.user.identity())
             .check(access::Access::read, holder->kind(), holder->name());
}

/// Those that the user may read, by the name of their queue or exchange and then in due order.
class SchedulePage {
 public:
  SchedulePage(const Call& call, const Fields& query)
      : call_(call), batch_(call, query), left_(query.integer("limit", 1, INT64_MAX, INT64_MAX)) {
    if (query.find("after") == nullptr) return;
    next_ = SchedulePlace::parse(query.text("after"));
    holders_ = broker::HolderWalk(next_->kind, next_->name);
  }

  /// Empty at the end of the page.
  [[nodiscard]] Writer next_item() {
    while (batch_.empty()) {
      if (!next_) call_.core.look_in_steps([this] { return !look_at_next_holder(); });
      if (!next_ || left_ == 0) return nullptr;
      fetch_batch();
    }
    --left_;
    return batch_.take(holder_member_);
  }

  [[nodiscard]] std::string next_as_json() const {
    return next_ ? fmt::format(R"("{}")", next_->text()) : "null";
  }

 private:
  /// True if it has found one to list, or there is none left.
  [[nodiscard]] bool look_at_next_holder() {
    const broker::Holder* holder = holders_.next(call_.vhost());
    if (has_readable_schedules(call_, holder)) next_ = {holder->kind(), holder->name()};
    return holder == nullptr || next_;
  }

  void fetch_batch() {
    const auto find_holder = [this]() -> broker::Holder* {
      broker::Holder* holder = call_.vhost().find_queue(next_->name);
      if (next_->kind == broker::Kind::exchange) holder = call_.vhost().find_exchange(next_->name);
      return has_readable_schedules(call_, holder) ? holder : nullptr;
    };
    holder_member_ = {{name_of(next_->kind), as_text(next_->name)}};
    const auto end = batch_.fetch(find_holder, {broker::State::recurring, next_->after, left_});
    if (end.next) {
      next_->after = *end.next;
    } else {
      next_.reset();
    }
  }

  const Call& call_;
  PeekedBatch batch_;
  std::size_t left_;
  broker::HolderWalk holders_;
  std::optional<SchedulePlace> next_;  ///< Empty between two holders.
  json::object holder_member_;         ///< Of the messages in the batch.
};

http::Response list_schedules(const Call& call) {
  const json::object query = query_of(call.request);
  const auto page = std::make_shared<SchedulePage>(call, Fields(query));
  return page_response(page);
}

http::Response list_vhosts_with_schedules(const Call& call) {
  auto step = [&call, walk = broker::HolderWalk()](broker::Vhost& vhost,
                                                   const Visit<Item>& visit) mutable {
    const broker::Holder* holder = walk.next(vhost);
    if (!has_readable_schedules(call, holder)) return holder != nullptr;
    visit(vhost_item(vhost));
    return false;
  };
  return list_response(call, in_vhosts<Item>(call, Reach::seen, step));
}

}  // namespace

Endpoints schedule_endpoints() {
  return {{"GET", "schedules", Role::management, list_vhosts_with_schedules},
          {"GET", "schedules/{vhost}", Role::management, list_schedules}};
}

}  // namespace waybill::admin
