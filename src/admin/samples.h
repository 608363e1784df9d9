#pragma once

#include <boost/json/object.hpp>
#include <initializer_list>
#include <optional>
#include <vector>

#include "admin/call.h"
#include "broker/history/timeline.h"

/// The past of figures, as RabbitMQ's `lengths_age`, `lengths_incr`, `msg_rates_age` and
/// `msg_rates_incr` ask for it.
namespace waybill::admin {

/// The figures whose sum is one that the API shows.
using FigureSum = std::initializer_list<broker::Figure>;

[[nodiscard]] std::int64_t sum_of(const broker::Reading& reading, FigureSum figures);

struct SampleRange {
  broker::Second age = 0;
  broker::Second step = 1;
};

struct SampleQuery {
  /// Refuses a bad parameter, and charges the memory that one object's samples need.
  [[nodiscard]] static SampleQuery of(const Call& call);

  [[nodiscard]] bool any() const { return lengths || rates; }

  std::optional<SampleRange> lengths;
  std::optional<SampleRange> rates;
};

/// The seconds at whose starts the figures are known.
struct SampledPeriod {
  /// Only inside work for the core.
  [[nodiscard]] static SampledPeriod until(broker::Broker& broker, broker::Second last);

  broker::Second first = 0;
  broker::Second last = 0;
  broker::Second clock_step = 0;  ///< How far the wall clock has been set since the start.
};

/// The sum of some histories at the times of one range. Keep it off the core.
class Samples {
 public:
  /// Without a range there are none, and it describes nothing.
  Samples(const std::optional<SampleRange>& range, const SampledPeriod& period);

  void add(const broker::History& history);
  /// Sets `samples`, and if there are several, `avg` and `avg_rate`.
  void describe(FigureSum figures, json::object& details) const;

 private:
  std::optional<broker::SampleTimes> times_;
  broker::Second clock_step_;
  std::vector<broker::Reading> readings_;
};

/// Both kinds that a query may ask for.
struct Sampled {
  Sampled(const SampleQuery& query, const SampledPeriod& period)
      : lengths(query.lengths, period), rates(query.rates, period) {}

  void add(const broker::History& history) {
    lengths.add(history);
    rates.add(history);
  }

  Samples lengths;
  Samples rates;
};

}  // namespace waybill::admin
