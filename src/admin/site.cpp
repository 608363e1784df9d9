#include "admin/site.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "admin/origin.h"
#include "base/log.h"
#include "console/assets.h"

namespace waybill::admin {
namespace {

std::optional<http::Fields> match_route(std::string_view pattern,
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

/// What a route's path is matched against. Empty if the request is not for the API.
std::span<const std::string> api_path(const http::Request& request) {
  if (path_is(request, "metrics")) {
    return request.path;
  }
  const bool in_api = !request.path.empty() && request.path[0] == "api";
  return in_api ? std::span(request.path).subspan(1) : std::span<const std::string>();
}

/// Whether it is an operator's act, which is logged, and not looking or an application's traffic.
bool is_administration(const Route& route) {
  constexpr std::array traffic{"session", "/publish", "/get", "/scheduled/{key}"};
  return route.method != "GET" &&
         std::ranges::none_of(traffic, [&](const char* end) { return route.path.ends_with(end); });
}

http::Response console_file(const http::Request& request) {
  const std::string path = "/" + (request.path.empty() ? "" : request.path[0]);
  const auto asset = request.path.size() <= 1 ? console::find_asset(path) : std::nullopt;
  if (!asset || request.method != "GET") {
    throw not_found();
  }
  return {.content_type = std::string(asset->content_type), .body = std::string(asset->bytes)};
}

http::Response refused(const http::Request& request, const Refusal& refusal) {
  http::Response response = http::error_response(refusal.status, refusal.error, refusal.what());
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
      logins_(node.server.passwords(), [this](const std::string& name) {
        access::User user;
        core_.look([&] {
          const access::Users& users = core_.broker().users();
          const access::User* found = users.find(name);
          user = found != nullptr ? *found : access::User{.password = users.password_of(name)};
        });
        return user;
      }) {
  for (auto* group :
       {overview_routes, health_routes, node_routes, metrics_routes, client_routes, holder_routes,
        binding_routes, message_routes, transfer_routes, vhost_routes, policy_routes, user_routes,
        definition_routes, backup_routes, feature_routes}) {
    std::ranges::copy(group(), std::back_inserter(routes_));
  }
}

http::Response Site::handle(const http::Request& request) {
  http::Response response;
  try {
    response = respond(request);
  } catch (const Refusal& refusal) {
    response = refused(request, refusal);
  }
  response.headers.insert(
      response.headers.end(),
      {{"Cache-Control", "no-store"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Content-Security-Policy", std::string(console::content_security_policy)}});
  return response;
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
  if (path_is(request, "healthz") || path_is(request, "readyz")) {
    return probe(path_is(request, "readyz"));
  }
  if (api_path(request).empty()) {
    return console_file(request);
  }
  const auto [route, call] = admit(request);
  http::Response response = route->handle(call);
  if (is_administration(*route) && !response.changed_nothing) {
    log::info("user '{}' did {} /{}", call.user.name, request.method, fmt::join(request.path, "/"));
  }
  return response;
}

http::Response Site::probe(bool for_publishers) {
  bool blocked = false;
  core_.look([&] { blocked = for_publishers && !node_.server.connections().alarm().empty(); });
  return {blocked ? 503U : 200U, "text/plain", blocked ? "publishers are blocked\n" : "ok\n"};
}

std::pair<const Route*, Call> Site::admit(const http::Request& request) {
  check_origin(request, hosts_);
  Call call{request, logins_.identify(request), {}, core_, node_, logins_};
  bool has_other_methods = false;
  for (const Route& route : routes_) {
    auto variables = match_route(route.path, api_path(request));
    has_other_methods |= variables.has_value();
    if (!variables || route.method != request.method) {
      continue;
    }
    call.variables = std::move(*variables);
    if (!call.has(route.role)) {
      constexpr std::array names{"management", "monitor", "policymaker", "administrator"};
      throw not_authorised(fmt::format("Not {} user", names[static_cast<std::size_t>(route.role)]));
    }
    if (const std::string* vhost = call.variable("vhost"); vhost && !call.sees(*vhost)) {
      throw not_authorised("User not authorised to access virtual host");
    }
    return {&route, std::move(call)};
  }
  throw has_other_methods ? Refusal(405, "method_not_allowed", "the path takes other methods")
                          : not_found();
}

}  // namespace waybill::admin
