#include "sim/sim_disk.h"

#include <algorithm>
#include <array>
#include <list>
#include <set>
#include <utility>

namespace waybill::sim {
namespace {

void overwrite(std::string& file, std::uint64_t position, std::string_view bytes) {
  if (file.size() < position + bytes.size()) file.resize(position + bytes.size());
  file.replace(position, bytes.size(), bytes);
}

template <typename Refusal = store::DiskRefusal>
[[noreturn]] void refuse(std::string_view action, std::string_view name, std::string_view cause) {
  throw Refusal(
      std::string("cannot ").append(action).append(" ").append(name).append(": ").append(cause));
}

[[noreturn]] void refuse_as_full(std::string_view action, std::string_view name) {
  refuse<store::DiskFull>(action, name, "No space left on device");
}

}  // namespace

class SimDisk::OpenFile final : public store::File {
 public:
  OpenFile(SimDisk& disk, std::string name, std::shared_ptr<Inode> inode)
      : disk_(disk), name_(std::move(name)), inode_(std::move(inode)) {}

  void resize(std::uint64_t bytes) override {
    disk_.step();
    if (bytes > size() + disk_.free_bytes()) refuse_as_full("resize", name_);
    inode_->cached.resize(bytes);
    inode_->synced.resize(std::min<std::uint64_t>(inode_->synced.size(), bytes));
  }

  std::size_t read(std::uint64_t position, std::span<char> out) override {
    fetched_.insert(position);
    return copy(position, out);
  }

  std::size_t read_cached(std::uint64_t position, std::span<char> out) override {
    if (fetched_.erase(position) == 0 && disk_.random_.percent(disk_.faults.cold_percent)) {
      out = out.first(disk_.random_.percent(50) ? 0 : disk_.random_.below(out.size() + 1));
    }
    return copy(position, out);
  }

  void write(std::uint64_t position, std::span<const std::string_view> parts) override {
    disk_.require_power();
    std::string bytes;
    for (const auto part : parts) bytes += part;
    const auto asked = bytes.size();
    const auto size = inode_->cached.size();
    if (position + asked > size) {
      const auto end = size + disk_.free_bytes();
      bytes.resize(std::min<std::uint64_t>(asked, end - std::min(end, position)));
    }
    const bool broken = disk_.random_.percent(disk_.faults.refusal_percent);
    if (broken) bytes.resize(disk_.random_.below(bytes.size() + 1));
    const bool whole = bytes.size() == asked;
    if (!bytes.empty()) {
      overwrite(inode_->cached, position, bytes);
      inode_->unsynced.push_back({position, std::move(bytes)});
    }
    disk_.step();
    if (broken) refuse("write", name_, "Input/output error");
    if (!whole) refuse_as_full("write", name_);
  }

  void sync() override {
    disk_.step();
    const auto writes = std::exchange(inode_->unsynced, {});
    if (disk_.steps_ > disk_.faults.sync_fails_from) {
      disk_.faults.sync_fails_from = kNoStep;
      throw store::StoreError("cannot sync " + name_ + ": Input/output error");
    }
    for (const Write& write : writes) overwrite(inode_->synced, write.position, write.bytes);
  }

  std::uint64_t size() override { return inode_->cached.size(); }

  std::string_view map(std::uint64_t position, std::size_t bytes) override {
    const auto lead = position % alignof(std::max_align_t);
    auto& mapping = mappings_.emplace_back(lead + bytes);
    (void)copy(position, std::span(mapping).subspan(lead));
    return {mapping.data() + lead, bytes};
  }

 private:
  [[nodiscard]] std::size_t copy(std::uint64_t position, std::span<char> out) const {
    disk_.require_power();
    const std::string& bytes = inode_->cached;
    return position >= bytes.size() || out.empty() ? 0
                                                   : bytes.copy(out.data(), out.size(), position);
  }

  SimDisk& disk_;
  std::string name_;
  std::shared_ptr<Inode> inode_;
  std::set<std::uint64_t> fetched_;
  std::list<std::vector<char>> mappings_;
};

SimDisk::SimDisk(std::uint64_t seed, const Contents& contents) : random_(seed) {
  for (const auto& [name, bytes] : contents) {
    names_[name] = std::make_shared<Inode>(Inode{bytes, bytes});
  }
  synced_names_ = names_;
}

void SimDisk::require_power() const {
  if (steps_ > faults.power_fails_at) throw PowerCut();
}

void SimDisk::step() {
  require_power();
  ++steps_;
  require_power();
}

void SimDisk::refuse_sometimes(std::string_view action, std::string_view name) {
  if (random_.percent(faults.refusal_percent)) refuse(action, name, "Input/output error");
}

void SimDisk::NameChange::apply(Names& names) const {
  const auto found = names.find(from);
  if (found != names.end() && found->second == inode) names.erase(found);
  if (to.empty()) return;
  // An inode has one name: a kept rename stands for the lost ones before it.
  std::erase_if(names, [this](const auto& entry) { return entry.second == inode; });
  names[to] = inode;
}

void SimDisk::change(NameChange change) {
  change.apply(names_);
  unsynced_changes_.push_back(std::move(change));
}

void SimDisk::settle(Inode& inode) {
  static constexpr std::array<std::uint64_t, 5> kKeptPercents = {0, 30, 70, 95, 100};
  const auto kept = random_.pick(kKeptPercents);
  for (const Write& write : std::exchange(inode.unsynced, {})) {
    std::string_view rest = write.bytes;
    for (auto position = write.position; !rest.empty();) {
      const auto sector = rest.substr(0, faults.sector_bytes - position % faults.sector_bytes);
      if (random_.percent(kept)) overwrite(inode.synced, position, sector);
      position += sector.size();
      rest.remove_prefix(sector.size());
    }
  }
  if (random_.percent(30)) inode.synced.resize(std::max(inode.synced.size(), inode.cached.size()));
  inode.cached = inode.synced;
}

void SimDisk::power_on() {
  const auto kept = random_.below(3) * 50;
  for (const NameChange& change : std::exchange(unsynced_changes_, {})) {
    if (random_.percent(kept)) change.apply(synced_names_);
  }
  names_ = synced_names_;
  for (const auto& [name, inode] : names_) settle(*inode);
  revive();
}

SimDisk::Contents SimDisk::contents() const {
  Contents all;
  for (const auto& [name, inode] : names_) all[name] = inode->cached;
  return all;
}

std::uint64_t SimDisk::used_bytes() const {
  std::uint64_t used = 0;
  for (const auto& [name, inode] : names_) used += inode->cached.size();
  for (const auto& orphan : orphans_) {
    if (const auto file = orphan.lock()) used += file->size();
  }
  return used;
}

void SimDisk::flip_bit(const std::string& name, std::uint64_t bit) {
  Inode& inode = *names_.at(name);
  for (std::string* bytes : {&inode.cached, &inode.synced}) {
    if (bit / 8 < bytes->size()) (*bytes)[bit / 8] ^= static_cast<char>(1U << (bit % 8));
  }
}

std::vector<std::string> SimDisk::list() {
  require_power();
  std::vector<std::string> names;
  for (const auto& [name, inode] : names_) names.push_back(name);
  for (auto left = names.size(); left > 1; --left) {
    std::swap(names[left - 1], names[random_.below(left)]);
  }
  return names;
}

std::shared_ptr<store::File> SimDisk::open(const std::string& name) {
  require_power();
  if (!names_.contains(name)) refuse("open", name, "No such file or directory");
  const auto& inode = names_.at(name);
  auto file = std::make_shared<OpenFile>(*this, name, inode);
  if (faults.counts_orphans) inode->opened.push_back(file);
  return file;
}

std::shared_ptr<store::File> SimDisk::create(const std::string& name) {
  remove(name);
  change({"", name, std::make_shared<Inode>()});
  return open(name);
}

void SimDisk::rename(const std::string& from, const std::string& to) {
  step();
  refuse_sometimes("rename", from);
  if (!names_.contains(from)) refuse("rename", from, "No such file or directory");
  change({from, to, names_.at(from)});
}

void SimDisk::remove(const std::string& name) {
  step();
  refuse_sometimes("remove", name);
  if (!names_.contains(name)) return;
  std::erase_if(orphans_, [](const auto& orphan) { return orphan.expired(); });
  std::ranges::copy(names_.at(name)->opened, std::back_inserter(orphans_));
  change({name, "", names_.at(name)});
}

void SimDisk::sync() {
  step();
  synced_names_ = names_;
  unsynced_changes_.clear();
}

std::uint64_t SimDisk::free_bytes() {
  return faults.capacity_bytes - std::min(faults.capacity_bytes, used_bytes());
}

}  // namespace waybill::sim
