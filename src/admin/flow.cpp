// Pausing a queue, and looking at its groups.

#include <charconv>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "base/log.h"
#include "broker/groups/group_listing.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t kGroupsDefault = 100;
constexpr std::int64_t kGroupsMax = 1000;
constexpr std::size_t kGroupKeyBytesMax = 256U << 10U;

broker::Queue& configurable_queue(const Call& call) {
  call.require(access::Access::configure);
  return call.queue();
}

/// Empty for a pause with no end.
std::optional<Duration> pause_span(const json::object& body) {
  if (Fields(body).find("for") == nullptr) return std::nullopt;
  const std::string table = table_from(body);
  const auto span = broker::duration_in(*amqp::Table(table).find("for"));
  if (!span) throw bad_request("'for' must be {}", broker::kDurationForm);
  return span;
}

/// A time that is given in the wrong place must not turn into a pause with no end.
void refuse_parameters(const Call& call) {
  if (const json::object parameters = query_of(call.request); !parameters.empty()) {
    throw bad_request("unknown parameter '{}'", std::string_view(parameters.begin()->key()));
  }
}

http::Response pause_queue(const Call& call) {
  refuse_parameters(call);
  const auto span = pause_span(call.body_with_only({"for"}));
  call.core.change([&] {
    broker::Queue& queue = configurable_queue(call);
    queue.pace().pause(span ? call.broker().now() + *span : kNever);
    log::info("user '{}' has paused {}", call.user.name, queue.label());
  });
  return no_content();
}

http::Response resume_queue(const Call& call) {
  refuse_parameters(call);
  (void)call.body_with_only({});
  const auto resume = [&] {
    broker::Queue& queue = configurable_queue(call);
    if (queue.find_pace() == nullptr) return;
    queue.pace().resume();
    log::info("user '{}' has resumed {}", call.user.name, queue.label());
  };
  // Consuming may be the way to make room.
  call.core.change(resume, Core::Change::frees_space);
  return no_content();
}

broker::GroupQuery group_query(const Fields& fields) {
  broker::GroupQuery query{.limit = static_cast<std::size_t>(std::min(
                               fields.integer("limit", 1, INT64_MAX, kGroupsDefault), kGroupsMax)),
                           .page_bytes = kGroupKeyBytesMax};
  if (const std::string after = fields.text("after", ""); !after.empty()) {
    const char* end = after.data() + after.size();
    const auto read = std::from_chars(after.data(), end, query.after.emplace());
    if (read.ec != std::errc{} || read.ptr != end) {
      throw bad_request("'after' must be the 'next' of an earlier page");
    }
  }
  if (!fields.text("state", "").empty()) {
    query.state = static_cast<broker::GroupState>(
        fields.choice("state", {"ready", "busy", "retrying", "held"}));
  }
  return query;
}

http::Response list_queue_groups(const Call& call) {
  const json::object parameters = query_of(call.request);
  const broker::GroupQuery query = group_query(Fields(parameters));
  call.memory.grow(4 * kGroupKeyBytesMax);
  broker::GroupPage page;
  call.core.await([&](const Core::Done& done) {
    broker::list_groups(static_cast<broker::Queue&>(call.readable_holder()), query,
                        [&page, done](broker::GroupPage found) {
                          page = std::move(found);
                          done();
                        });
  });
  json::array items;
  for (const broker::ListedGroup& group : page.items) {
    items.push_back({{"key", as_text(group.key)},
                     {"ready", group.ready},
                     {"out", group.out},
                     {"state", name_of(group.state)}});
  }
  const json::value next = page.next ? json::string(std::to_string(*page.next)) : json::value();
  return json_response(json::object{{"items", std::move(items)}, {"next", next}});
}

}  // namespace

Endpoints flow_endpoints() {
  return {{"PUT", "queues/{vhost}/{queue}/pause", Role::management, pause_queue},
          {"PUT", "queues/{vhost}/{queue}/resume", Role::management, resume_queue},
          {"GET", "queues/{vhost}/{queue}/groups", Role::management, list_queue_groups}};
}

}  // namespace waybill::admin
