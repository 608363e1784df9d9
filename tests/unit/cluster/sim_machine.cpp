#include <gtest/gtest.h>

#include "cluster/sim_cluster.h"
#include "store/reserve.h"

namespace waybill::cluster {
namespace {

constexpr store::ListId kSimList{1};
constexpr int kTurnsAtOnceMax = 8;

std::string body_of(std::uint64_t message) {
  return std::string(store::bytes_of(message)) + std::string(message * 37 % 300, 'x');
}

}  // namespace

Machine::Machine(SimCluster& cluster, std::string own_name)
    : name(std::move(own_name)),
      disk(std::make_unique<sim::SimDisk>(cluster.random.next())),
      cluster_(cluster),
      workers_(cluster.random.next()) {}

void Machine::start() {
  if (running()) return;
  store::Options options = cluster_.store_options;
  options.log_id = random();
  if (options.disk_free_bytes_min > 0) {
    reserved_disk_ = store::with_reserve({std::shared_ptr<void>(), disk.get()});
  }
  directory.emplace(reserved_disk_ ? *reserved_disk_ : *disk, workers_, options,
                    [this] { return random(); });
  node.emplace(NodeSettings{"sim", name, name, cluster_.min_copies, replica}, *directory, *this,
               cluster_.now);
}

void Machine::kill() {
  workers_.stop();
  service.reset();
  node.reset();
  directory.reset();
  reserved_disk_.reset();
  disk->revive();
  answer_.reset();
  unconfirmed_.clear();
  paused = false;
  ++life_;
}

void Machine::cut_power() {
  kill();
  disk->power_on();
}

void Machine::replace_disk(const sim::SimDisk::Contents& contents) {
  kill();
  disk = std::make_unique<sim::SimDisk>(random(), contents);
}

void Machine::turn() {
  if (!running() || paused) return;
  between_turns([this] {
    for (int left = kTurnsAtOnceMax; left > 0 && take_turn();) --left;
  });
  if (running() && node->stopped()) {
    std::erase_if(cluster_.etcd.present, [this](const auto& other) { return other.name == name; });
    kill();
  }
}

void Machine::between_turns(const std::function<void()>& action) {
  try {
    action();
  } catch (const sim::PowerCut&) {
    cut_power();
  }
}

bool Machine::take_turn() {
  const WallTime wall_time = cluster_.wall_time();
  workers_.hold(store::JobKind::log, disk_hangs);
  for (auto jobs = cluster_.random.below(16); jobs > 0 && workers_.step();) --jobs;
  if (answer_) node->on_answer(*std::exchange(answer_, std::nullopt), cluster_.now);
  node->step(cluster_.now, wall_time);
  bool again = false;
  if (serving() && service) {
    again = service->turn(wall_time, cluster_.now, node->alarm(), [this] { node->ship(); });
  } else if (serving()) {
    send_confirms();
    (void)store()->end_turn(wall_time);
  }
  node->ship();
  return again;
}

std::uint64_t Machine::publish() {
  const std::uint64_t message = ++cluster_.last_message_;
  const std::string body = body_of(message);
  const store::Copy copy{&store()->list(kSimList)};
  (void)store()->add({&copy, 1}, true, 0, {static_cast<std::uint32_t>(body.size()), body});
  unconfirmed_.emplace_back(store()->request_sync(), message);
  return message;
}

bool Machine::consume(bool ack) {
  store::List& list = store()->list(kSimList);
  const store::Row* front = list.front();
  if (front == nullptr || !store()->deliverable(*front)) return false;
  const store::Row row = *front;
  const auto message =
      store::load<std::uint64_t>(store()->contents().read(row, store::IfCold::wait).body.data());
  cluster_.note_kept(message, epoch_);
  list.take();
  if (ack) {
    store()->remove(list, row, store::Standing::taken);
    cluster_.acked_.insert(message);
    cluster_.must_keep_.erase(message);
  }
  return true;
}

void Machine::send_confirms() {
  for (; !unconfirmed_.empty() && unconfirmed_.front().first <= store()->commit_offset();
       unconfirmed_.pop_front()) {
    const auto [offset, message] = unconfirmed_.front();
    cluster_.confirmed.insert(message);
    cluster_.confirmed_at_[message] = offset;
    cluster_.confirmed_end_ = std::max(cluster_.confirmed_end_, offset);
    cluster_.note_kept(message, epoch_);
  }
}

std::set<std::uint64_t> Machine::messages() const {
  std::set<std::uint64_t> found;
  const store::List* list = store()->find_list(kSimList);
  for (store::Page page; list != nullptr && !page.at_end;) {
    page = list->browse(page.reached, 1000, store::IfCold::wait);
    for (const store::Row& row : page.rows) {
      const auto body = store()->contents().read(row, store::IfCold::wait).body;
      const auto message = store::load<std::uint64_t>(body.data());
      EXPECT_EQ(body, body_of(message));
      EXPECT_TRUE(found.insert(message).second) << message << " is stored twice";
    }
  }
  return found;
}

void Machine::start_serving(store::Store& store) {
  epoch_ = node->status().epoch;
  ++cluster_.elections;
  EXPECT_FALSE(replica && directory->identity().promoted == 0) << name << " leads";
  if (cluster_.make_service) service = cluster_.make_service(store, workers_);
  if (service || epoch_ < cluster_.newest_epoch_) return;
  cluster_.inherited_ = messages();
  cluster_.newest_epoch_ = epoch_;
  if (!cluster_.checks_members) return;
  EXPECT_TRUE(std::ranges::includes(cluster_.inherited_, cluster_.must_keep_))
      << name << " leads in epoch " << epoch_ << " without a confirmed message";
}

void Machine::stop_serving() {
  if (service) service->stop();
  service.reset();
  send_confirms();
  unconfirmed_.clear();
}

void Machine::renew(const Presence& presence, bool announce) {
  if (!reaches_etcd || cluster_.etcd_down || cluster_.random.percent(cluster_.timeout_percent))
    return;
  auto& present = cluster_.etcd.present;
  const auto found = std::ranges::find(present, name, &Presence::name);
  if (found == present.end()) {
    present.push_back(presence);
  } else if (announce) {
    *found = presence;
  }
  // etcd looks for lapsed leases only twice a second.
  cluster_.leases_[name] = cluster_.now + kLease + Milliseconds(cluster_.random.below(500));
}

void Machine::read() { ask(nullptr); }

void Machine::replace(std::int64_t revision, const Record& record) {
  ask([&etcd = cluster_.etcd, revision, record] {
    if (etcd.revision != revision) return;
    etcd.record = record;
    ++etcd.revision;
  });
}

void Machine::ask(const std::function<void()>& change) {
  sim::Random& chance = cluster_.random;
  const auto answer = [this, life = life_](std::uint64_t delay, const Parsed<View>& view) {
    cluster_.after(delay, [this, life, view] {
      if (life == life_) answer_ = view;
    });
  };
  const bool held = change && cluster_.holds_writes;
  if (held || !reaches_etcd || cluster_.etcd_down || chance.percent(cluster_.timeout_percent)) {
    if (held) {
      cluster_.held_writes_.push_back(change);
    } else if (change && reaches_etcd && chance.percent(70)) {
      cluster_.after(chance.below(6000), change);
    }
    return answer(1000, tl::unexpected<std::string>("etcd has timed out"));
  }
  cluster_.after(0, [this, change, answer] {
    if (change) change();
    answer(cluster_.random.percent(cluster_.timeout_percent) ? 900 : 0, cluster_.etcd);
  });
}

std::shared_ptr<PeerConnection> Machine::dial(const std::string& address) {
  Machine& callee = *std::ranges::find(cluster_.machines, address, &Machine::name);
  return cluster_.pipes_.emplace_back(SimCluster::Pipe{{this, &callee}, {life_, callee.life_}})
      .connections[0];
}

std::uint64_t Machine::random() { return cluster_.random.next() | 1U; }

}  // namespace waybill::cluster
