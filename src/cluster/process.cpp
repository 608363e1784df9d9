#include "cluster/process.h"

#include "base/log.h"
#include "base/time_slice.h"

namespace waybill::cluster {
namespace {

NodeSettings settings_of(const Options& options, const HostPort& bound) {
  if (bound.host == "0.0.0.0" || bound.host == "::") {
    throw std::runtime_error("peer must be an address at which the other nodes can reach this one");
  }
  return {options.etcd.cluster, to_string({options.peer.host, bound.port}), to_string(bound),
          options.min_copies, options.replica};
}

}  // namespace

Process::Process(server::Server& server, const Options& options)
    : server_(server),
      security_({options.etcd.cluster, options.secret}, options.peer_tls),
      peers_(server.loop(), options.peer, security_),
      settings_(settings_of(options, peers_.address())),
      tunnels_(server, security_),
      forwarder_(settings_.name, security_),
      etcd_(options.etcd, [&server] { server.loop().wake(); }),
      etcd_monitor_(options.etcd),
      resources_(server.limits()) {}

bool Process::run(LeaderHooks hooks) {
  hooks_ = std::move(hooks);
  disk_ = server_.open_data_directory();
  directory_.emplace(*disk_, server_.workers(), server_.store_options(), new_id);
  node_.emplace(settings_, *directory_, static_cast<Environment&>(*this),
                std::chrono::steady_clock::now());
  server_.membership = &*node_;
  // Every confirm waits for a little work by these two threads of each follower.
  set_time_slice(TimeSlice::brief);
  server_.workers().submit(
      store::JobKind::log, [] { set_time_slice(TimeSlice::brief); },
      [](const std::exception_ptr&) {});
  peers_.listen([this](Kind kind, std::unique_ptr<Wire>& wire) { on_call(kind, wire); });
  server_.listen([this](net::Stream client, net::Peer peer) {
    tunnels_.admit(std::move(client), std::move(peer));
  });
  try {
    for (std::chrono::nanoseconds timeout{}; !node_->stopped();) timeout = turn(timeout);
  } catch (const store::Damage& damage) {
    tear_down();
    if (directory_->foreign()) throw;
    directory_->forfeit(damage.what());
    return false;
  } catch (...) {
    tear_down();
    throw;
  }
  tear_down();
  log::info("stopped");
  return true;
}

std::chrono::nanoseconds Process::turn(std::chrono::nanoseconds timeout) {
  net::EventLoop::hand_out(server_.wait(timeout));
  const Time now = std::chrono::steady_clock::now();
  peers_.tend(now);
  if (auto answer = etcd_.take_answer()) node_->on_answer(std::move(*answer), now);
  if (auto error = etcd_monitor_.take_result()) node_->on_write_check(std::move(*error));
  // Acks that were sent before the signal still count, so the broker has one more turn.
  const bool stopping = server_.stopping();
  const WallTime wall_time = server::wall_clock();
  const WallTime next = std::max(node_->step(now, wall_time), wall_time);
  etcd_.note_turn(now);
  peers_.tend(now);  // Connections that the node has let go of are closed at once.

  const auto leader = node_->leader_address();
  forwarder_.set_leader(leader, site_);
  forwarder_.set_in_sync_until(node_->in_sync() ? now + kProgressTimeout : Time{});
  tunnels_.tend(leader, node_->serving(), now);
  server_.owners_descriptors = peers_.size() + 2 * tunnels_.size();
  if (!site_ && now >= report_at_) refresh_report(now);

  const auto ship = [this] {
    node_->ship();
    peers_.flush();
  };
  timeout = std::min<Duration>(kStepEvery, next - wall_time);
  if (node_->serving()) timeout = std::min(timeout, server_.serve({}, node_->alarm(), ship));
  ship();
  if (stopping) node_->stop();
  return node_->can_ship() ? std::chrono::nanoseconds{} : timeout;
}

void Process::on_call(Kind kind, std::unique_ptr<Wire>& wire) {
  if (kind == Kind::hello) return node_->accept(wire->connection());
  if (!node_->serving()) return;
  try {
    if (kind == Kind::client) tunnels_.adopt(wire);
    if (kind == Kind::request) forwarder_.serve(std::move(wire));
  } catch (const PeerError& error) {
    log::warn("refused a forwarded client: {}", error.what());
  }
}

/// On a worker, since it asks the file system and counts every open file.
void Process::refresh_report(Time now) {
  report_at_ = Time::max();
  const auto report = std::make_shared<std::string>();
  server_.workers().submit(
      store::JobKind::read,
      [this, report, sockets = server_.owners_descriptors] {
        *report = hooks_.report(resources_.sample(*disk_), sockets);
      },
      [this, report, now](const std::exception_ptr& error) {
        if (!error) node_->set_report(std::move(*report));
        report_at_ = now + kReportEvery;
      });
}

void Process::read() {
  etcd_.ask([](Etcd& etcd) { return etcd.read(); });
}

void Process::replace(std::int64_t revision, const Record& record) {
  etcd_.ask([revision, record](Etcd& etcd) { return etcd.replace(revision, record); });
}

void Process::start_serving(store::Store& store) {
  set_time_slice(TimeSlice::usual);
  server_.loop().reopen();
  server_.start_broker(store);
  site_ = hooks_.open();
  etcd_monitor_.set_active(true);
}

void Process::stop_serving() {
  etcd_monitor_.set_active(false);
  forwarder_.set_leader(std::nullopt, nullptr);
  hooks_.close();
  site_ = nullptr;
  server_.close_clients(server_.stopping() ? "shutdown" : "the leader changes");
  server_.end_broker();
  set_time_slice(TimeSlice::brief);
}

/// In the order in which they depend on each other, and with no job running.
void Process::tear_down() {
  set_time_slice(TimeSlice::usual);  // Or the next server's threads would inherit it.
  if (site_) hooks_.close();
  forwarder_.stop();
  if (directory_->store() != nullptr) directory_->store()->cancel_long_jobs();
  server_.workers().stop();
  server_.end_broker();
  server_.membership = nullptr;
  node_.reset();
}

}  // namespace waybill::cluster
