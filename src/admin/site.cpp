#include "admin/site.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "admin/console_files.h"
#include "admin/origin.h"
#include "admin/rabbitmq_metrics.h"
#include "admin/sign_on.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

std::optional<http::Fields> match_path(std::string_view pattern,
                                       std::span<const std::string> path) {
  http::Fields variables;
  for (const std::string& segment : path) {
    const std::string_view part = pattern.substr(0, pattern.find('/'));
    if (part.starts_with('{')) {
      variables.emplace_back(part.substr(1, part.size() - 2), segment);
    } else if (part.empty() || part != segment) {
      return std::nullopt;
    }
    pattern.remove_prefix(std::min(pattern.size(), part.size() + 1));
  }
  return pattern.empty() ? std::optional(std::move(variables)) : std::nullopt;
}

bool path_is(const http::Request& request, std::string_view only_segment) {
  return request.path.size() == 1 && request.path[0] == only_segment;
}

/// What a endpoint's path is matched against. Empty if the request is not for the API.
std::span<const std::string> api_path(const http::Request& request) {
  if (path_is(request, "metrics")) {
    return request.path;
  }
  const bool in_api = !request.path.empty() && request.path[0] == "api";
  return in_api ? std::span(request.path).subspan(1) : std::span<const std::string>();
}

/// Whether it is an operator's act, which is logged, and not looking or an application's traffic.
bool is_administration(const Endpoint& endpoint) {
  constexpr std::array kTraffic{"session", "/publish", "/get", "/scheduled/{key}"};
  return endpoint.method != "GET" && std::ranges::none_of(kTraffic, [&](const char* end) {
           return endpoint.path.ends_with(end);
         });
}

/// A proxy that decodes %2F turns a call on one object into a call on another.
void check_segments(const http::Request& request) {
  const auto sent = request.header("x-path-segments");
  if (sent && sent != std::to_string(request.path.size())) {
    throw bad_request("a proxy has changed the path; it must pass %2F on without decoding it");
  }
}

/// A request that another node has passed on has not been charged here yet.
std::shared_ptr<http::Reservation> memory_for(const http::Request& request, Ledger& ledger) {
  if (request.memory) return request.memory;
  auto memory = std::make_shared<http::Reservation>(ledger);
  memory->grow(request.body.size());
  return memory;
}

/// Has the call live until its answer has been sent.
http::Response keeping(const std::shared_ptr<Call>& call, http::Response response) {
  if (response.stream) {
    response.stream->next = [call, next = std::move(response.stream->next)] { return next(); };
  }
  return response;
}

http::Response refused(const http::Request& request, const Refusal& refusal) {
  http::Response response = http::error_response(refusal);
  // The console has its own login form, and does not want the browser's.
  if (refusal.status == 401 && !request.header("x-requested-with")) {
    response.headers.emplace_back("WWW-Authenticate", R"(Basic realm="Waybill", charset="UTF-8")");
  }
  return response;
}

}  // namespace

Site::Site(const Node& node, std::vector<std::string> hosts)
    : node_(node),
      hosts_(std::move(hosts)),
      core_(node.server),
      logins_(node.server.passwords(), node.server.issuer(), [this](const std::string& name) {
        access::User user;
        core_.look([&] {
          const access::Users& users = core_.broker().users();
          const access::User* found = users.find(name);
          user = found != nullptr ? found->without_permissions()
                                  : access::User{.password = users.password_of(name)};
        });
        return user;
      }) {
  for (auto* group :
       {overview_endpoints, health_endpoints,   node_endpoints,       metrics_endpoints,
        client_endpoints,   holder_endpoints,   flow_endpoints,       binding_endpoints,
        message_endpoints,  peek_endpoints,     publish_endpoints,    get_endpoints,
        vhost_endpoints,    policy_endpoints,   user_endpoints,       definition_endpoints,
        backup_endpoints,   feature_endpoints,  action_endpoints,     clock_endpoints,
        schedule_endpoints, handover_endpoints, parameter_endpoints,  limit_endpoints,
        link_endpoints,     topology_endpoints, own_rights_endpoints, consumer_endpoints}) {
    std::ranges::copy(group(), std::back_inserter(endpoints_));
  }
}

http::Response Site::handle(const http::Request& request) {
  try {
    return guarded(respond(request));
  } catch (const Refusal& refusal) {
    return guarded(refused(request, refusal));
  }
}

std::optional<http::Response> Site::screen(const http::Request& request) {
  try {
    check_host(request, hosts_);
    std::ignore = admit(request);
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refused(request, refusal);
  }
}

http::Response Site::respond(const http::Request& request) {
  check_host(request, hosts_);
  // A node of a cluster answers /syncz before it gets here.
  if (path_is(request, "healthz") || path_is(request, "readyz") || path_is(request, "syncz")) {
    return probe(path_is(request, "readyz"));
  }
  if (api_path(request).empty()) throw not_found();
  if (begins_sign_on(request)) {
    check_origin(request, hosts_);
    return begin_sign_on(node_.server.issuer(), request);
  }
  const auto [endpoint, call] = admit(request);
  const Core::Caller caller(call->user.name);
  http::Response response = keeping(call, endpoint->handle(*call));
  if (is_administration(*endpoint) && !response.changed_nothing) {
    log::info("user '{}' did {} /{}", call->user.name, request.method,
              fmt::join(request.path, "/"));
  }
  return response;
}

http::Response Site::scrape(const http::Request& request) {
  const auto call = std::make_shared<Call>(Call{request,
                                                Caller{{.tags = {"monitoring"}}},
                                                {},
                                                core_,
                                                node_,
                                                logins_,
                                                memory_for(request, node_.server.ledger())});
  return keeping(call, scrape_broker(*call));
}

http::Response Site::probe(bool for_publishers) {
  bool blocked = false;
  core_.look([&] { blocked = for_publishers && !node_.server.sessions().alarm().empty(); });
  return {blocked ? 503U : 200U, "text/plain", blocked ? "publishers are blocked\n" : "ok\n"};
}

std::pair<const Endpoint*, std::shared_ptr<Call>> Site::admit(const http::Request& request) {
  check_origin(request, hosts_);
  check_segments(request);
  Call call{request,
            logins_.identify(request),
            {},
            core_,
            node_,
            logins_,
            memory_for(request, node_.server.ledger())};
  bool has_other_methods = false;
  for (const Endpoint& endpoint : endpoints_) {
    auto variables = match_path(endpoint.path, api_path(request));
    has_other_methods |= variables.has_value();
    if (!variables || endpoint.method != request.method) {
      continue;
    }
    call.variables = std::move(*variables);
    call.require(endpoint.role);
    const std::string* vhost = call.variable("vhost");
    if (vhost != nullptr && !call.has(Role::administrator)) {
      core_.look([&] {
        if (!call.sees(*vhost)) throw not_authorised("User not authorised to access virtual host");
      });
    }
    return {&endpoint, std::make_shared<Call>(std::move(call))};
  }
  throw has_other_methods ? Refusal(405, "method_not_allowed", "the path takes other methods")
                          : not_found();
}

}  // namespace waybill::admin
