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
      replicated_(store.commit_offset()),
      mending_(store),
      disk_kept_up_at_(now) {
  begin_epoch(store_, record_.epoch);
  for (const Member& member : record_.in_sync) {
    if (member.id != self_.id) followers_.emplace(member.id, FollowerState{member.name, now, now});
  }
}

void Leader::on_record(Record record) {
  for (const auto& [id, follower] : followers_) {
    if (record.has(id) == record_.has(id)) continue;
    log::info("{} is {} in sync", follower.name, record.has(id) ? "now" : "no longer");
  }
  if (record.format != record_.format) log::info("the cluster now writes format {}", record.format);
  record_ = std::move(record);
  proposed_.clear();
  std::erase_if(forgotten_,
                [this](const auto& name) { return std::ranges::count(record_.names, name) == 0; });
}

void Leader::step(Time now) {
  now_ = now;
  greet_callers();
  for (auto& [id, follower] : followers_) {
    if (follower.stream) listen_to(follower);
    follower.joining = follower.stream && !follower.replica && follower.synced != Offset{} &&
                       keeps_up(follower) &&
                       store_.mirror().bytes_after(follower.synced) <=
                           store_.mirror().bytes_after(replicated_) + kJoiningBytes;
  }
  std::erase_if(followers_, [this](const auto& entry) {
    const auto& [id, follower] = entry;
    // A replica's lag matters most while it is away.
    const bool has_lag = follower.replica && follower.held != Offset{};
    return !follower.stream && !has_lag && !record_.has(id) && !proposed_.contains(id);
  });
  if (mending_.has_work()) mend();
  advance_commit_offset();
  watch_disk();
  store_.mirror().set_lacks_copies(lacks_copies());
}

void Leader::greet_callers() {
  std::erase_if(callers_, [this](const std::shared_ptr<PeerConnection>& connection) {
    try {
      const auto frame = Frame::take(connection->input);
      if (!frame) return connection->ended;
      on_hello(*frame, connection);
    } catch (const PeerError& error) {
      FrameWriter(connection->output, Kind::refusal).rest(error.what());
      complaint_ = fmt::format("refused a follower: {}", error.what());
    }
    return true;
  });
}

void Leader::on_hello(Frame frame, const std::shared_ptr<PeerConnection>& connection) {
  frame.expect(Kind::hello);
  const auto hello = frame.value<Hello>();
  const auto name = frame.text().substr(0, kNameBytesMax);
  History history(frame.rest().size() / sizeof(EpochStart));
  frame.rest().copy(store::room_of(history).data(), store::room_of(history).size());
  if (hello.cluster_id != record_.cluster_id)
    throw PeerError("the nodes are of different clusters");
  if (hello.epoch != record_.epoch) return;  // One of the two has yet to see the newer record.
  if (hello.newest_format < record_.format) {
    throw PeerError(unread_format(name, record_.format, hello.newest_format));
  }
  if (hello.log_id != 0 && hello.log_id != store_.mirror().log_id()) {
    throw PeerError(fmt::format("{} holds other data than the cluster's", name));
  }

  const auto agreed = hello.log_id == 0 ? std::nullopt
                                        : agreement(history, hello.end, history_of(store_),
                                                    store_.mirror().sealed());
  if (agreed && *agreed < hello.committed) {
    lacks_confirmed_ = true;
    return;
  }
  if (const auto reason = reason_to_forfeit(hello, name, agreed); !reason.empty()) {
    FrameWriter(connection->output, Kind::forfeit).rest(reason);
    return;
  }
  forget_lag(name);
  FollowerState& follower = followers_[hello.id];
  follower.name = name;
  follower.replica = hello.replica != 0;
  follower.held = agreed.value_or(Offset{});
  follower.heard_at = now_;
  follower.synced = {};
  follower.report.clear();
  follower.newest_format = static_cast<std::uint16_t>(hello.newest_format);
  follower.stream.emplace(store_, connection, agreed > unreadable_ ? agreed : std::nullopt);
  forgotten_.erase(follower.name);
  log::info("{} follows{}{}", name, follower.replica ? " as a replica" : "",
            follower.stream->copying() ? ", and starts with a copy" : "");
}

void Leader::forget(const std::string& name) {
  forgotten_.insert(name);
  forget_lag(name);
}

/// The name may come back with another data directory.
void Leader::forget_lag(std::string_view name) {
  for (auto& [id, follower] : followers_) {
    if (follower.name != name || !follower.replica) continue;
    follower.held = {};
    follower.stream.reset();
  }
}

std::string_view Leader::reason_to_forfeit(const Hello& hello, std::string_view name,
                                           std::optional<Offset> agreed) const {
  const auto twin = followers_.find(hello.id);
  if (hello.id == self_.id || (twin != followers_.end() && twin->second.stream &&
                               twin->second.name != name && !silent(hello.id))) {
    return "the data directory is a copy of another node's";
  }
  if (record_.has(hello.id) && (!agreed || *agreed < replicated_)) {
    return "the data directory has lost messages that it had synced";
  }
  return {};
}

void Leader::listen_to(FollowerState& follower) {
  const auto& connection = follower.stream->connection();
  follower.stream->begin_turn();
  try {
    while (auto frame = Frame::take(connection->input)) {
      if (mending_.on_frame(*frame, connection)) continue;
      frame->expect(Kind::synced);
      const auto synced = frame->value<Offset>();
      if (synced > store_.mirror().sealed()) throw PeerError("it claims more than it was sent");
      if (synced > follower.synced || synced == store_.mirror().sealed())
        follower.kept_up_at = now_;
      if (follower.synced == Offset{} && synced != Offset{}) store_.mender().retry_all();
      follower.synced = std::max(follower.synced, synced);
      follower.held = std::max(follower.held, synced);
      follower.heard_at = now_;
      follower.damage = frame->value<store::DamageFigures>();
      if (!frame->rest().empty()) follower.report = frame->rest();
    }
    if (follower.newest_format < record_.format) {
      throw PeerError(unread_format(follower.name, record_.format, follower.newest_format));
    }
    if (follower.replica) follower.stream->limit_held_files(now_);
    // A replica keeps its connection until a copy that it was sent is in place.
    if (follower.replica ? !follower.stream->has_log() && follower.synced != Offset{}
                         : follower.stream->hopeless()) {
      throw PeerError("it has fallen so far behind that it needs a new copy");
    }
  } catch (const PeerError& error) {
    return drop(follower, error.what());
  }
  if (connection->ended || now_ - follower.heard_at >= kFollowerTimeout) drop(follower, {});
}

void Leader::drop(FollowerState& follower, std::string_view complaint) {
  if (!complaint.empty()) {
    complaint_ = fmt::format("dropped the follower {}: {}", follower.name, complaint);
    FrameWriter(follower.stream->connection()->output, Kind::refusal).rest(complaint);
  }
  follower.stream.reset();
  // Waiting for it holds up every confirm, which is worth it only for the last other copy.
  const bool has_another = std::ranges::any_of(followers_, [this](const auto& entry) {
    return can_succeed(entry.first) && entry.second.stream;
  });
  const Milliseconds grace = has_another ? Milliseconds{} : kRedialTimeout;
  follower.kept_up_at = std::min(follower.kept_up_at, now_ - kProgressTimeout + grace);
}

/// A member that has only just gone is waited for, as it is just after an election.
void Leader::mend() {
  std::vector<Mending::Source> sources;
  std::vector<Mending::Source> replicas;
  for (const auto& [id, follower] : followers_) {
    if (now_ - follower.heard_at > kLeaderTimeout) continue;
    if (follower.stream && follower.synced != Offset{}) {
      (follower.replica ? replicas : sources).push_back({id, follower.stream->connection()});
    } else if (record_.has(id) && !(follower.stream && follower.stream->copying())) {
      sources.push_back({id});
    }
  }
  // Last, since their links may be slow.
  sources.insert(sources.end(), replicas.begin(), replicas.end());
  mending_.step(sources, now_);
}

void Leader::advance_commit_offset() {
  Offset reached = store_.mirror().sealed();
  for (const auto& [id, follower] : followers_) {
    if (awaits(id, follower)) reached = std::min(reached, follower.synced);
  }
  if (record_.in_sync.size() >= min_copies_) replicated_ = std::max(replicated_, reached);
  store_.mirror().set_mirrored(replicated_);
}

void Leader::watch_disk() {
  const bool outrun = std::ranges::any_of(followers_, [this](const auto& entry) {
    return can_succeed(entry.first) && entry.second.synced > store_.mirror().synced();
  });
  if (std::exchange(own_synced_, store_.mirror().synced()) != store_.mirror().synced() || !outrun) {
    disk_kept_up_at_ = now_;
  }
}

void Leader::ship() {
  for (auto& [id, follower] : followers_) {
    if (!follower.stream) continue;
    try {
      follower.stream->set_in_sync(in_sync(id, follower));
      follower.stream->send(now_, awaits(id, follower));
    } catch (const PeerError& error) {
      unreadable_ = std::max(unreadable_, follower.stream->unreadable());
      drop(follower, error.what());
    }
  }
}

bool Leader::can_ship() const {
  return std::ranges::any_of(followers_, [](const auto& entry) {
    return entry.second.stream && entry.second.stream->can_send();
  });
}

std::vector<Member> Leader::qualified() const {
  std::vector<Member> members{self_};
  for (const auto& [id, follower] : followers_) {
    const bool caught_up =
        follower.joining && follower.synced >= std::max(replicated_, inherited_end_);
    if (!follower.replica && keeps_up(follower) && (record_.has(id) || caught_up))
      members.push_back({id, follower.name});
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
  for (const auto& [id, follower] : followers_) {
    if (follower.stream || !follower.replica) names.insert(follower.name);
  }

  Record next = record_;
  next.in_sync = std::move(members);
  next.names.assign(names.begin(), names.end());
  note_formats(next);
  note_replicas(next);
  // A proposal that timed out may still take effect, until another record replaces the old one.
  if (proposed_.empty() && next == record_) return std::nullopt;
  for (const Member& member : next.in_sync) proposed_.insert(member.id);
  return next;
}

/// A node that is down counts with the format that it last had, so it can always come back.
void Leader::note_formats(Record& next) const {
  auto known = std::exchange(next.newest_formats, {});
  for (const auto& [id, follower] : followers_) {
    if (follower.stream) known[follower.name] = follower.newest_format;
  }
  std::uint16_t common = known[self_.name] = store::newest_format();
  for (const std::string& name : next.names) {
    const std::uint16_t newest = known.try_emplace(name, next.format).first->second;
    next.newest_formats[name] = newest;
    common = std::min(common, newest);
  }
  next.format = std::max(next.format, common);
}

void Leader::note_replicas(Record& next) const {
  for (const auto& [id, follower] : followers_) {
    if (!follower.stream) continue;
    follower.replica ? (void)next.replicas.insert(follower.name)
                     : (void)next.replicas.erase(follower.name);
  }
  std::erase_if(next.replicas, [&](const std::string& name) {
    return name == self_.name || !std::ranges::binary_search(next.names, name);
  });
}

bool Leader::silent(std::uint64_t id) const {
  const auto found = followers_.find(id);
  return id != self_.id && (found == followers_.end() || now_ - found->second.heard_at > kSilence);
}

bool Leader::has_silent_member() const {
  return std::ranges::any_of(record_.in_sync,
                             [this](const Member& member) { return silent(member.id); });
}

bool Leader::can_succeed(std::uint64_t id) const {
  const auto found = followers_.find(id);
  return found != followers_.end() && record_.has(id) && found->second.joining && !silent(id);
}

std::vector<server::NodeStatus> Leader::status(const std::vector<Presence>& present) const {
  std::map<std::string, server::NodeStatus> nodes;
  for (const std::string& name : record_.names) {
    if (!forgotten_.contains(name)) nodes[name].replica = record_.replicas.contains(name);
  }
  for (const Presence& presence : present) {
    nodes[presence.name].running = true;
    nodes[presence.name].replica = presence.replica;
  }
  for (const auto& [id, follower] : followers_) {
    const Offset reached = follower.replica ? follower.held : follower.synced;
    if (reached != Offset{} && (follower.stream || follower.replica)) {
      nodes[follower.name].lag_bytes = store_.mirror().bytes_after(reached);
    }
    if (!follower.stream) continue;
    server::NodeStatus& node = nodes[follower.name];
    node.replica = follower.replica;
    node.running |= !silent(id);
    node.following |= now_ - follower.heard_at < kProgressTimeout;
    if (node.running) node.report = follower.report;
    node.damage = follower.damage;
    node.in_sync |= in_sync(id, follower);
  }
  nodes[self_.name] = {.running = true,
                       .leader = true,
                       .in_sync = true,
                       .lag_bytes = 0,
                       .damage = store_.mender().figures()};

  std::vector<server::NodeStatus> listed;
  for (auto& [name, node] : nodes) {
    node.name = name;
    const auto newest = record_.newest_formats.find(name);
    if (newest != record_.newest_formats.end()) node.newest_format = newest->second;
    listed.push_back(std::move(node));
  }
  return listed;
}

}  // namespace waybill::cluster
