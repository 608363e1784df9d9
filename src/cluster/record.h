#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "store/formats.h"

/// What a cluster keeps in etcd.
namespace waybill::cluster {

/// A random number that is never 0, and is exact in any reader of JSON.
[[nodiscard]] std::uint64_t new_id();

/// A data directory, and the name of the node that last had it.
struct Member {
  std::uint64_t id = 0;
  std::string name;

  auto operator<=>(const Member&) const = default;
};

/// A running process. It lasts as long as its lease is renewed.
struct Presence {
  std::string name;
  std::string address;    ///< Numeric, so that no node waits for a name server.
  std::uint64_t id = 0;   ///< Of its data directory.
  std::uint64_t run = 0;  ///< New at each start, and each time that it stops leading.
  std::uint16_t newest_format = store::newest_format();
  bool replica = false;

  bool operator==(const Presence&) const = default;
};

/// The cluster's decisions. It is only ever replaced whole, and only if it has not changed.
struct Record {
  std::uint64_t cluster_id = 0;
  std::uint64_t epoch = 0;  ///< Grows with each new leader.
  std::uint64_t leader_run = 0;
  std::string leader_name;
  std::vector<Member> in_sync;     ///< Each holds all that was ever confirmed. In order.
  std::vector<std::string> names;  ///< Of every node that has joined and was not removed. In order.
  std::uint64_t recovered_epoch = 0;  ///< What came before it was overruled by an operator.

  /// Each version has a random stamp, and keeps those of the last few before it. So a node can tell
  /// whether the version that it knows has been undone, as by restoring etcd from a backup.
  std::uint64_t version = 0;
  std::vector<std::uint32_t> stamps{0};

  /// What every node writes. It rises once all that have a name read a newer one, and never falls.
  std::uint16_t format = store::kFormatVersion;
  std::map<std::string, std::uint16_t> newest_formats;  ///< By name, as each last ran.
  std::set<std::string> replicas;  ///< Those of the names that last ran as replicas.

  bool operator==(const Record&) const = default;

  [[nodiscard]] bool has(std::uint64_t id) const;

  /// Makes it the next version.
  void advance(std::uint64_t random);

  [[nodiscard]] bool descends_from(std::uint64_t old_version, std::uint32_t stamp) const;
};

/// Says that `who` is too old for a cluster that has that format in use.
[[nodiscard]] std::string unread_format(std::string_view who, std::uint64_t format,
                                        std::uint64_t newest = store::newest_format());

/// All of it, at one instant.
struct View {
  std::optional<Record> record;
  std::int64_t revision = 0;  ///< etcd's, of the record.
  std::vector<Presence> present;

  /// Null if the record names none that is running.
  [[nodiscard]] const Presence* leader() const;
};

}  // namespace waybill::cluster
