#include "broker/handover/lineage.h"

#include <algorithm>
#include <ranges>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kLineagesMax = 16;

tl::unexpected<Error> too_many_lineages() {
  return fail(Fault::invalid,
              "invalid handover: keys may come from, or through, at most {} brokers within their "
              "window",
              kLineagesMax);
}

}  // namespace

KeyHash adopted_hash(ObjectId vhost, KeyHash key) {
  return hash_key(vhost, KeySpace::adopted, store::bytes_of(key));
}

KeyHash Lineage::hash(KeySpace space, const amqp::Value& key) const {
  KeyHash hash = hash_key(owners.front(), space, key);
  for (const ObjectId vhost : owners | std::views::drop(1)) hash = adopted_hash(vhost, hash);
  return hash;
}

Result<Lineages> Lineages::decode(std::string_view bytes) {
  Lineages lineages;
  for (amqp::Reader reader(bytes); !bytes.empty(); reader = amqp::Reader(bytes = reader.rest())) {
    if (lineages.all_.size() > kLineagesMax) return too_many_lineages();
    Lineage& lineage = lineages.all_.emplace_back();
    lineage.until = time_of(static_cast<std::int64_t>(reader.u64()));
    lineage.owners.resize(reader.u8());
    for (ObjectId& owner : lineage.owners) owner = ObjectId{reader.u64()};
    if (!reader.ok() || lineage.owners.empty()) {
      return fail(Fault::invalid, "invalid handover: a lineage of keys is cut short");
    }
  }
  return lineages;
}

std::string Lineages::encoded() const {
  std::string bytes;
  amqp::Writer writer(bytes);
  for (const Lineage& lineage : all_) {
    writer.u64(static_cast<std::uint64_t>(ticks(lineage.until)));
    writer.u8(static_cast<std::uint8_t>(lineage.owners.size()));
    for (const ObjectId owner : lineage.owners) writer.u64(raw(owner));
  }
  return bytes;
}

void Lineages::add(Lineage lineage) {
  const auto known = std::ranges::find(all_, lineage.owners, &Lineage::owners);
  if (known == all_.end()) return all_.push_back(std::move(lineage));
  known->until = std::max(known->until, lineage.until);
}

Result<> Lineages::adopt(const Lineages& offered, ObjectId vhost, WallTime now) {
  Lineages merged = *this;
  for (Lineage lineage : offered.all_) {
    if (lineage.owners.size() > kLineagesMax) return too_many_lineages();
    lineage.owners.push_back(vhost);
    merged.add(std::move(lineage));
  }
  std::erase_if(merged.all_, [now](const Lineage& lineage) { return lineage.until <= now; });
  if (merged.all_.size() > kLineagesMax) return too_many_lineages();
  *this = std::move(merged);
  return {};
}

Known Lineages::knows(Broker& broker, KeySpace space, const amqp::Value& key,
                      IfCold if_cold) const {
  for (const Lineage& lineage : all_) {
    if (lineage.until <= broker.now()) continue;
    const Known known = is_remembered(broker, lineage.hash(space, key), if_cold);
    if (known != Known::no) return known;
  }
  return Known::no;
}

}  // namespace waybill::broker
