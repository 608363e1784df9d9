#include "admin/sign_on.h"

#include "admin/call.h"
#include "admin/json_parsing.h"
#include "base/log.h"

namespace waybill::admin {
namespace {

/// Anyone may send it, and nothing is charged for it.
constexpr std::size_t kSignOnBodyBytesMax = 16U << 10U;

bool has_sign_on(const oauth::Issuer* issuer) {
  return issuer != nullptr && !issuer->settings().client_id.empty();
}

json::object sign_on_body(const oauth::Issuer* issuer, const http::Request& request) {
  if (!has_sign_on(issuer) || request.method != "POST") throw not_found();
  if (request.body.size() > kSignOnBodyBytesMax) throw bad_request("the body is too long");
  return parse_object(request.body, nullptr);
}

}  // namespace

bool begins_sign_on(const http::Request& request) {
  return std::ranges::equal(request.path, std::array{"api", "sign-on"});
}

http::Response begin_sign_on(const oauth::Issuer* issuer, const http::Request& request) {
  if (request.method == "GET") return json_response(json::object{{"enabled", has_sign_on(issuer)}});
  const json::object body = sign_on_body(issuer, request);
  const auto begun = oauth::begin_sign_on(*issuer, Fields(body).text("redirect_uri"));
  if (!begun) throw unavailable(begun.error());
  return json_response(
      json::object{{"url", begun->url}, {"state", begun->state}, {"verifier", begun->verifier}});
}

bool ends_sign_on(const http::Request& request) {
  return std::ranges::equal(request.path, std::array{"api", "sign-on", "session"});
}

oauth::Granted end_sign_on(oauth::Issuer* issuer, const http::Request& request) {
  if (!has_sign_on(issuer)) throw not_authorised("There is no single sign-on.");
  const json::object body = sign_on_body(issuer, request);
  const Fields fields(body);
  auto granted = oauth::redeem(*issuer, fields.text("code"), fields.text("verifier"),
                               fields.text("redirect_uri"));
  if (granted) return std::move(*granted);
  log::warn("refused a single sign-on from {}: {}", request.peer, granted.error());
  throw not_authorised("Single sign-on failed. The broker's log says why.");
}

}  // namespace waybill::admin
