#include "cluster/recurring_jobs.h"

#include <algorithm>
#include <array>

#include "broker/routing/bindings.h"
#include "broker/routing/directives.h"
#include "cluster/sim_client.h"
#include "sim/require.h"
#include "wire/amqp091/method_codec.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::cluster {
namespace {

struct RecurringJob {
  std::string_view name;  ///< Its key, and its queue.
  std::string_view exchange;
  std::string_view cron;
  std::chrono::milliseconds period;
  std::size_t body_bytes = 0;
};

constexpr std::array<RecurringJob, 2> kRecurringJobs{{
    {"polls", "", "@every 700ms", std::chrono::milliseconds(700), 10},
    {"reports", "later", "*/2 * * * * *", std::chrono::seconds(2), 5000},
}};

broker::Holder& holder_of(const RecurringJob& job, broker::Vhost& vhost) {
  if (job.exchange.empty()) return *vhost.find_queue(job.name);
  return *vhost.find_exchange(job.exchange);
}

/// The times of those that have happened, and then of the next.
std::vector<WallTime> runs_of(const RecurringJob& job, broker::Vhost& vhost) {
  const auto rows_of = [](const store::List& list) {
    std::vector<store::Row> rows;
    for (store::Page page; !page.at_end;) {
      page = list.browse(page.reached, 100, store::IfCold::wait);
      rows.insert(rows.end(), page.rows.begin(), page.rows.end());
    }
    return rows;
  };
  std::vector<WallTime> runs;
  for (const store::Row& row : rows_of(*vhost.find_queue(job.name)->lanes().front())) {
    const auto run = broker::read_head(vhost.broker().store(), row, store::IfCold::wait)->parsed();
    const auto epoch_ms = *broker::find_header(run, amqp::header::kDeliveryTime)->as_integer();
    sim::require(run.message_id == fmt::format("{}@{}", job.name, epoch_ms), "a run is misnamed");
    runs.emplace_back(std::chrono::milliseconds(epoch_ms));
    sim::require(time_of(row.stamp) >= runs.back(), "a run of {} is early", job.name);
  }
  const auto listed = rows_of(holder_of(job, vhost).scheduled().recurring_list());
  sim::require(listed.size() == 1 || (listed.empty() && runs.empty()), "{} is listed {} times",
               job.name, listed.size());
  for (const store::Row& row : listed) runs.push_back(time_of(row.rank));
  return runs;
}

}  // namespace

class RecurringJobs::Instance final : public SimClient {
 public:
  explicit Instance(std::shared_ptr<sim::SimTransport> transport)
      : SimClient(std::move(transport)) {
    send(amqp::ConfirmSelect{});
    for (const RecurringJob& job : kRecurringJobs) {
      amqp::TableBuilder headers;
      headers.add(amqp::header::kScheduleKey, job.name).add(amqp::header::kScheduleCron, job.cron);
      const amqp::Properties properties{.headers = headers.view(), .delivery_mode = 2};
      send(amqp::BasicPublish{job.exchange, job.name});
      amqp::write_content(out(), 1, encode_properties(properties), std::string(job.body_bytes, '.'),
                          kFrameMax);
    }
  }

  [[nodiscard]] bool is_confirmed() const { return confirmed_ == kRecurringJobs.size(); }

 private:
  void on_confirm(std::uint16_t /*channel*/, std::uint64_t through, bool ack) override {
    sim::require(ack, "a recurring message was nacked");
    confirmed_ = through;
  }
  void on_channel_error(std::uint16_t channel, std::string_view text) override {
    if (text.find("memory") == std::string_view::npos) SimClient::on_channel_error(channel, text);
  }

  std::uint64_t confirmed_ = 0;
};

RecurringJobs::RecurringJobs() = default;

RecurringJobs::~RecurringJobs() = default;

void RecurringJobs::on_start(broker::Broker& broker) {
  starts_.push_back(broker.started_at());
  broker::Vhost& vhost = *broker.find_vhost("/");
  for (const RecurringJob& job : kRecurringJobs) {
    broker::Queue& queue =
        *vhost.declare_queue({.name = std::string(job.name), .durable = true}).value();
    if (job.exchange.empty()) continue;
    std::ignore = broker::Bindings::bind(*vhost.find_exchange(job.exchange), queue, job.name, {});
  }
}

void RecurringJobs::start_instance(std::shared_ptr<sim::SimTransport> transport) {
  instance_ = std::make_unique<Instance>(std::move(transport));
}

void RecurringJobs::read(WallTime now) {
  if (!instance_) return;
  instance_->read();
  if (instance_->is_confirmed() && !confirmed_at_) confirmed_at_ = now;
}

void RecurringJobs::check(const std::vector<WallTime>& runs, Duration period) const {
  const auto is_last_before_a_start = [&](WallTime run) {
    return std::ranges::any_of(starts_,
                               [&](WallTime at) { return run <= at && at < run + period; });
  };
  sim::require(!confirmed_at_ || (!runs.empty() && (runs[0] <= *confirmed_at_ + period ||
                                                    is_last_before_a_start(runs[0]))),
               "the first run of a confirmed message is missing");
  for (std::size_t at = 1; at < runs.size(); ++at) {
    const Duration gap = runs[at] - runs[at - 1];
    sim::require(gap > Duration::zero(), "the run at {} is doubled", ticks(runs[at]));
    sim::require(gap % period == Duration::zero(), "the run at {} is shifted", ticks(runs[at]));
    sim::require(gap == period || is_last_before_a_start(runs[at]), "a run before {} is missing",
                 ticks(runs[at]));
  }
}

void RecurringJobs::check_and_remove(broker::Vhost& vhost) {
  instance_.reset();
  for (const RecurringJob& job : kRecurringJobs) {
    if (!checked_) check(runs_of(job, vhost), job.period);
    holder_of(job, vhost).scheduled().cancel(job.name);
    if (broker::Queue& queue = *vhost.find_queue(job.name); queue.ready().count > 0) queue.purge();
  }
  checked_ = true;
}

}  // namespace waybill::cluster
