#include "cluster/etcd_threads.h"

#include <utility>

#include "base/log.h"

namespace waybill::cluster {

EtcdThreads::EtcdThreads(const EtcdSettings& settings, std::function<void()> wake)
    : wake_(std::move(wake)),
      lease_thread_([this, settings] { keep_lease(settings); }),
      question_thread_([this, settings] { answer_questions(settings); }) {}

EtcdThreads::~EtcdThreads() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void EtcdThreads::renew(const Presence& presence, bool announce) {
  const std::lock_guard lock(mutex_);
  presence_ = presence;
  requested_ = true;
  requested_at_ = std::chrono::steady_clock::now();
  announce_ |= announce;
  changed_.notify_all();
}

void EtcdThreads::ask(std::function<View(Etcd&)> question) {
  const std::lock_guard lock(mutex_);
  question_ = std::move(question);
  changed_.notify_all();
}

std::optional<Parsed<View>> EtcdThreads::take_answer() {
  const std::lock_guard lock(mutex_);
  return std::exchange(answer_, std::nullopt);
}

/// A core that has had turns without asking for the lease no longer wants it.
bool EtcdThreads::core_is_busy() const {
  const Time turn_at = turn_at_.load(std::memory_order_relaxed);
  return presence_.run != 0 && turn_at - requested_at_ < 2 * kRenewEvery &&
         std::chrono::steady_clock::now() - turn_at < kStuckTimeout;
}

void EtcdThreads::keep_lease(const EtcdSettings& settings) {
  Etcd etcd(settings);
  bool failing = false;
  for (bool stopping = false; !stopping;) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, kRenewEvery * 3 / 2, [this] { return requested_ || stopping_; }) &&
        !core_is_busy()) {
      continue;
    }
    stopping = stopping_;
    requested_ = false;
    const Presence presence = presence_;
    const bool announce = std::exchange(announce_, false);
    lock.unlock();
    try {
      if (!stopping) etcd.renew(presence, announce);
      if (stopping && !failing) etcd.withdraw();
      failing = false;
    } catch (const EtcdError& error) {
      if (!std::exchange(failing, true)) log::warn("the lease is at risk: {}", error.what());
    }
  }
}

void EtcdThreads::answer_questions(const EtcdSettings& settings) {
  Etcd etcd(settings);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return question_ || stopping_; });
    if (stopping_) return;
    const auto question = std::exchange(question_, nullptr);
    lock.unlock();
    Parsed<View> answer;
    try {
      answer = question(etcd);
    } catch (const EtcdError& error) {
      answer = tl::unexpected<std::string>(error.what());
    }
    lock.lock();
    answer_ = std::move(answer);
    wake_();
  }
}

}  // namespace waybill::cluster
