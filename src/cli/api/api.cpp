#include "cli/api/api.h"

#include <curl/curl.h>

#include <array>
#include <boost/json/parse.hpp>
#include <exception>
#include <memory>

#include "admin/encoding.h"
#include "base/text.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

constexpr long kConnectSecondsMax = 10;

std::string target_of(const Call& call) {
  std::string target = "/api";
  for (const std::string& segment : call.path) {
    target += "/" + admin::percent_encoded(segment);
  }
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    target += fmt::format("{}{}={}", separator, name, admin::percent_encoded(value));
    separator = '&';
  }
  return target;
}

Failure refusal(const Call& call, long status, const std::string& body) {
  json::error_code ignored;
  const json::value answer = json::parse(body, ignored);
  if (answer.is_object() && call.on_refusal) {
    call.on_refusal(answer);
  }
  const std::string reason = answer.is_object() ? text_at(answer, "reason")
                                                : fmt::format("the answer was HTTP {}", status);
  if (status == 404) {
    const bool bare = reason == "Not Found" && !call.if_missing.empty();
    return {kExitNotFound, bare ? call.if_missing : reason};
  }
  if (status == 401 || status == 403) {
    return {kExitRefused, fmt::format("access refused: {}; check the user in --api", reason)};
  }
  return {kExitFailed, reason};
}

/// One request and its answer.
class Transfer {
 public:
  Transfer(const Api& api, const Call& call, const Api::Sink& sink) : call_(call), sink_(sink) {
    const std::string base = api.url.substr(0, api.url.find_last_not_of('/') + 1);
    if (!base.starts_with("http://") && !base.starts_with("https://")) {
      throw Failure(kExitUsage, "--api must look like http://USER:PASSWORD@HOST:PORT");
    }
    set(CURLOPT_URL, (base + target_of(call)).c_str());
    set(CURLOPT_PATH_AS_IS, 1L);  // A queue may be named "..".
    set(CURLOPT_PROXY, "");       // A proxy meant for the web must not see the broker's password.
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSecondsMax);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
    set_file(CURLOPT_CAINFO, api.ca_file);
    set_file(CURLOPT_SSLCERT, api.certificate_file);
    set_file(CURLOPT_SSLKEY, api.key_file);
    if (!call.body.empty()) {
      set(CURLOPT_HTTPHEADER, headers_.get());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
      set(CURLOPT_POSTFIELDS, call.body.data());
    }
  }

  void perform() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    if (result == CURLE_URL_MALFORMAT) {
      throw Failure(kExitUsage, "--api is not a URL; percent-encode symbols in the password");
    }
    if (result != CURLE_OK) {
      const char* cause = error_.front() != '\0' ? error_.data() : curl_easy_strerror(result);
      throw Failure(kExitUnreachable, fmt::format("no answer from the HTTP API: {}", cause));
    }
    if (!succeeded()) {
      throw refusal(call_, info<long>(CURLINFO_RESPONSE_CODE), refusal_body_);
    }
  }

 private:
  template <typename T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void set_file(CURLoption option, const std::string& path) {
    if (!path.empty()) {
      set(option, path.c_str());
    }
  }

  template <typename T>
  [[nodiscard]] T info(CURLINFO name) const {
    T value{};
    curl_easy_getinfo(curl_.get(), name, &value);
    return value;
  }

  [[nodiscard]] bool succeeded() const { return info<long>(CURLINFO_RESPONSE_CODE) / 100 == 2; }

  /// An exception must not pass through libcurl, so it waits in `thrown_`.
  static std::size_t on_bytes(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    try {
      if (self.succeeded()) {
        const auto total = self.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
        self.sink_({data, size}, static_cast<std::uint64_t>(std::max<curl_off_t>(total, 0)));
      } else {
        self.refusal_body_.append(data, size);
      }
      return size;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  const Call& call_;
  const Api::Sink& sink_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::string refusal_body_;
  std::exception_ptr thrown_;
};

}  // namespace

std::vector<std::string> Api::list_path(std::string name) const {
  std::vector<std::string> path{std::move(name)};
  if (chosen_vhost) {
    path.push_back(*chosen_vhost);
  }
  return path;
}

void Api::download(const Call& call, const Sink& sink) const {
  Transfer(*this, call, sink).perform();
}

json::value Api::request(const Call& call) const {
  std::string body;
  download(call, [&](std::string_view bytes, std::uint64_t /*total*/) { body += bytes; });
  json::error_code error;
  json::value answer = body.empty() ? nullptr : json::parse(body, error, {}, {.max_depth = 256});
  if (error) {
    throw Failure(kExitFailed, "the answer is not JSON; is --api the broker's HTTP address?");
  }
  return answer;
}

void Api::report(const json::value& data, std::string_view sentence) const {
  if (as_json) {
    print_json(data);
  } else {
    fmt::print("{}\n", printable(sentence));
  }
}

Command with_api(Command command, std::function<int(const Api&)> run) {
  auto api = std::make_shared<Api>();
  const std::vector<Option> shared{
      {"api", &api->url, "The HTTP API; also WAYBILL_API", "URL", false, true},
      {"vhost", &api->chosen_vhost, "The vhost; lists cover all by default, the rest /", "NAME"},
      {"json", &api->as_json, "Print JSON"},
      {"api-ca", &api->ca_file, "For https: the authorities to trust", "FILE", false, true},
      {"api-cert", &api->certificate_file, "For https: a client certificate", "FILE", false, true},
      {"api-key", &api->key_file, "For https: its key", "FILE", false, true},
  };
  command.options.insert(command.options.end(), shared.begin(), shared.end());
  command.run = [api, run = std::move(run)] {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return run(*api);
  };
  return command;
}

}  // namespace waybill::cli
