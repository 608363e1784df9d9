#include "admin/samples.h"

#include <algorithm>

#include "admin/listing.h"

namespace waybill::admin {
namespace {

using broker::Second;

constexpr Second kSampleAgeMax = 366 * broker::kHistorySeconds;
/// A day by the minute.
constexpr Second kSampleStepsMax = 1440;
/// For a range of which only the age or only the step is given.
constexpr Second kSampleStepsDefault = 120;
/// For up to eight figures at one instant, as JSON and as text.
constexpr std::uint64_t kSampleBytes = 2048;

std::optional<SampleRange> range_in(const Fields& query, std::string_view prefix) {
  const std::string age_name = fmt::format("{}_age", prefix);
  const std::string step_name = fmt::format("{}_incr", prefix);
  Second age = std::min(query.integer(age_name, 1, kSampleAgeMax, 0), broker::kHistorySeconds);
  Second step = query.integer(step_name, 1, broker::kHistorySeconds, 0);
  if (age == 0 && step == 0) return std::nullopt;
  if (age == 0) age = std::min(step * kSampleStepsDefault, broker::kHistorySeconds);
  if (step == 0) step = std::max(age / kSampleStepsDefault, broker::kRateSeconds);
  if (age / step > kSampleStepsMax) {
    throw bad_request("'{}' is too small for '{}': at most {} steps can be given", step_name,
                      age_name, kSampleStepsMax);
  }
  return SampleRange{age, step};
}

}  // namespace

std::int64_t sum_of(const broker::Reading& reading, FigureSum figures) {
  std::int64_t sum = 0;
  for (const broker::Figure figure : figures) sum += reading[figure];
  return sum;
}

SampleQuery SampleQuery::of(const Call& call) {
  const json::object given = query_of(call.request);
  const SampleQuery query{range_in(Fields(given), "lengths"), range_in(Fields(given), "msg_rates")};
  for (const auto& range : {query.lengths, query.rates}) {
    if (range) call.memory.grow(kSampleBytes * ((range->age / range->step) + 1));
  }
  return query;
}

SampledPeriod SampledPeriod::until(broker::Broker& broker, Second last) {
  const Duration step = broker.now() - broker.started_at() - broker.uptime();
  return {broker.sampler().first_second(), last, round<std::chrono::seconds>(step).count()};
}

Samples::Samples(const std::optional<SampleRange>& range, const SampledPeriod& period)
    : clock_step_(period.clock_step) {
  if (!range) return;
  Second newest = period.last / range->step * range->step;
  // Clients read the first sample without looking, so until a step has passed it is the latest.
  if (newest < period.first) newest = period.last;
  const Second span = std::min(range->age, newest - period.first);
  readings_.resize(span < 0 ? 0 : (span / range->step) + 1);
  times_ = {newest, range->step, readings_.size()};
}

void Samples::add(const broker::History& history) {
  if (!times_) return;
  const std::vector<broker::Reading> more = history.changes.samples(history.latest, *times_);
  std::ranges::transform(readings_, more, readings_.begin(), std::plus());
}

void Samples::describe(FigureSum figures, json::object& details) const {
  if (!times_) return;
  const broker::SampleTimes& times = *times_;
  json::array& samples = details["samples"].emplace_array();
  samples.reserve(times.count);
  double total = 0;
  for (std::size_t at = 0; at < times.count; ++at) {
    const std::int64_t sample = sum_of(readings_[at], figures);
    samples.push_back(
        json::object{{"sample", sample}, {"timestamp", (times[at] + clock_step_) * 1000}});
    total += static_cast<double>(sample);
  }
  if (times.count < 2) return;
  details["avg"] = total / static_cast<double>(times.count);
  details["avg_rate"] = static_cast<double>(sum_of(readings_.front() - readings_.back(), figures)) /
                        static_cast<double>(times.newest - times[times.count - 1]);
}

}  // namespace waybill::admin
