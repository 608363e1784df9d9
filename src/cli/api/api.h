#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/framework/command.h"

namespace waybill::cli {

namespace json = boost::json;

struct Call {
  std::string method = "GET";
  std::vector<std::string> path;  ///< The segments after /api, not yet escaped.
  std::vector<std::pair<std::string, std::string>> query;
  std::string body;
  /// What to say in place of the API's bare "Not Found".
  std::string if_missing;
  /// Sees the JSON object of a refusal, before that is thrown.
  std::function<void(const json::value&)> on_refusal;
};

/// A client of the HTTP API, and the options that all its commands share. Every call uses a
/// connection of its own, so any thread may make one. A refusal is thrown as a `Failure`.
struct Api {
  std::string url = "http://guest:guest@127.0.0.1:15672";
  std::optional<std::string> chosen_vhost;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  bool as_json = false;

  /// Takes the next bytes of a successful answer, and the length of all of it.
  using Sink = std::function<void(std::string_view bytes, std::uint64_t total_bytes)>;

  [[nodiscard]] std::string vhost() const { return chosen_vhost.value_or("/"); }
  /// The path of a list: within the chosen vhost, or else of all.
  [[nodiscard]] std::vector<std::string> list_path(std::string name) const;

  /// Null if the answer has no body.
  json::value request(const Call& call) const;
  void download(const Call& call, const Sink& sink) const;

  /// Prints `data` with --json, and otherwise the sentence.
  void report(const json::value& data, std::string_view sentence) const;
};

/// Adds the shared options to `command`, and has it run `run`.
Command with_api(Command command, std::function<int(const Api&)> run);

}  // namespace waybill::cli
