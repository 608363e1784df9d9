#include "store/catalog.h"

#include <xxhash.h>

#include <utility>

#include "store/bytes.h"

namespace waybill::store {
namespace {

template <typename Visit>
void for_each_entry(std::string_view encoded, const Visit& visit) {
  for (Decoder in(encoded, "a checkpoint"); !in.done();) {
    const auto name = in.text();
    visit(name, in.text());
  }
}

void append_entry(std::string& out, std::string_view name, std::string_view value) {
  for (const std::string_view text : {name, value}) {
    out.append(bytes_of<std::uint64_t>(text.size())).append(text);
  }
}

}  // namespace

Owner owner_named(std::string_view name) {
  return Owner(static_cast<std::uint32_t>(XXH3_64bits(name.data(), name.size())));
}

Owners owners_in(std::string_view encoded) {
  Owners owners;
  for_each_entry(encoded, [&](auto name, auto /*value*/) { owners.insert(owner_named(name)); });
  return owners;
}

void TrackedCatalog::define(std::string_view name, std::string_view value) {
  if (value.empty()) {
    entries_.erase(std::string(name));
  } else {
    entries_[std::string(name)] = value;
  }
  append_entry(changes_, name, value);
}

void TrackedCatalog::restore(std::string_view encoded) {
  for_each_entry(encoded, [this](std::string_view name, std::string_view value) {
    entries_.emplace_hint(entries_.end(), name, value);
  });
}

std::string TrackedCatalog::take_changes() { return std::exchange(changes_, {}); }

std::string TrackedCatalog::with_changes(std::string_view encoded, std::string_view changes) {
  std::map<std::string_view, std::string_view> latest;
  for_each_entry(changes, [&](auto name, auto value) { latest[name] = value; });

  std::string out;
  auto change = latest.begin();
  const auto add_change = [&] {
    if (!change->second.empty()) append_entry(out, change->first, change->second);
    ++change;
  };
  for_each_entry(encoded, [&](std::string_view name, std::string_view value) {
    while (change != latest.end() && change->first < name) add_change();
    if (change == latest.end() || change->first != name) append_entry(out, name, value);
  });
  while (change != latest.end()) add_change();
  out.shrink_to_fit();
  return out;
}

}  // namespace waybill::store
