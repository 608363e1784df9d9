#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/keys.h"

namespace waybill::broker {

/// How to find the dedupe keys of a queue, or the publish ids of a vhost, that have come from
/// another broker. Only their hashes were kept, and those depend on the id of their first owner.
struct Lineage {
  /// The first owner, and then each vhost that took the keys over. Each of those hashed them again,
  /// so that none can stand for a key of another vhost.
  std::vector<ObjectId> owners;
  WallTime until;  ///< When the last of the keys lapses.

  /// `space` and `key` are what the first owner hashed.
  [[nodiscard]] KeyHash hash(KeySpace space, const amqp::Value& key) const;
};

/// The hash under which a vhost keeps another broker's key.
[[nodiscard]] KeyHash adopted_hash(ObjectId vhost, KeyHash key);

/// All that one queue or vhost has taken over. It is nearly always empty.
class Lineages {
 public:
  /// Fails if the bytes are not what `encoded` gives.
  [[nodiscard]] static Result<Lineages> decode(std::string_view bytes);
  [[nodiscard]] std::string encoded() const;

  [[nodiscard]] bool empty() const { return all_.empty(); }
  [[nodiscard]] const std::vector<Lineage>& all() const { return all_; }

  /// One that is there already lasts as long as either.
  void add(Lineage lineage);
  /// Adds those that `vhost` takes over, and drops what has lapsed. Fails, and changes nothing, if
  /// each look-up would then have too many to try.
  [[nodiscard]] Result<> adopt(const Lineages& offered, ObjectId vhost, WallTime now);

  [[nodiscard, gnu::noinline]] Known knows(Broker& broker, KeySpace space, const amqp::Value& key,
                                           IfCold if_cold) const;

 private:
  std::vector<Lineage> all_;
};

}  // namespace waybill::broker
