#pragma once

#include <string>

#include "waybill/relay.h"

/// A relay's figures in Prometheus's text format.
namespace waybill::cli {

[[nodiscard]] std::string status_metrics(const outbox::RelayStatus& status);

/// Waits for the database. Empty if that is down: a figure that is missing alerts, and a stale one
/// would reassure.
[[nodiscard]] std::string backlog_metrics(const outbox::Relay& relay);

}  // namespace waybill::cli
