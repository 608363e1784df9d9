// Listing, declaring and deleting queues and exchanges.

#include <algorithm>

#include "admin/call.h"
#include "admin/consumers.h"
#include "admin/figures.h"
#include "admin/holder_json.h"
#include "admin/objects.h"
#include "broker/ignored_arguments.h"
#include "session/topology.h"

namespace waybill::admin {
namespace {

constexpr auto kFiguresWaitMax = std::chrono::seconds(1);
constexpr auto kFiguresRetryAfter = std::chrono::milliseconds(10);

/// One queue is worth a short wait for what its figures need from the disk. The core goes on.
bool waits_for_disk(const broker::Holder& holder, std::chrono::steady_clock::time_point asked_at) {
  if (holder.kind() != broker::Kind::queue ||
      std::chrono::steady_clock::now() - asked_at > kFiguresWaitMax ||
      !broker::oldest_ready(static_cast<const broker::Queue&>(holder)).deferred) {
    return false;
  }
  holder.broker().scheduler().ask_for_turn_by(holder.broker().now() + kFiguresRetryAfter);
  return true;
}

std::optional<double> figure_to_sort_by(const broker::Holder& holder, std::string_view name) {
  if (name == "messages_ready_details.rate") {
    holder.broker().meter().add(3 * cost::kLookUp);
    return static_cast<double>(holder.broker().sampler().trend_of(holder)[broker::Figure::ready]);
  }
  const auto* member = std::ranges::find(kBacklogMembers, name, &BacklogMember::name);
  if (member == kBacklogMembers.end()) return std::nullopt;
  Backlog backlog;
  backlog.add(holder);
  holder.broker().meter().add(3 * cost::kLookUp);
  return static_cast<double>(backlog.*member->count);
}

http::Response list_holders(const Call& call) {
  const auto describe = [&call, query = HolderQuery::of(call)](const broker::Holder& holder) {
    return Item{holder.name(), [&] { return copy_holder(call, query, holder); },
                [&](std::string_view name) { return figure_to_sort_by(holder, name); }};
  };
  return list_response(call, listing_of(holders_of(call, Reach::seen, call.kind()), describe));
}

http::Response show_holder(const Call& call) {
  ItemCopy copy;
  const HolderQuery query = HolderQuery::of(call);
  call.core.look_in_slices([&, asked_at = std::chrono::steady_clock::now()] {
    if (waits_for_disk(call.holder(), asked_at)) return broker::Progress::waiting;
    copy = copy_holder(call, query, call.holder());
    return broker::Progress::done;
  });
  json::object object = copy.render();
  const Fields figures(object);
  const bool consumed = figures.integer("consumers", 0, INT64_MAX, 0) > 0;
  if (call.kind() == broker::Kind::queue) object["consumer_details"] = json::array();
  object = with_columns(call.request, std::move(object));
  if (!consumed || object.erase("consumer_details") == 0) return json_response(object);
  return written_response(
      json_object(object, {{"consumer_details", whole_list(call, consumer_listing(call))}}));
}

void refuse_ignored_arguments(broker::Kind kind, const broker::Declaration& declaration) {
  for (const amqp::Field field : declaration.table()) {
    if (is_ignored_by(kind, declaration, field.name)) {
      throw bad_request("the argument '{}' would have no effect on this {}", field.name,
                        name_of(kind));
    }
  }
}

http::Response declare_holder(const Call& call) {
  const broker::Kind kind = call.kind();
  const json::object body = call.body();
  const broker::Declaration declaration =
      declaration_from(kind, call.name(), Fields(body), Durable::if_asked);
  if (Fields(query_of(call.request)).flag("strict")) refuse_ignored_arguments(kind, declaration);
  bool is_new = false;
  call.core.change([&] {
    is_new = find_holder(call.vhost(), kind, declaration.name) == nullptr;
    session::Session caller = call.open_session();
    session::Topology topology(caller);
    if (kind == broker::Kind::queue) {
      or_refuse(topology.declare_queue(declaration, false));
    } else {
      or_refuse(topology.declare_exchange(declaration));
    }
  });
  return stored(is_new);
}

http::Response delete_holder(const Call& call) {
  const json::object parameters = query_of(call.request);
  const Fields query(parameters);
  broker::OwedMoves owed;
  const auto remove = [&] {
    const bool existed = find_holder(call.vhost(), call.kind(), call.name()) != nullptr;
    session::Session caller = call.open_session();
    session::Topology topology(caller);
    if (call.kind() == broker::Kind::queue) {
      if (existed && !owed.are_made(*call.vhost().find_queue(call.name()))) {
        return broker::Progress::waiting;
      }
      or_refuse(
          topology.delete_queue(call.name(), query.flag("if-unused"), query.flag("if-empty")));
    } else {
      or_refuse(topology.delete_exchange(call.name(), query.flag("if-unused")));
    }
    if (!existed) throw not_found();
    return broker::Progress::done;
  };
  call.core.change_in_slices(remove, Core::Change::frees_space);
  return no_content();
}

}  // namespace

Endpoints holder_endpoints() {
  using enum Role;
  return {
      {"GET", "queues", management, list_holders},
      {"GET", "queues/detailed", management, list_holders},
      {"GET", "queues/{vhost}", management, list_holders},
      {"GET", "queues/{vhost}/{queue}", management, show_holder},
      {"PUT", "queues/{vhost}/{queue}", management, declare_holder},
      {"DELETE", "queues/{vhost}/{queue}", management, delete_holder},
      {"GET", "exchanges", management, list_holders},
      {"GET", "exchanges/{vhost}", management, list_holders},
      {"GET", "exchanges/{vhost}/{exchange}", management, show_holder},
      {"PUT", "exchanges/{vhost}/{exchange}", management, declare_holder},
      {"DELETE", "exchanges/{vhost}/{exchange}", management, delete_holder},
  };
}

}  // namespace waybill::admin
