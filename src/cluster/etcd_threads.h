#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/parsed.h"
#include "cluster/etcd.h"
#include "cluster/timing.h"

namespace waybill::cluster {

/// Talks to etcd for the core thread, which must never wait. The lease has a thread of its own,
/// since renewing it needs no disk and must not queue behind what does.
class EtcdThreads {
 public:
  /// `wake` is called from another thread when an answer has come.
  EtcdThreads(const EtcdSettings& settings, std::function<void()> wake);

  /// Withdraws the presence.
  ~EtcdThreads();

  /// Takes the place of one that has not been started.
  void renew(const Presence& presence, bool announce);

  /// Call it in every turn, after any `renew`. If turns stop, the last presence is renewed for
  /// `kStuckTimeout` more.
  void note_turn(Time now) { turn_at_.store(now, std::memory_order_relaxed); }

  /// Requires that the last one's answer has been taken.
  void ask(std::function<View(Etcd&)> question);
  [[nodiscard]] std::optional<Parsed<View>> take_answer();

 private:
  void keep_lease(const EtcdSettings& settings);
  [[nodiscard]] bool core_is_busy() const;
  void answer_questions(const EtcdSettings& settings);

  std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Time> turn_at_;
  Presence presence_;
  Time requested_at_;
  bool requested_ = false;
  bool announce_ = false;
  std::function<View(Etcd&)> question_;
  std::optional<Parsed<View>> answer_;
  bool stopping_ = false;
  std::jthread lease_thread_;
  std::jthread question_thread_;
};

}  // namespace waybill::cluster
