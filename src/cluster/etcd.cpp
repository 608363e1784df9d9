#include "cluster/etcd.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "base/base64.h"
#include "cluster/messages.h"
#include "cluster/timing.h"

namespace waybill::cluster {
namespace {

namespace json = boost::json;

/// Leaves time to try another member within one lease.
constexpr long kCallMillisecondsMax = 1000;

/// etcd checks a password with bcrypt.
constexpr long kLoginMillisecondsMax = 5000;

constexpr std::size_t kAnswerBytesMax = 4U << 20U;

std::string text_in(const json::value& object, std::string_view name) {
  return json::value_to<std::string>(object.at(name));
}

std::uint64_t number_in(const json::value& object, std::string_view name) {
  return object.at(name).to_number<std::uint64_t>();
}

std::string encode(const Record& record) {
  json::array in_sync;
  for (const Member& member : record.in_sync) {
    in_sync.push_back(json::object{{"id", member.id}, {"name", member.name}});
  }
  return to_base64(json::serialize(json::object{{"format", kClusterFormat},
                                                {"cluster_id", record.cluster_id},
                                                {"epoch", record.epoch},
                                                {"leader_run", record.leader_run},
                                                {"leader_name", record.leader_name},
                                                {"in_sync", std::move(in_sync)},
                                                {"names", json::value_from(record.names)},
                                                {"recovered_epoch", record.recovered_epoch},
                                                {"version", record.version},
                                                {"stamps", json::value_from(record.stamps)}}));
}

std::string encode(const Presence& node) {
  return to_base64(json::serialize(json::object{
      {"name", node.name}, {"address", node.address}, {"id", node.id}, {"run", node.run}}));
}

Record decode_record(const json::value& saved) {
  if (const auto format = number_in(saved, "format"); format != kClusterFormat) {
    throw EtcdError(
        fmt::format("the cluster in etcd has format version {}, and this release has {}", format,
                    kClusterFormat));
  }
  Record record{.cluster_id = number_in(saved, "cluster_id"),
                .epoch = number_in(saved, "epoch"),
                .leader_run = number_in(saved, "leader_run"),
                .leader_name = text_in(saved, "leader_name"),
                .names = json::value_to<std::vector<std::string>>(saved.at("names")),
                .recovered_epoch = number_in(saved, "recovered_epoch"),
                .version = number_in(saved, "version"),
                .stamps = json::value_to<std::vector<std::uint32_t>>(saved.at("stamps"))};
  if (record.stamps.empty()) throw std::invalid_argument("no stamp");
  for (const json::value& member : saved.at("in_sync").as_array()) {
    record.in_sync.push_back({number_in(member, "id"), text_in(member, "name")});
  }
  return record;
}

/// The gateway leaves out what is empty, and sends numbers as strings.
View decode_view(const json::value& range, const std::string& prefix) {
  View view;
  const json::value* pairs = range.as_object().if_contains("kvs");
  for (const json::value& pair : pairs != nullptr ? pairs->as_array() : json::array()) {
    const std::string key = from_base64(text_in(pair, "key")).value();
    const auto saved = [&] { return json::parse(from_base64(text_in(pair, "value")).value()); };
    if (key == prefix + "record") {
      view.record = decode_record(saved());
      view.revision = std::stoll(text_in(pair, "mod_revision"));
    } else if (key.starts_with(prefix + "nodes/")) {
      const json::value node = saved();
      view.present.push_back({text_in(node, "name"), text_in(node, "address"),
                              number_in(node, "id"), number_in(node, "run")});
    }
  }
  return view;
}

/// All keys that start with `prefix`, which ends in a slash.
json::object range_of(std::string prefix) {
  json::object range{{"key", to_base64(prefix)}};
  ++prefix.back();
  range["range_end"] = to_base64(prefix);
  return range;
}

template <typename Decode>
auto understand(const Decode& decode) {
  try {
    return decode();
  } catch (const EtcdError&) {
    throw;
  } catch (const std::exception&) {
    throw EtcdError("etcd's answer, or the cluster's record in it, is not in a known format");
  }
}

}  // namespace

class Etcd::Gateway {
 public:
  explicit Gateway(EtcdSettings settings) : settings_(std::move(settings)) {
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_WRITEFUNCTION, &Gateway::on_bytes);
    set(CURLOPT_WRITEDATA, &answer_);
    for (const auto& [option, path] : {std::pair(CURLOPT_CAINFO, settings_.ca_file),
                                       std::pair(CURLOPT_SSLCERT, settings_.certificate_file),
                                       std::pair(CURLOPT_SSLKEY, settings_.key_file)}) {
      if (!path.empty()) set(option, path.c_str());
    }
  }

  /// Every request that is made here is safe to repeat.
  json::object call(std::string_view path, const json::object& request) {
    std::string causes;
    for (std::size_t tried = 0; tried < settings_.urls.size(); ++tried) {
      try {
        return call_member(path, request);
      } catch (const EtcdError& error) {
        causes +=
            fmt::format("{}{} ({})", tried == 0 ? "" : ", ", settings_.urls[member_], error.what());
        member_ = (member_ + 1) % settings_.urls.size();
      }
    }
    throw EtcdError("cannot use etcd at " + causes);
  }

 private:
  json::object call_member(std::string_view path, const json::object& request) {
    if (!token_.empty()) {
      try {
        return post(path, request, kCallMillisecondsMax);
      } catch (const EtcdError&) {
        // Tokens lapse, and also end when etcd restarts or its users change.
        if (answer_.find("auth") == std::string::npos) throw;
        token_.clear();
      }
    }
    if (!settings_.user.empty()) {
      const json::value login =
          post("auth/authenticate", {{"name", settings_.user}, {"password", settings_.password}},
               kLoginMillisecondsMax);
      token_ = understand([&] { return text_in(login, "token"); });
    }
    return post(path, request, kCallMillisecondsMax);
  }

  json::object post(std::string_view path, const json::object& request, long milliseconds) {
    const std::string body = json::serialize(request);
    const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
        curl_slist_append(curl_slist_append(nullptr, "Expect:"),
                          ("Authorization: " + token_).c_str()),
        curl_slist_free_all);
    set(CURLOPT_URL, fmt::format("{}/v3/{}", settings_.urls[member_], path).c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_POSTFIELDS, body.c_str());
    set(CURLOPT_TIMEOUT_MS, milliseconds);
    answer_.clear();
    if (const CURLcode result = curl_easy_perform(curl_.get()); result != CURLE_OK) {
      throw EtcdError(fmt::format("unreachable: {}", curl_easy_strerror(result)));
    }
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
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

  template <typename T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  static std::size_t on_bytes(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& answer = *static_cast<std::string*>(context);
    return answer.append(data, size).size() > kAnswerBytesMax ? 0 : size;
  }

  EtcdSettings settings_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::size_t member_ = 0;
  std::string token_;
  std::string answer_;
};

Etcd::Etcd(EtcdSettings settings)
    : prefix_(fmt::format("/waybill/{}/", settings.cluster)),
      gateway_(std::make_unique<Gateway>(std::move(settings))) {}

Etcd::~Etcd() = default;

View Etcd::read() {
  return understand(
      [&] { return decode_view(gateway_->call("kv/range", range_of(prefix_)), prefix_); });
}

View Etcd::replace(std::int64_t revision, const Record& record) {
  const std::string key = to_base64(prefix_ + "record");
  const json::value unchanged = json::object{{"key", key},
                                             {"target", "MOD"},
                                             {"result", "EQUAL"},
                                             {"mod_revision", std::to_string(revision)}};
  const json::value put =
      json::object{{"request_put", json::object{{"key", key}, {"value", encode(record)}}}};
  const json::value range = json::object{{"request_range", range_of(prefix_)}};
  // A failed comparison is no error to etcd. What counts is the record that it has afterwards.
  const json::object answer = gateway_->call("kv/txn", {{"compare", json::array(1, unchanged)},
                                                        {"success", json::array{put, range}},
                                                        {"failure", json::array(1, range)}});
  return understand([&] {
    return decode_view(answer.at("responses").as_array().back().at("response_range"), prefix_);
  });
}

void Etcd::renew(const Presence& presence, bool announce) {
  understand([&] {
    if (!lease_.empty()) {
      const json::object answer = gateway_->call("lease/keepalive", {{"ID", lease_}});
      if (!answer.at("result").as_object().contains("TTL")) lease_.clear();
    }
    if (lease_.empty()) {
      lease_ = text_in(gateway_->call("lease/grant", {{"TTL", kLease.count()}}), "ID");
      announce = true;
    }
  });
  if (!announce) return;
  (void)gateway_->call("kv/put", {{"key", to_base64(prefix_ + "nodes/" + presence.name)},
                                  {"value", encode(presence)},
                                  {"lease", lease_}});
}

void Etcd::withdraw() {
  if (!lease_.empty()) (void)gateway_->call("lease/revoke", {{"ID", std::exchange(lease_, {})}});
}

}  // namespace waybill::cluster
