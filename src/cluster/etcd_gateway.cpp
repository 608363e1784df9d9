#include "cluster/etcd_gateway.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/dialer.h"
#include "base/log.h"
#include "cluster/etcd.h"

namespace waybill::cluster {
namespace {

namespace json = boost::json;

using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

/// Leaves time to try another member within one lease.
constexpr long kCallMillisecondsMax = 1000;

/// etcd checks a password with bcrypt.
constexpr long kLoginMillisecondsMax = 5000;

constexpr std::size_t kAnswerBytesMax = 4U << 20U;

/// The first is etcd's answer to a call with no token while authentication is on. Tokens lapse,
/// and also end when etcd restarts or its users change.
bool asks_for_login(std::string_view error) {
  return error.ends_with("user name is empty") || error.ends_with("invalid auth token") ||
         error.ends_with("revision of auth store is old");
}

std::size_t append_answer(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& answer = *static_cast<std::string*>(context);
  return answer.append(data, size).size() > kAnswerBytesMax ? 0 : size;
}

std::string host_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  char* host = nullptr;
  curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner(host, curl_free);
  return host != nullptr ? host : "";
}

}  // namespace

EtcdGateway::EtcdGateway(EtcdSettings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &append_answer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer_);
  for (const auto& [option, path] : {std::pair(CURLOPT_CAINFO, settings_.ca_file),
                                     std::pair(CURLOPT_SSLCERT, settings_.certificate_file),
                                     std::pair(CURLOPT_SSLKEY, settings_.key_file)}) {
    if (!path.empty()) curl_easy_setopt(curl, option, path.c_str());
  }
}

json::object EtcdGateway::call(std::string_view path, const json::object& request) {
  std::string causes;
  for (std::size_t tried = 0; tried < settings_.urls.size(); ++tried) {
    try {
      return call_url(path, request);
    } catch (const EtcdError& error) {
      causes +=
          fmt::format("{}{} ({})", tried == 0 ? "" : ", ", settings_.urls[url_], error.what());
      url_ = (url_ + 1) % settings_.urls.size();
    }
  }
  throw EtcdError("cannot use etcd at " + causes);
}

/// curl keeps to the first address that accepts, even if that member hangs or has been cut off.
json::object EtcdGateway::call_url(std::string_view path, const json::object& request) {
  try {
    return call_member(path, request);
  } catch (const EtcdError&) {
    for (const std::string& address : alternative_addresses()) {
      address_ = address;
      try {
        return call_member(path, request);
      } catch (const EtcdError& error) {
        log::debug("cannot use etcd at {}: {}", address, error.what());
      }
    }
    address_.clear();
    throw;
  }
}

std::vector<std::string> EtcdGateway::alternative_addresses() const {
  auto addresses = numeric_addresses(host_of(settings_.urls[url_]));
  if (addresses.size() < 2) return {};
  const char* used = nullptr;
  curl_easy_getinfo(curl_.get(), CURLINFO_PRIMARY_IP, &used);
  std::ranges::stable_partition(
      addresses, [used](const std::string& address) { return used == nullptr || address != used; });
  return addresses;
}

json::object EtcdGateway::call_member(std::string_view path, const json::object& request) {
  try {
    return post(path, request, kCallMillisecondsMax);
  } catch (const EtcdError& error) {
    if (settings_.user.empty() || !asks_for_login(error.what())) throw;
  }
  log_in();
  return post(path, request, kCallMillisecondsMax);
}

void EtcdGateway::log_in() {
  token_.clear();
  try {
    const json::object login =
        post("auth/authenticate", {{"name", settings_.user}, {"password", settings_.password}},
             kLoginMillisecondsMax);
    const json::value* token = login.if_contains("token");
    if (token == nullptr || !token->is_string()) throw EtcdError("the login gave no token");
    token_ = token->get_string();
  } catch (const EtcdError& error) {
    if (!std::string_view(error.what()).ends_with("authentication is not enabled")) throw;
  }
}

json::object EtcdGateway::post(std::string_view path, const json::object& request,
                               long milliseconds) {
  const std::string url = fmt::format("{}/v3/{}", settings_.urls[url_], path);
  const std::string body = json::serialize(request);
  const CurlList headers(curl_slist_append(curl_slist_append(nullptr, "Expect:"),
                                           ("Authorization: " + token_).c_str()),
                         curl_slist_free_all);
  // From any host and port, to this address and the same port. An empty address changes nothing.
  const bool is_ipv6 = address_.find(':') != std::string::npos;
  const std::string rule = is_ipv6 ? "::[" + address_ + "]:" : "::" + address_ + ":";
  const CurlList connect_to(curl_slist_append(nullptr, rule.c_str()), curl_slist_free_all);
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECT_TO, connect_to.get());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, milliseconds);
  answer_.clear();
  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK) {
    throw EtcdError(fmt::format("unreachable: {}", curl_easy_strerror(result)));
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  json::error_code ignored;
  json::value answer = json::parse(answer_, ignored);
  // A keep-alive is a stream, whose errors come with status 200.
  if (status == 200 && answer.is_object() && !answer.as_object().contains("error")) {
    return std::move(answer.as_object());
  }
  for (const char* pointer : {"/message", "/error/message"}) {
    const json::value* message = answer.find_pointer(pointer, ignored);
    if (message != nullptr && message->is_string()) throw EtcdError(message->as_string().c_str());
  }
  throw EtcdError(
      fmt::format("HTTP {}: {}", status, answer_.substr(0, answer_.find('\n')).substr(0, 200)));
}

}  // namespace waybill::cluster
