#include "protocol/amqp10/management.h"

namespace waybill::protocol::amqp10 {
namespace {

Response response_to(const broker::Error& error, const Request& request) {
  using enum broker::Fault;
  Response response{400};
  if (error.fault == not_found && request.path != "/bindings") response.status = 404;
  if (error.fault == invalid && request.verb == "PUT") response.status = 409;
  if (error.fault == forbidden) response.status = 403;
  if (error.fault == exhausted) response.status = 503;
  wire::Writer(response.body).string(refuse(error).value().text);
  return response;
}

std::string message_of(const Response& response, const wire::Value& request_id) {
  using wire::Section;
  Buffer message;
  wire::Writer writer(message);
  writer.fields(number_of(Section::properties), [&] {
    writer.null().null().null().string(std::to_string(response.status)).null().value(request_id);
  });
  writer.descriptor(number_of(Section::application_properties)).map([&] {
    writer.string("http:response").string("1.1");
  });
  writer.descriptor(number_of(Section::value));
  response.body.empty() ? writer.null() : writer.encoded(response.body.view());
  return std::string(message.view());
}

}  // namespace

std::optional<broker::Result<Response>> Management::carry_out(const Request& request) {
  if (request.verb == "PUT" && request.path == "/auth/tokens") {
    if (!std::exchange(is_renewing_, true)) channel_.conversation().renew_token(request.body.raw);
    is_renewing_ = channel_.connection().entrance().is_checking();
    return is_renewing_ ? std::nullopt : std::optional(Response{204});
  }
  // It sees the effects of what the client has done before.
  if (!session_.changes().are_visible()) return std::nullopt;
  session_.broker().scheduler().run_quick_deliveries(session_.vhost().id());
  Resources resources(session_);
  if (broker::Queue* queue = resources.emptied_by(request);
      queue != nullptr && !owed_moves_.are_made(*queue))
    return std::nullopt;
  owed_moves_ = {};
  return resources.answer(request);
}

Result<bool> Management::on_request(std::string_view link_name, const wire::Incoming& message) {
  session_.broker().meter().add(cost::kObject + (4 * message.payload().size()));
  const auto handle = consuming_.response_handle(link_name);
  if (!handle) return tl::unexpected(handle.error());
  const Request request{message.subject().value_or(""), message.to().value_or(""),
                        wire::Reader(message.payload()).next()};
  const auto valid = validate(request.body, session_.sessions().limits().table_nesting_max);
  auto outcome = valid
                     ? carry_out(request)
                     : broker::fail(broker::Fault::malformed, "malformed body: {}", valid.error());
  if (!outcome) return channel_.proceeds(Progress::waiting);
  if (!*outcome && session::is_missing_permission(outcome->error()))
    return refuse(outcome->error());

  const Response response =
      *outcome ? std::move(**outcome) : response_to(outcome->error(), request);
  const wire::Value id =
      wire::Envelope::of(message.envelope()).property(wire::Property::message_id);
  channel_.when_committed(response.safe_at,
                          [this, handle = *handle, bytes = message_of(response, id)] {
                            consuming_.send_response(handle, bytes);
                          });
  return true;
}

}  // namespace waybill::protocol::amqp10
