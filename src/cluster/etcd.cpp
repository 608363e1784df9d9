#include "cluster/etcd.h"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "base/base64.h"
#include "cluster/etcd_gateway.h"
#include "cluster/messages.h"
#include "cluster/timing.h"

namespace waybill::cluster {
namespace {

namespace json = boost::json;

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
  return to_base64(
      json::serialize(json::object{{"format", record.format},
                                   {"newest_formats", json::value_from(record.newest_formats)},
                                   {"cluster_id", record.cluster_id},
                                   {"epoch", record.epoch},
                                   {"leader_run", record.leader_run},
                                   {"leader_name", record.leader_name},
                                   {"in_sync", std::move(in_sync)},
                                   {"names", json::value_from(record.names)},
                                   {"replicas", json::value_from(record.replicas)},
                                   {"recovered_epoch", record.recovered_epoch},
                                   {"version", record.version},
                                   {"stamps", json::value_from(record.stamps)}}));
}

std::string encode(const Presence& node) {
  return to_base64(json::serialize(json::object{{"name", node.name},
                                                {"address", node.address},
                                                {"id", node.id},
                                                {"run", node.run},
                                                {"newest_format", node.newest_format},
                                                {"replica", node.replica}}));
}

Record decode_record(const json::value& saved) {
  const auto format = number_in(saved, "format");
  if (format > store::newest_format()) throw EtcdError(unread_format("this release", format));
  Record record{.cluster_id = number_in(saved, "cluster_id"),
                .epoch = number_in(saved, "epoch"),
                .leader_run = number_in(saved, "leader_run"),
                .leader_name = text_in(saved, "leader_name"),
                .names = json::value_to<std::vector<std::string>>(saved.at("names")),
                .recovered_epoch = number_in(saved, "recovered_epoch"),
                .version = number_in(saved, "version"),
                .stamps = json::value_to<std::vector<std::uint32_t>>(saved.at("stamps")),
                .format = static_cast<std::uint16_t>(format)};
  if (format > 1) {
    record.newest_formats =
        json::value_to<decltype(record.newest_formats)>(saved.at("newest_formats"));
  }
  if (const json::value* replicas = saved.as_object().if_contains("replicas")) {
    record.replicas = json::value_to<std::set<std::string>>(*replicas);
  }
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
      const json::value* newest = node.as_object().if_contains("newest_format");
      const json::value* replica = node.as_object().if_contains("replica");
      view.present.push_back(
          {text_in(node, "name"), text_in(node, "address"), number_in(node, "id"),
           number_in(node, "run"),
           newest != nullptr ? newest->to_number<std::uint16_t>() : std::uint16_t{1},
           replica != nullptr && replica->as_bool()});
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

Etcd::Etcd(EtcdSettings settings)
    : prefix_(fmt::format("/waybill/{}/", settings.cluster)),
      gateway_(std::make_unique<EtcdGateway>(std::move(settings))) {}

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

void Etcd::check_writable() {
  // etcd checks space and rights for both branches before it compares, and no version is negative.
  const std::string key = to_base64(prefix_ + "write-check");
  const json::value never =
      json::object{{"key", key}, {"target", "VERSION"}, {"result", "LESS"}, {"version", "0"}};
  const json::value put = json::object{{"request_put", json::object{{"key", key}}}};
  (void)gateway_->call("kv/txn",
                       {{"compare", json::array(1, never)}, {"success", json::array(1, put)}});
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
