#include "cli/framework/signals.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <thread>

namespace waybill::cli {

std::stop_token stop_on_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t stopping;
  sigemptyset(&stopping);
  sigaddset(&stopping, SIGINT);
  sigaddset(&stopping, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stopping, nullptr);

  std::stop_source source;
  std::thread([source, stopping]() mutable {
    constexpr int killed_by_signal = 128;
    int number = 0;
    sigwait(&stopping, &number);
    source.request_stop();
    sigwait(&stopping, &number);
    std::_Exit(killed_by_signal + number);
  }).detach();
  return source.get_token();
}

}  // namespace waybill::cli
