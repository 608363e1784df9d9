#pragma once

#include <curl/curl.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace example {

/// One HTTP or SMTP exchange through libcurl.
class CurlCall {
 public:
  using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  explicit CurlCall(const std::string& url) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_TIMEOUT, 30L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOPROXY, "127.0.0.1,localhost");
  }

  template <typename T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(handle(), option, value);
  }

  static List list(std::initializer_list<std::string> lines) {
    List made(nullptr, curl_slist_free_all);
    for (const std::string& line : lines) {
      made.reset(curl_slist_append(made.release(), line.c_str()));
    }
    return made;
  }

  /// Returns the answer's body, and throws if the server refuses or cannot be reached.
  std::string perform() {
    std::string body;
    set(CURLOPT_WRITEDATA, &body);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t size, void* into) {
          static_cast<std::string*>(into)->append(bytes, size);
          return size;
        });
    if (const CURLcode result = curl_easy_perform(handle()); result != CURLE_OK) {
      throw std::runtime_error(curl_easy_strerror(result));
    }
    return body;
  }

  [[nodiscard]] CURL* handle() const { return curl_.get(); }

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace example
