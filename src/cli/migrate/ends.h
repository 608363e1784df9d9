#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cli/migrate/plan.h"
#include "cli/migrate/progress.h"
#include "library/client/publish_channel.h"
#include "library/client/retrier.h"
#include "library/client/session.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::cli {

/// A connection to the source and one to the target, for one thread of a migration.
class Ends {
 public:
  Ends(const MigrationPlan& plan, MigrationProgress& progress);
  Ends(const Ends&) = delete;
  Ends& operator=(const Ends&) = delete;
  ~Ends();

  [[nodiscard]] const MigrationPlan& plan() const { return plan_; }
  [[nodiscard]] MigrationProgress& progress() const { return progress_; }
  [[nodiscard]] client::Session& source() { return source_; }
  [[nodiscard]] client::Session& target() { return target_; }

  /// How many are ready now; empty if there is no such queue. Asking counts as a use of the queue.
  [[nodiscard]] std::optional<std::uint32_t> ready_in_source(const std::string& queue);
  [[nodiscard]] std::optional<std::uint32_t> ready_in_target(const std::string& queue);
  [[nodiscard]] bool target_has(const Holding& holding);

  /// Whether a broker is the source, by a queue that is there for the length of the call.
  [[nodiscard]] bool is_source(const std::function<bool(const std::string&)>& has_queue);

  /// `on_outcome` runs on another thread, before `flush` returns.
  void publish(const client::Draft& draft, OnOutcome on_outcome);
  /// Publishes a delivery to the target's queue of that name, with `properties` and `headers`.
  void forward(const std::string& queue, const client::Envelope& envelope,
               amqp::Properties properties, amqp::TableBuilder& headers, OnOutcome on_outcome);
  void add_publish_id(amqp::TableBuilder& headers) { publisher_->add_publish_id(headers); }
  /// For an outcome that is no confirm. A refusal ends the run, and so does an outage unless the
  /// run follows.
  void give_up(const Outcome& outcome);
  /// Whether to publish no more until the next `flush`.
  [[nodiscard]] bool halted() const { return halted_ || progress_.ended(); }
  /// Waits for every outcome. False if one was given up.
  bool flush();

 private:
  [[nodiscard]] const std::string& exchange_for(const std::string& queue);

  const MigrationPlan& plan_;
  MigrationProgress& progress_;
  std::atomic<bool> halted_ = false;
  client::Session source_;
  client::Session target_;
  const std::string target_user_;
  const std::shared_ptr<client::PublishChannel> publisher_;
  std::map<std::string, std::string> exchanges_;  ///< By queue.
};

}  // namespace waybill::cli
