#include "cluster/term.h"

#include <algorithm>

#include "base/log.h"

namespace waybill::cluster {

Term::Term(const NodeSettings& settings, DataDirectory& directory, EtcdSession& etcd,
           Complaints& complaints, const Time& now)
    : settings_(settings),
      directory_(directory),
      etcd_(etcd),
      complaints_(complaints),
      now_(now),
      leader_(*directory.store(), {directory.identity().id, settings.name}, settings.min_copies,
              *etcd.view()->record, now),
      in_touch_at_(now) {
  leader_.step(now);
}

std::optional<Term::End> Term::step(bool stopping) {
  const Record& record = *etcd_.view()->record;
  if (record.epoch != leader_.record().epoch) {
    return End{fmt::format("{} has taken over", record.leader_name)};
  }
  const bool remembered = directory_.remember(record);
  if (remembered && record.version != leader_.record().version) leader_.on_record(record);
  leader_.step(now_);
  if (const std::string text = leader_.take_complaint(); !text.empty()) complaints_.add(text, now_);
  if (leader_.lacks_confirmed()) {
    return End{"its log is not whole", "a follower holds confirmed messages that this node lacks"};
  }
  const std::string& damage = directory_.store()->mender().beyond_repair();
  if (!damage.empty() && etcd_error().empty() && find_successor({}) != nullptr) {
    return End{"it needs a new copy", damage};
  }
  if (const auto reason = reason_to_give_way(); !reason.empty()) return End{std::string(reason)};

  if (!handover_ && (stopping || asked_successor_)) {
    const Presence* any = etcd_error().empty() ? find_successor({}) : nullptr;
    if (!asked_successor_ && any != nullptr) asked_successor_ = *any;
    handover_ = {std::exchange(asked_successor_, std::nullopt), now_};
    directory_.store()->mirror().record_stop();
  }
  if (handover_) return continue_handover();
  if (!remembered || !etcd_.can_propose()) return std::nullopt;
  if (auto next = leader_.propose()) etcd_.propose(std::move(*next));
  return std::nullopt;
}

/// Losing etcd alone is no reason: nobody else can be elected without it, or confirm without this
/// node's followers.
std::string_view Term::reason_to_give_way() {
  if (leader_.disk_hangs()) return "its disk does not keep up";
  if (!etcd_.reachable()) {
    in_touch_at_ = now_;
    return leader_.has_silent_member() ? "it reaches neither etcd nor a follower" : "";
  }
  const auto& present = etcd_.view()->present;
  const auto silent = [this](const auto& node) { return !node.replica && leader_.silent(node.id); };
  const auto rivals = static_cast<std::size_t>(std::ranges::count_if(present, silent));
  const bool electable = std::ranges::any_of(
      present, [&](const Presence& node) { return silent(node) && leader_.record().has(node.id); });
  if (rivals < settings_.min_copies || !electable) in_touch_at_ = now_;
  const bool cut_off = now_ - in_touch_at_ > kRivalTimeout && leader_.lacks_copies();
  return cut_off ? "the other nodes reach etcd but not this one" : "";
}

std::optional<Term::End> Term::continue_handover() {
  const store::Store& store = *directory_.store();
  const auto taken = now_ - handover_->began_at;
  const bool drained =
      store.commit_offset() == store.end() || (store.stalled() && store.mirror().idle());
  if (!drained && taken < kDrainTimeout) return std::nullopt;
  if (!handover_->successor) return End{"it is stopping"};
  if (taken > kHandoverTimeout || !etcd_.view()->record->has(handover_->successor->id)) {
    return End{"the handover did not finish"};
  }
  if (etcd_.can_propose()) etcd_.propose(etcd_.succession(*handover_->successor));
  return std::nullopt;
}

std::string_view Term::alarm() const {
  if (leader_.lacks_copies()) return "too few nodes are in sync";
  const bool stuck = !write_error_.empty() && leader_.has_silent_member();
  return stuck ? "etcd cannot record that a node is gone" : "";
}

void Term::on_write_check(std::string error) {
  if (!error.empty()) {
    complaints_.add("etcd takes no changes, so losing any node would stop the cluster: " + error,
                    now_);
  } else if (!write_error_.empty()) {
    log::info("etcd takes changes again");
  }
  write_error_ = std::move(error);
}

std::string Term::etcd_error() const {
  return write_error_.empty() && !etcd_.reachable() ? "the leader cannot reach etcd" : write_error_;
}

const Presence* Term::find_successor(std::string_view name) const {
  const auto& present = etcd_.view()->present;
  const auto found = std::ranges::find_if(present, [&](const Presence& node) {
    return (name.empty() || node.name == name) && leader_.can_succeed(node.id);
  });
  return found == present.end() ? nullptr : &*found;
}

server::ClusterStatus Term::status() const {
  return {leader_.record().epoch, settings_.min_copies, etcd_error(),
          leader_.status(etcd_.view()->present), leader_.record().format};
}

Parsed<std::string> Term::hand_over(std::string_view name) {
  if (name == settings_.name) return settings_.name;
  if (auto error = etcd_error(); !error.empty()) return tl::unexpected(std::move(error));
  const Presence* successor = find_successor(name);
  if (successor == nullptr) {
    return tl::unexpected(name.empty() ? "no other node is in sync"
                                       : fmt::format("no node named '{}' is in sync", name));
  }
  asked_successor_ = *successor;
  return successor->name;
}

Parsed<void> Term::remove(std::string_view name) {
  const auto nodes = leader_.status(etcd_.view()->present);
  const auto node = std::ranges::find(nodes, name, &server::NodeStatus::name);
  if (node == nodes.end()) return tl::unexpected(fmt::format("no node is named '{}'", name));
  if (node->running) return tl::unexpected(fmt::format("{} is running; stop it first", name));
  if (std::ranges::count(leader_.record().in_sync, name, &Member::name) != 0) {
    return tl::unexpected(
        fmt::format("{} still counts as one of the {} copies; add another node first", name,
                    settings_.min_copies));
  }
  if (auto error = etcd_error(); !error.empty()) return tl::unexpected(std::move(error));
  leader_.forget(std::string(name));
  return {};
}

}  // namespace waybill::cluster
