#include "cluster/leader.h"

#include <algorithm>

#include "base/log.h"

namespace waybill::cluster {
namespace {

/// Confirms start to wait for a follower once it is this close behind them. Otherwise it might
/// never draw level with a busy leader.
constexpr std::uint64_t kJoiningBytes = 4U << 20U;

constexpr std::size_t kNameBytesMax = 300;

}  // namespace

Leader::Leader(store::Store& store, Member self, std::size_t min_copies, Record record, Time now)
    : store_(store),
      self_(std::move(self)),
      min_copies_(min_copies),
      record_(std::move(record)),
      now_(now),
      inherited_end_(store.end()),
      mirrored_(store.commit_offset()),
      disk_kept_up_at_(now) {
  begin_epoch(store_, record_.epoch);
  for (const Member& member : record_.in_sync) {
    if (member.id != self_.id) mirrors_.emplace(member.id, Mirror{member.name, now, now});
  }
}

void Leader::on_record(Record record) {
  for (const auto& [id, mirror] : mirrors_) {
    if (record.has(id) == record_.has(id)) continue;
    log::info("{} is {} in sync", mirror.name, record.has(id) ? "now" : "no longer");
  }
  record_ = std::move(record);
  proposed_.clear();
  std::erase_if(forgotten_,
                [this](const auto& name) { return std::ranges::count(record_.names, name) == 0; });
}

void Leader::step(Time now) {
  now_ = now;
  greet_callers();
  for (auto& [id, mirror] : mirrors_) {
    if (mirror.shipment) listen_to(mirror);
    mirror.joining = mirror.shipment && mirror.synced != Offset{} && keeps_up(mirror) &&
                     store_.mirror().bytes_after(mirror.synced) <=
                         store_.mirror().bytes_after(mirrored_) + kJoiningBytes;
  }
  std::erase_if(mirrors_, [this](const auto& entry) {
    return !entry.second.shipment && !record_.has(entry.first) && !proposed_.contains(entry.first);
  });
  advance_commit_offset();
  watch_disk();
  store_.mirror().set_lacks_copies(lacks_copies());
}

void Leader::greet_callers() {
  std::erase_if(callers_, [this](const std::shared_ptr<Link>& link) {
    try {
      const auto frame = Frame::take(link->input);
      if (!frame) return link->ended;
      on_hello(*frame, link);
    } catch (const PeerError& error) {
      FrameWriter(link->output, Kind::refusal).rest(error.what());
      complaint_ = fmt::format("refused a follower: {}", error.what());
    }
    return true;
  });
}

void Leader::on_hello(Frame frame, const std::shared_ptr<Link>& link) {
  frame.expect(Kind::hello);
  const auto hello = frame.value<Hello>();
  const auto name = frame.text().substr(0, kNameBytesMax);
  History history(frame.rest().size() / sizeof(EpochStart));
  frame.rest().copy(store::room_of(history).data(), store::room_of(history).size());
  if (hello.cluster_id != record_.cluster_id)
    throw PeerError("the nodes are of different clusters");
  if (hello.epoch != record_.epoch) return;  // One of the two is about to learn of the other's.
  if (hello.log_id != 0 && hello.log_id != store_.mirror().log_id()) {
    throw PeerError(fmt::format("{} holds other data than the cluster's", name));
  }

  const auto agreed = hello.log_id == 0 ? std::nullopt
                                        : agreement(history, hello.end, history_of(store_),
                                                    store_.mirror().sealed());
  if (agreed && *agreed < hello.safe) {
    lacks_confirmed_ = true;
    return;
  }
  if (const auto reason = reason_to_forfeit(hello, name, agreed); !reason.empty()) {
    FrameWriter(link->output, Kind::forfeit).rest(reason);
    return;
  }
  Mirror& mirror = mirrors_[hello.id];
  mirror.name = name;
  mirror.heard_at = now_;
  mirror.synced = {};
  mirror.report.clear();
  mirror.shipment.emplace(store_, link, agreed);
  forgotten_.erase(mirror.name);
  log::info("{} follows{}", name, mirror.shipment->copying() ? ", and starts with a copy" : "");
}

std::string_view Leader::reason_to_forfeit(const Hello& hello, std::string_view name,
                                           std::optional<Offset> agreed) const {
  const auto twin = mirrors_.find(hello.id);
  if (hello.id == self_.id || (twin != mirrors_.end() && twin->second.shipment &&
                               twin->second.name != name && !silent(hello.id))) {
    return "the data directory is a copy of another node's";
  }
  if (record_.has(hello.id) && (!agreed || *agreed < mirrored_)) {
    return "the data directory has lost messages that it had synced";
  }
  return {};
}

void Leader::listen_to(Mirror& mirror) {
  Link& link = mirror.shipment->link();
  try {
    while (auto frame = Frame::take(link.input)) {
      frame->expect(Kind::synced);
      const auto synced = frame->value<Offset>();
      if (synced > store_.mirror().sealed()) throw PeerError("it claims more than it was sent");
      if (synced > mirror.synced || synced == store_.mirror().sealed()) mirror.kept_up_at = now_;
      mirror.synced = std::max(mirror.synced, synced);
      mirror.heard_at = now_;
      if (!frame->rest().empty()) mirror.report = frame->rest();
    }
    if (mirror.shipment->hopeless()) throw PeerError("it is falling ever further behind");
    if (!link.ended && now_ - mirror.heard_at < kFollowerTimeout) return;
  } catch (const PeerError& error) {
    complaint_ = fmt::format("dropped the follower {}: {}", mirror.name, error.what());
  }
  mirror.shipment.reset();
  mirror.kept_up_at = std::min(mirror.kept_up_at, now_ - kProgressTimeout + kRedialTimeout);
}

void Leader::advance_commit_offset() {
  Offset reached = store_.mirror().sealed();
  for (const auto& [id, mirror] : mirrors_) {
    if (record_.has(id) || proposed_.contains(id) || mirror.joining) {
      reached = std::min(reached, mirror.synced);
    }
  }
  if (record_.in_sync.size() >= min_copies_) mirrored_ = std::max(mirrored_, reached);
  store_.mirror().set_mirrored(mirrored_);
}

void Leader::watch_disk() {
  const bool outrun = std::ranges::any_of(mirrors_, [this](const auto& entry) {
    return can_succeed(entry.first) && entry.second.synced > store_.mirror().synced();
  });
  if (std::exchange(own_synced_, store_.mirror().synced()) != store_.mirror().synced() || !outrun) {
    disk_kept_up_at_ = now_;
  }
}

void Leader::ship() {
  for (auto& [id, mirror] : mirrors_) {
    if (mirror.shipment) mirror.shipment->send(now_);
  }
}

bool Leader::can_ship() const {
  return std::ranges::any_of(mirrors_, [](const auto& entry) {
    return entry.second.shipment && entry.second.shipment->can_send();
  });
}

std::vector<Member> Leader::qualified() const {
  std::vector<Member> members{self_};
  for (const auto& [id, mirror] : mirrors_) {
    const bool caught_up = mirror.joining && mirror.synced >= std::max(mirrored_, inherited_end_);
    if (keeps_up(mirror) && (record_.has(id) || caught_up)) members.push_back({id, mirror.name});
  }
  return members;
}

std::optional<Record> Leader::propose() {
  std::vector<Member> members = qualified();
  if (members.size() < min_copies_) {
    for (const Member& member : record_.in_sync) {
      if (std::ranges::count(members, member.id, &Member::id) == 0) members.push_back(member);
    }
  }
  std::ranges::sort(members);

  std::set<std::string> names(record_.names.begin(), record_.names.end());
  for (const std::string& name : forgotten_) names.erase(name);
  names.insert(self_.name);
  for (const auto& [id, mirror] : mirrors_) names.insert(mirror.name);

  // Only a new record puts an end to a proposal whose fate is unknown.
  if (proposed_.empty() && members == record_.in_sync && std::ranges::equal(names, record_.names)) {
    return std::nullopt;
  }
  for (const Member& member : members) proposed_.insert(member.id);
  Record next = record_;
  next.in_sync = std::move(members);
  next.names.assign(names.begin(), names.end());
  return next;
}

bool Leader::silent(std::uint64_t id) const {
  const auto found = mirrors_.find(id);
  return id != self_.id && (found == mirrors_.end() || now_ - found->second.heard_at > kSilence);
}

bool Leader::has_silent_member() const {
  return std::ranges::any_of(record_.in_sync,
                             [this](const Member& member) { return silent(member.id); });
}

bool Leader::can_succeed(std::uint64_t id) const {
  const auto found = mirrors_.find(id);
  return found != mirrors_.end() && record_.has(id) && found->second.joining && !silent(id);
}

std::vector<server::NodeStatus> Leader::status(const std::vector<Presence>& present) const {
  std::map<std::string, server::NodeStatus> nodes;
  for (const std::string& name : record_.names) {
    if (!forgotten_.contains(name)) nodes[name] = {};
  }
  for (const Presence& presence : present) nodes[presence.name].running = true;
  for (const auto& [id, mirror] : mirrors_) {
    if (!mirror.shipment) continue;
    server::NodeStatus& node = nodes[mirror.name];
    node.running |= !silent(id);
    if (node.running) node.report = mirror.report;
    node.in_sync |= record_.has(id) && keeps_up(mirror);
    if (mirror.synced != Offset{}) node.lag_bytes = store_.mirror().bytes_after(mirror.synced);
  }
  nodes[self_.name] = {.running = true, .leader = true, .in_sync = true, .lag_bytes = 0};

  std::vector<server::NodeStatus> listed;
  for (auto& [name, node] : nodes) {
    node.name = name;
    listed.push_back(std::move(node));
  }
  return listed;
}

}  // namespace waybill::cluster
