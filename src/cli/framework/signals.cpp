#include "cli/framework/signals.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <thread>

namespace waybill::cli {

std::stop_token stop_on_signals(std::function<void()> on_hangup) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past a limit on file size then fails like any other.
  sigset_t stopping;
  sigemptyset(&stopping);
  sigaddset(&stopping, SIGINT);
  sigaddset(&stopping, SIGTERM);
  sigset_t awaited = stopping;
  if (on_hangup) {
    sigaddset(&awaited, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);

  std::stop_source source;
  std::thread([source, stopping, awaited, on_hangup = std::move(on_hangup)]() mutable {
    constexpr int kKilledBySignal = 128;
    int number = 0;
    while (sigwait(&awaited, &number) == 0 && number == SIGHUP) {
      on_hangup();
    }
    source.request_stop();
    sigwait(&stopping, &number);
    std::_Exit(kKilledBySignal + number);
  }).detach();
  return source.get_token();
}

}  // namespace waybill::cli
