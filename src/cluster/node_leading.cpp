// A node that leads: when it gives way, and how it hands over.

#include <algorithm>

#include "base/log.h"
#include "cluster/node.h"

namespace waybill::cluster {

void Node::lead(const Record& record) {
  if (record.epoch != leader_->record().epoch) {
    return step_down(fmt::format("{} has taken over", record.leader_name));
  }
  if (record.version != leader_->record().version) {
    replica_.take_part(record);
    leader_->on_record(record);
  }
  leader_->step(now_);
  if (const std::string text = leader_->take_complaint(); !text.empty()) complain(text);
  if (leader_->lacks_confirmed()) {
    step_down("its log is not whole");
    return replica_.forfeit("a follower holds confirmed messages that this node lacks");
  }
  if (const auto reason = reason_to_give_way(); !reason.empty()) return step_down(reason);

  if (!handover_ && (stopping_ || asked_successor_)) {
    const Presence* any = etcd_error().empty() ? find_successor({}) : nullptr;
    if (!asked_successor_ && any != nullptr) asked_successor_ = *any;
    handover_ = {std::exchange(asked_successor_, std::nullopt), now_};
    replica_.store()->mirror().record_stop();
  }
  if (handover_) return continue_handover();
  if (asking_ || !answered_) return;
  if (auto next = leader_->propose()) propose(std::move(*next));
}

/// Losing etcd alone is no reason: nobody else can be elected without it, or confirm without this
/// node's followers.
std::string_view Node::reason_to_give_way() {
  if (leader_->disk_hangs()) return "its disk does not keep up";
  const Record& record = leader_->record();
  const auto silent = [this](const auto& node) { return leader_->silent(node.id); };
  if (!etcd_reachable()) {
    unrivalled_at_ = now_;
    return leader_->has_silent_member() ? "it reaches neither etcd nor a follower" : "";
  }
  const auto rivals = static_cast<std::size_t>(std::ranges::count_if(view_->present, silent));
  const bool electable = std::ranges::any_of(
      view_->present, [&](const Presence& node) { return silent(node) && record.has(node.id); });
  if (rivals < settings_.min_copies || !electable) unrivalled_at_ = now_;
  const bool cut_off = now_ - unrivalled_at_ > kRivalTimeout && leader_->lacks_copies();
  return cut_off ? "the other nodes reach etcd but not this one" : "";
}

void Node::continue_handover() {
  const store::Store& store = *replica_.store();
  const auto taken = now_ - handover_->began_at;
  const bool drained =
      store.commit_offset() == store.end() || (store.stalled() && store.mirror().idle());
  if (!drained && taken < kDrainTimeout) return;
  if (!handover_->successor) return step_down("it is stopping");
  if (taken > kHandoverTimeout || !leader_->record().has(handover_->successor->id)) {
    return step_down("the handover did not finish");
  }
  if (!asking_ && answered_) propose(succession(*handover_->successor));
}

void Node::step_down(std::string_view reason) {
  log::info("this node no longer leads: {}", reason);
  environment_.stop_serving();
  leader_.reset();
  handover_.reset();
  asked_successor_.reset();
  write_error_.clear();
  spent_ = true;
  // The record names the old run, so as soon as this one is announced there is no leader.
  for (Presence& node : view_->present) {
    if (node.run == run_) node.run = ~run_;
  }
  run_ = environment_.random();
  campaign_at_ = now_ + kRest;
}

void Node::stop() {
  stopping_ = true;
  follower_.reset();
}

std::string_view Node::alarm() const {
  if (!leader_) return "";
  if (leader_->lacks_copies()) return "too few nodes are in sync";
  const bool stuck = !write_error_.empty() && leader_->has_silent_member();
  return stuck ? "etcd cannot record that a node is gone" : "";
}

void Node::on_write_check(std::string error) {
  if (!leader_) return;
  if (!error.empty()) {
    complain("etcd takes no changes, so losing any node would stop the cluster: " + error);
  } else if (!write_error_.empty()) {
    log::info("etcd takes changes again");
  }
  write_error_ = std::move(error);
}

std::string Node::etcd_error() const {
  return write_error_.empty() && !etcd_reachable() ? "the leader cannot reach etcd" : write_error_;
}

const Presence* Node::find_successor(std::string_view name) const {
  const auto found = std::ranges::find_if(view_->present, [&](const Presence& node) {
    return (name.empty() || node.name == name) && leader_->can_succeed(node.id);
  });
  return found == view_->present.end() ? nullptr : &*found;
}

server::ClusterStatus Node::status() const {
  return {leader_->record().epoch, settings_.min_copies, etcd_error(),
          leader_->status(view_->present)};
}

Parsed<std::string> Node::hand_over(std::string_view name) {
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

Parsed<void> Node::remove(std::string_view name) {
  const auto nodes = leader_->status(view_->present);
  const auto node = std::ranges::find(nodes, name, &server::NodeStatus::name);
  if (node == nodes.end()) return tl::unexpected(fmt::format("no node is named '{}'", name));
  if (node->running) return tl::unexpected(fmt::format("{} is running; stop it first", name));
  if (std::ranges::count(leader_->record().in_sync, name, &Member::name) != 0) {
    return tl::unexpected(
        fmt::format("{} still counts as one of the {} copies; add another node first", name,
                    settings_.min_copies));
  }
  if (auto error = etcd_error(); !error.empty()) return tl::unexpected(std::move(error));
  leader_->forget(std::string(name));
  return {};
}

}  // namespace waybill::cluster
