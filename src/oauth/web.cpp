#include "oauth/web.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <memory>

namespace waybill::oauth {
namespace {

constexpr long kRequestMillisecondsMax = 5000;
constexpr std::size_t kAnswerBytesMax = 1U << 20U;

/// Empty if it is not there. The parser is curl's, so what is checked is what would be called.
std::string part_of(std::string_view url, CURLUPart which) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* part = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, std::string(url).c_str(), 0) == CURLUE_OK) {
    curl_url_get(parsed.get(), which, &part, 0);
  }
  const std::unique_ptr<char, decltype(&curl_free)> owner(part, curl_free);
  return part != nullptr ? part : "";
}

bool is_on_loopback(std::string_view url) {
  const std::string host = part_of(url, CURLUPART_HOST);
  in_addr address{};
  const bool is_ipv4 = ::inet_pton(AF_INET, host.c_str(), &address) == 1;
  return host == "localhost" || host == "[::1]" || (is_ipv4 && host.starts_with("127."));
}

std::size_t append_answer(char* data, std::size_t /*one*/, std::size_t size, void* answer) {
  return static_cast<std::string*>(answer)->append(data, size).size() > kAnswerBytesMax ? 0 : size;
}

int is_stopped(void* stop, curl_off_t /*to_receive*/, curl_off_t /*received*/,
               curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

bool is_trusted_url(std::string_view url, std::string_view issuer) {
  const std::string scheme = part_of(url, CURLUPART_SCHEME);
  return part_of(url, CURLUPART_USER).empty() && part_of(url, CURLUPART_PASSWORD).empty() &&
         (scheme == "https" || (scheme == "http" && is_on_loopback(url) && is_on_loopback(issuer)));
}

Parsed<json::object> ask(const Settings& settings, const std::string& url,
                         const std::stop_token& stop, const std::string& form) {
  const auto failure = [&url](std::string_view cause) {
    return tl::unexpected(fmt::format("'{}': {}", url, cause));
  };
  if (!is_trusted_url(url, settings.issuer)) return failure("it is not an https:// URL");
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(),
                                                                  curl_easy_cleanup);
  CURL* curl = owner.get();
  std::string answer;
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, kRequestMillisecondsMax);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "Waybill");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &append_answer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &is_stopped);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (is_on_loopback(url)) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!settings.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  if (!form.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, form.c_str());
  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK) {
    return failure(result == CURLE_WRITE_ERROR ? "the answer is too long"
                                               : curl_easy_strerror(result));
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  json::error_code ignored;
  json::value parsed = json::parse(answer, ignored);
  json::object* object = parsed.if_object();
  if (status != 200) {
    const std::string_view code = object != nullptr ? text_of(*object, "error") : "";
    return failure(fmt::format("HTTP {}{}{:.64}", status, code.empty() ? "" : " ", code));
  }
  if (object == nullptr) return failure("the answer is not a JSON object");
  return std::move(*object);
}

}  // namespace waybill::oauth
