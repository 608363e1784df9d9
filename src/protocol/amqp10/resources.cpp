#include "protocol/amqp10/resources.h"

#include <algorithm>
#include <array>
#include <map>

#include "broker/streams/request.h"
#include "protocol/amqp10/address.h"
#include "wire/amqp10/conversion.h"

namespace waybill::protocol::amqp10 {
namespace {

using broker::Fault;
using broker::Kind;

constexpr std::string_view kQueuesPath = "/queues/";
constexpr std::string_view kMessagesPath = "/messages";

/// The name in a path that is `before`, one segment, and `after`.
std::optional<std::string> name_in(std::string_view path, std::string_view before,
                                   std::string_view after = "") {
  if (!path.starts_with(before)) return std::nullopt;
  path.remove_prefix(before.size());
  if (!path.ends_with(after)) return std::nullopt;
  path.remove_suffix(after.size());
  return path.find('/') == std::string_view::npos ? decode_name(path) : std::nullopt;
}

/// The members of a request's body. The first that is unknown or has the wrong type is its error.
class Members {
 public:
  Members(const wire::Value& body, std::initializer_list<std::string_view> known)
      : map_(body.as_map().value_or(wire::Map())) {
    if (!body.as_map() && !body.is_null()) note_bad("body");
    for (const auto& [key, value] : map_) {
      const std::string_view name = key.as_text().value_or("");
      if (std::ranges::count(known, name) == 0) note_bad(name);
    }
  }

  [[nodiscard]] const broker::Result<>& checked() const { return checked_; }
  [[nodiscard]] bool has(std::string_view name) const { return !find(name).is_null(); }

  [[nodiscard]] bool flag(std::string_view name, bool otherwise) {
    if (has(name) && !find(name).as_bool()) note_bad(name);
    return find(name).as_bool().value_or(otherwise);
  }
  [[nodiscard]] std::string_view text(std::string_view name, std::string_view otherwise = "") {
    const wire::Value value = find(name);
    if (has(name) && (!value.as_text() || value.raw.size() > UINT8_MAX)) note_bad(name);
    return value.as_text().value_or(otherwise);
  }
  /// As a field table.
  [[nodiscard]] std::string arguments() {
    if (has("arguments") && !find("arguments").as_map()) note_bad("arguments");
    Buffer table;
    for (const auto& [key, value] : find("arguments").as_map().value_or(wire::Map())) {
      if (!key.as_text() || !wire::add_field(table, key.raw, value)) note_bad(key.raw);
    }
    return std::string(table.view());
  }

 private:
  [[nodiscard]] wire::Value find(std::string_view name) const {
    return map_.find(name).value_or(wire::Value());
  }
  void note_bad(std::string_view name) {
    if (checked_) checked_ = broker::fail(Fault::malformed, "bad property '{}'", name);
  }

  wire::Map map_;
  broker::Result<> checked_;
};

/// The bindings that a query or a location names, as in `src=X&dstq=Q&key=K`.
class BindingPath {
 public:
  BindingPath(std::string_view text, char separator) {
    while (!text.empty()) {
      std::string part(text.substr(0, text.find(separator)));
      text.remove_prefix(std::min(part.size() + 1, text.size()));
      if (separator == '&') std::ranges::replace(part, '+', ' ');
      const std::size_t equals = std::min(part.find('='), part.size());
      const auto value =
          decode_name(std::string_view(part).substr(std::min(equals + 1, part.size())));
      if (value) parts_[part.substr(0, equals)] = *value;
    }
  }

  /// It borrows from this, and has no arguments.
  [[nodiscard]] broker::Result<session::Topology::Binding> binding() {
    const bool to_queue = parts_.contains("dstq");
    if (!parts_.contains("src") || !parts_.contains("key") || to_queue == parts_.contains("dste")) {
      return broker::fail(Fault::malformed,
                          "a binding is named by 'src', 'key', and 'dstq' or 'dste'");
    }
    return session::Topology::Binding{parts_["src"], to_queue ? Kind::queue : Kind::exchange,
                                      parts_[to_queue ? "dstq" : "dste"], parts_["key"]};
  }
  [[nodiscard]] const std::string& digest() { return parts_["args"]; }

 private:
  std::map<std::string, std::string> parts_;
};

std::string digest_of(const broker::Binding& binding) {
  return binding.arguments.empty() ? ""
                                   : fmt::format("{:x}", broker::StringHash()(binding.arguments));
}

void write_arguments(wire::Writer& writer, amqp::Table arguments) {
  writer.string("arguments").map([&] {
    for (const amqp::Field field : arguments)
      write_converted(writer.string(field.name), field.value);
  });
}

void write_binding(wire::Writer& writer, const broker::Binding& binding, Kind kind) {
  const std::string& source = binding.source->name();
  const std::string& destination = binding.destination->name();
  writer.map([&] {
    writer.string("source").string(source).string("binding_key").string(binding.routing_key);
    writer.string(kind == Kind::queue ? "destination_queue" : "destination_exchange")
        .string(destination);
    write_arguments(writer, amqp::Table(binding.arguments));
    writer.string("location")
        .string(fmt::format("/bindings/src={};dst{}={};key={};args={}", encode_name(source),
                            kind == Kind::queue ? 'q' : 'e', encode_name(destination),
                            encode_name(binding.routing_key), digest_of(binding)));
  });
}

struct QueueFacts {
  const broker::Declaration& declaration;
  std::string_view type;
  std::uint64_t messages = 0;
  std::size_t consumers = 0;

  static QueueFacts of(const broker::Queue& queue) {
    const std::string_view unless_stream = queue.settings().quorum ? "quorum" : "classic";
    return {queue.declaration(), queue.settings().stream ? "stream" : unless_stream,
            queue.ready().count, queue.consumers().size()};
  }
};

Response describe(Response response, const QueueFacts& queue, const session::Session& session) {
  const broker::Declaration& declared = queue.declaration;
  const std::string& node = session.sessions().limits().cluster_name;
  wire::Writer writer(response.body);
  writer.map([&] {
    writer.string("name").string(declared.name).string("vhost").string(session.vhost().name());
    writer.string("durable")
        .boolean(declared.durable)
        .string("auto_delete")
        .boolean(declared.auto_delete);
    writer.string("exclusive")
        .boolean(declared.exclusive_to != 0)
        .string("type")
        .string(queue.type);
    write_arguments(writer, declared.table());
    writer.string("leader")
        .string(node)
        .string("replicas")
        .strings(std::array{std::string_view(node)});
    writer.string("message_count").ulong(queue.messages);
    writer.string("consumer_count").uint(static_cast<std::uint32_t>(queue.consumers));
  });
  return response;
}

Response count_response(std::uint64_t messages, store::Offset safe_at) {
  Response response{200, safe_at};
  wire::Writer writer(response.body);
  writer.map([&] { writer.string("message_count").ulong(messages); });
  return response;
}

broker::Result<> check_name(std::string_view name) {
  if (!name.empty() && name.find_first_of("\r\n") == std::string_view::npos) return {};
  return broker::fail(Fault::malformed, "bad name '{}': it is empty, or has a line break", name);
}

}  // namespace

broker::Queue* Resources::emptied_by(const Request& request) const {
  if (request.verb != "DELETE") return nullptr;
  const auto purged = name_in(request.path, kQueuesPath, kMessagesPath);
  const auto name = purged ? purged : name_in(request.path, kQueuesPath);
  return name ? session_.vhost().find_queue(*name) : nullptr;
}

broker::Result<Response> Resources::answer(const Request& request) {
  constexpr std::string_view kQuery = "/bindings?";
  constexpr std::string_view kLocation = "/bindings/";
  const auto [verb, path, body] = request;
  if (const auto queue = name_in(path, kQueuesPath)) {
    if (verb == "GET") return get_queue(*queue);
    if (verb == "PUT") return put_queue(*queue, body);
    if (verb == "DELETE") return delete_queue(*queue);
  } else if (const auto purged = name_in(path, kQueuesPath, kMessagesPath)) {
    if (verb == "DELETE") return purge_queue(*purged);
  } else if (const auto exchange = name_in(path, "/exchanges/")) {
    if (verb == "PUT") return put_exchange(*exchange, body);
    if (verb == "DELETE")
      return topology_.delete_exchange(*exchange, false).map([this] { return no_content(); });
  }
  if (verb == "POST" && path == "/bindings") return post_binding(body);
  if (verb == "GET" && path.starts_with(kQuery)) return get_bindings(path.substr(kQuery.size()));
  if (verb == "DELETE" && path.starts_with(kLocation))
    return delete_binding(path.substr(kLocation.size()));
  return broker::fail(Fault::malformed, "unknown request '{} {}'", verb, path);
}

broker::Result<Response> Resources::get_queue(const std::string& name) {
  broker::Vhost& vhost = session_.vhost();
  // A server asks this to learn whether the client is still waiting for its reply.
  if (vhost.reply_addresses().find(name) != nullptr) {
    const broker::Declaration declared{
        .name = name, .durable = false, .auto_delete = true, .exclusive_to = session_.id()};
    return describe({}, {declared, "rabbit_volatile_queue", 0, 1}, session_);
  }
  return vhost.queue(name).map([this](broker::Queue* queue) {
    queue->touch();
    return describe({}, QueueFacts::of(*queue), session_);
  });
}

broker::Result<Response> Resources::put_queue(const std::string& name, const wire::Value& body) {
  Members members(body, {"durable", "exclusive", "auto_delete", "arguments"});
  broker::Declaration declaration{.name = name,
                                  .durable = members.flag("durable", true),
                                  .auto_delete = members.flag("auto_delete", false),
                                  .arguments = members.arguments()};
  const bool exclusive = members.flag("exclusive", false);
  const int status = session_.vhost().find_queue(name) != nullptr ? 200 : 201;
  return members.checked()
      .and_then([&] { return check_name(name); })
      .and_then([&] { return topology_.declare_queue(std::move(declaration), exclusive); })
      .map([&](broker::Queue* queue) {
        queue->touch();
        return describe({status, queue->stored() ? store_.catalog_end() : store::Offset{}},
                        QueueFacts::of(*queue), session_);
      });
}

broker::Result<Response> Resources::delete_queue(const std::string& name) {
  return topology_.delete_queue(name, false, false).map([this](std::uint64_t ready) {
    return count_response(ready, store_.catalog_end());
  });
}

broker::Result<Response> Resources::purge_queue(const std::string& name) {
  return topology_.readable_queue(name).and_then([this](broker::Queue* queue) {
    return check_not_stream(*queue, "purge").map([&] {
      const std::uint64_t purged = queue->purge();
      return count_response(purged, queue->stored() ? store_.end() : store::Offset{});
    });
  });
}

broker::Result<Response> Resources::put_exchange(const std::string& name, const wire::Value& body) {
  Members members(body, {"type", "durable", "auto_delete", "internal", "arguments"});
  broker::Declaration declaration{.name = name,
                                  .type = std::string(members.text("type", "direct")),
                                  .durable = members.flag("durable", true),
                                  .auto_delete = members.flag("auto_delete", false),
                                  .internal = members.flag("internal", false),
                                  .arguments = members.arguments()};
  return members.checked()
      .and_then([&] { return name.empty() ? broker::Result<>() : check_name(name); })
      .and_then([&] { return topology_.declare_exchange(std::move(declaration)); })
      .map([this](const auto* /*declared*/) { return no_content(); });
}

broker::Result<Response> Resources::post_binding(const wire::Value& body) {
  Members members(
      body, {"source", "destination_queue", "destination_exchange", "binding_key", "arguments"});
  const bool to_queue = members.has("destination_queue");
  const std::string arguments = members.arguments();
  const session::Topology::Binding binding{
      members.text("source"), to_queue ? Kind::queue : Kind::exchange,
      members.text(to_queue ? "destination_queue" : "destination_exchange"),
      members.text("binding_key"), amqp::Table(arguments)};
  return members.checked().and_then([&] { return topology_.bind(binding); }).map([this] {
    return no_content();
  });
}

std::vector<const broker::Binding*> Resources::bindings_like(
    const session::Topology::Binding& wanted) const {
  const broker::Vhost& vhost = session_.vhost();
  const broker::Exchange* source = vhost.find_exchange(wanted.source);
  const broker::Holder* destination = vhost.find_queue(wanted.destination);
  if (wanted.kind == Kind::exchange) destination = vhost.find_exchange(wanted.destination);
  std::vector<const broker::Binding*> found;
  if (destination == nullptr) return found;
  session_.broker().meter().add(destination->inbound().size() * cost::kRow);
  std::ranges::copy_if(
      destination->inbound(), std::back_inserter(found), [&](const broker::Binding* binding) {
        return binding->source == source && binding->routing_key == wanted.routing_key;
      });
  return found;
}

broker::Result<Response> Resources::get_bindings(std::string_view query) {
  BindingPath path(query, '&');
  return path.binding().map([this](const session::Topology::Binding& wanted) {
    Response response;
    wire::Writer writer(response.body);
    writer.list([&] {
      for (const broker::Binding* binding : bindings_like(wanted))
        write_binding(writer, *binding, wanted.kind);
    });
    return response;
  });
}

broker::Result<Response> Resources::delete_binding(std::string_view location) {
  BindingPath path(location, ';');
  return path.binding()
      .and_then([&](session::Topology::Binding wanted) -> broker::Result<> {
        if (path.digest().empty()) return topology_.unbind(wanted);
        for (const broker::Binding* binding : bindings_like(wanted)) {
          if (digest_of(*binding) != path.digest()) continue;
          // The binding's own are gone with it.
          const std::string arguments = binding->arguments;
          wanted.arguments = amqp::Table(arguments);
          return topology_.unbind(wanted);
        }
        return {};
      })
      .map([this] { return no_content(); });
}

}  // namespace waybill::protocol::amqp10
