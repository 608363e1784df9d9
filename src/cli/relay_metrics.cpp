#include "cli/relay_metrics.h"

#include "base/log.h"

namespace waybill::cli {
namespace {

std::string relay_metric(std::string_view name, std::string_view help, auto value) {
  return fmt::format("# HELP waybill_{0} {1}\n# TYPE waybill_{0} {2}\nwaybill_{0} {3}\n", name,
                     help, name.ends_with("_total") ? "counter" : "gauge", value);
}

}  // namespace

std::string status_metrics(const outbox::RelayStatus& status) {
  return relay_metric("relay_healthy", "Whether this relay can work.",
                      int{status.problem.empty()}) +
         relay_metric("relay_active", "Whether this relay is the one that publishes.",
                      int{status.active}) +
         relay_metric("relay_sent_total", "Rows that this relay has sent.", status.rows_sent) +
         relay_metric("relay_failures_total", "Tries of this relay that have failed.",
                      status.tries_failed);
}

std::string backlog_metrics(const outbox::Relay& relay) {
  try {
    const outbox::Backlog backlog = relay.backlog();
    return relay_metric("outbox_backlog", "Pending rows that are due.", backlog.due) +
           relay_metric("outbox_oldest_age_seconds", "How long the oldest of them has been due.",
                        std::chrono::duration<double>(backlog.oldest_age).count()) +
           relay_metric("outbox_scheduled", "Pending rows whose deliver_at has not come.",
                        backlog.scheduled) +
           relay_metric("outbox_failed", "Rows that wait for a person.", backlog.failed) +
           relay_metric("outbox_held", "Due rows that a failed row of their key holds back.",
                        backlog.held);
  } catch (const sql::Error& error) {
    log::warn("cannot measure the backlog: {}", error.what());
    return {};
  }
}

}  // namespace waybill::cli
