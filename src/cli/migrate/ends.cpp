#include "cli/migrate/ends.h"

#include <fmt/core.h>

#include "cli/framework/output.h"
#include "library/client/convert.h"
#include "library/client/topology.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using Repeat = client::Topology::Repeat;

QueueStatus ask_once(client::Session& session, client::Declaration request) {
  return session.topology().declare(std::move(request), Repeat::no);
}

/// Empty if there is no such thing.
std::optional<QueueStatus> ask_after(client::Session& session, const auto& passive_declare) {
  try {
    return ask_once(session, client::request_of(passive_declare));
  } catch (const Error& error) {
    if (error.code() != static_cast<int>(amqp::ReplyCode::not_found)) throw;
    return std::nullopt;
  }
}

std::optional<std::uint32_t> ready_in(client::Session& session, const std::string& queue) {
  client::require_short("a queue's name", queue);
  const auto status = ask_after(session, amqp::QueueDeclare{.queue = queue, .passive = true});
  return status ? std::optional(status->messages) : std::nullopt;
}

std::string temporary_name() { return "waybill.migrate." + unique_id(); }

}  // namespace

Ends::Ends(const MigrationPlan& plan, MigrationProgress& progress)
    : plan_(plan),
      progress_(progress),
      source_(plan.from, {.name = "waybill migrate"}),
      target_(plan.to, {.name = "waybill migrate"}),
      target_user_(client::parse_addresses(plan.to, {})[0].url.user),
      publisher_(std::make_shared<client::PublishChannel>(target_, PublisherOptions{})) {
  target_.attach(publisher_);
}

Ends::~Ends() {
  publisher_->flush();
  try {
    for (const auto& [queue, exchange] : exchanges_) {
      if (target_.connected())
        ask_once(target_, client::request_of(amqp::ExchangeDelete{exchange}));
    }
  } catch (const Error& error) {
    print_error(fmt::format("a temporary exchange is left at the target: {}", error.what()));
  }
}

std::optional<std::uint32_t> Ends::ready_in_source(const std::string& queue) {
  return ready_in(source_, queue);
}

std::optional<std::uint32_t> Ends::ready_in_target(const std::string& queue) {
  return ready_in(target_, queue);
}

bool Ends::target_has(const Holding& holding) {
  try {
    if (!holding.is_exchange) return ready_in_target(holding.name).has_value();
    const amqp::ExchangeDeclare passive{.exchange = holding.name, .passive = true};
    return ask_after(target_, passive).has_value();
  } catch (const Error& error) {
    throw Error(fmt::format("the target says: {}", error.what()));
  }
}

bool Ends::is_source(const std::function<bool(const std::string&)>& has_queue) {
  const std::string probe = temporary_name();
  try {
    ask_once(source_, client::request_of(amqp::QueueDeclare{.queue = probe, .exclusive = true}));
  } catch (const Error& error) {
    if (error.code() != static_cast<int>(amqp::ReplyCode::access_refused)) throw;
    return true;  // A user that may only read has to be taken at its word.
  }
  const bool seen = has_queue(probe);
  ask_once(source_, client::request_of(amqp::QueueDelete{.queue = probe}));
  return seen;
}

void Ends::publish(const client::Draft& draft, OnOutcome on_outcome) {
  publisher_->submit(draft, std::move(on_outcome));
}

/// Through an exchange of its own, a message keeps the routing key that dead-lettering uses.
const std::string& Ends::exchange_for(const std::string& queue) {
  if (const auto known = exchanges_.find(queue); known != exchanges_.end()) return known->second;
  const std::string name = temporary_name();
  for (auto step : {client::declaration_of(Exchange{name, "fanout", false}),
                    client::declaration_of(waybill::Binding{name, queue})}) {
    target_.topology().declare(std::move(step), Repeat::after_reconnect);
  }
  return exchanges_[queue] = name;
}

void Ends::forward(const std::string& queue, const client::Envelope& envelope,
                   amqp::Properties properties, amqp::TableBuilder& headers, OnOutcome on_outcome) {
  if (auto& user = properties.user_id; user && user != target_user_) {
    headers.add(amqp::header::kOriginalUserId, *std::exchange(user, std::nullopt));
  }
  if (target_.has_extensions()) headers.add(amqp::kMovingName, true);
  properties.headers = headers.view();
  publish({exchange_for(queue), envelope.routing_key, properties, envelope.body},
          std::move(on_outcome));
}

void Ends::give_up(const Outcome& outcome) {
  halted_ = true;
  if (plan_.follows && outcome.status == Outcome::Status::unknown) {
    progress_.complain("the target does not answer: " + outcome.reason);
  } else {
    progress_.fail("stopped at a message that the target did not confirm: " + outcome.reason);
  }
}

bool Ends::flush() {
  publisher_->flush();
  return !halted_.exchange(false);
}

}  // namespace waybill::cli
