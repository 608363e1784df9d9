#include "broker/handover/carried_keys.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/definitions.h"
#include "broker/window_key.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kKeysPerRead = 4096;

struct CarriedKey {
  KeyHash hash;
  WindowKey key;

  void write(std::string& out) const {
    amqp::Writer writer(out);
    writer.u64(raw(hash.high));
    for (const std::int64_t word : {hash.low, ticks(key.until), key.span.count()}) {
      writer.u64(static_cast<std::uint64_t>(word));
    }
    writer.u8(key.state == WindowKey::State::forgotten ? 1 : 0);
  }

  [[nodiscard]] static CarriedKey read(amqp::Reader& reader) {
    const auto word = [&reader] { return static_cast<std::int64_t>(reader.u64()); };
    return {{store::ListId{reader.u64()}, word()},
            {time_of(word()), Duration(word()),
             reader.u8() != 0 ? WindowKey::State::forgotten : WindowKey::State::known}};
  }

  /// Of two with one hash, the one that was accepted later counts, and then the one that forgets.
  [[nodiscard]] bool outdates(const WindowKey& other) const {
    return std::pair(key.accepted_at(), key.state) > std::pair(other.accepted_at(), other.state);
  }
};

}  // namespace

KeyExport::KeyExport(const Vhost& vhost, std::uint64_t since)
    : since_(since),
      serial_(vhost.broker().store().keys().next_serial()),
      end_in_memory_(vhost.broker().store().keys().rows_added()) {
  sources_.push_back({"", vhost.id(), Definitions::key_owner(vhost), vhost.lineages()});
  until_[sources_.back().owner];
}

void KeyExport::include(const Queue& queue) {
  if (!queue.settings().dedupes() || queue.settings().dedupes_by_presence()) return;
  sources_.push_back({queue.name(), queue.id(), queue.key_owner(), queue.lineages()});
  until_[queue.key_owner()];
}

void KeyExport::add(const store::TimedKey& key, WallTime now, std::string& keys) {
  if (key.serial < since_ || key.until <= now || !WindowKey::is_settled(key)) return;
  const auto owner = until_.find(key.owner);
  if (owner == until_.end()) return;
  owner->second = std::max(owner->second, key.until);
  CarriedKey{key.hash, WindowKey::from(key)}.write(keys);
}

Progress KeyExport::read(Broker& broker, std::string& keys) {
  const store::Keys& index = broker.store().keys();
  const auto visit = [&](const store::TimedKey& key) { add(key, broker.now(), keys); };
  // Keys go from memory to runs, and never back, so this order misses none.
  if (next_in_memory_ < end_in_memory_) {
    next_in_memory_ = index.visit_timed_in_memory(next_in_memory_, kKeysPerRead, visit);
    return Progress::more;
  }
  const store::KeyScan scan = index.visit_timed_in_runs(after_in_runs_, kKeysPerRead, visit);
  after_in_runs_ = scan.reached;
  if (scan.deferred) return Progress::waiting;
  return scan.at_end ? Progress::done : Progress::more;
}

std::map<std::string, Lineages> KeyExport::lineages() const {
  std::map<std::string, Lineages> by_name;
  for (const Source& source : sources_) {
    Lineages lineages = source.adopted;
    const WallTime until = std::max(until_.at(source.owner), until_.at({}));
    if (until != WallTime{}) lineages.add({{source.id}, until});
    if (!lineages.empty()) by_name[source.name] = std::move(lineages);
  }
  return by_name;
}

Result<Published> adopt_keys(Vhost& vhost, std::string_view keys, Commit commit) {
  if (keys.size() > kKeyBatchBytesMax || keys.size() % kCarriedKeyBytes != 0) {
    return fail(Fault::invalid, "invalid handover: expected up to {} bytes of whole keys",
                kKeyBatchBytesMax);
  }
  Broker& broker = vhost.broker();
  store::Keys& index = broker.store().keys();
  std::vector<CarriedKey> batch(keys.size() / kCarriedKeyBytes);
  amqp::Reader reader(keys);
  for (CarriedKey& carried : batch) {
    carried = CarriedKey::read(reader);
    carried.hash = adopted_hash(vhost.id(), carried.hash);
    const WindowKey& key = carried.key;
    if (key.span < Duration{} || key.span > kLongestDelay || key.until < WallTime{} ||
        key.until > broker.now() + (2 * kLongestDelay)) {
      return fail(Fault::invalid, "invalid handover: the window of a key is out of range");
    }
  }
  // A batch that has to wait starts all its reads at once. Doing it again changes nothing.
  bool deferred = false;
  const IfCold if_cold = commit == Commit::always ? IfCold::wait : IfCold::defer;
  for (const CarriedKey& carried : batch) {
    const auto known = index.find_timed(carried.hash, if_cold);
    deferred |= known.deferred;
    if (known.deferred || commit == Commit::never || carried.key.until <= broker.now()) continue;
    if (!known.found || carried.outdates(WindowKey::from(*known.found))) {
      index.add(carried.key.under(carried.hash, Definitions::key_owner(vhost)), true);
    }
  }
  return Published{.deferred = deferred, .durable = true};
}

Result<Published> adopt_lineages(Vhost& vhost, Queue* queue, std::string_view bytes,
                                 Commit commit) {
  Lineages& kept = queue != nullptr ? queue->lineages() : vhost.lineages();
  Lineages merged = kept;
  return Lineages::decode(bytes)
      .and_then([&](const Lineages& offered) {
        return merged.adopt(offered, vhost.id(), vhost.broker().now());
      })
      .map([&] {
        if (commit == Commit::never) return Published{};
        kept = std::move(merged);
        queue != nullptr ? Definitions::save_lineages(*queue) : Definitions::save_lineages(vhost);
        return Published{.durable = true};
      });
}

}  // namespace waybill::broker
