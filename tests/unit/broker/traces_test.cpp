#include <gmock/gmock.h>

#include <deque>
#include <map>

#include "broker/history/trace.h"
#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;

/// Publishes, gets and acks messages of a few ids, and keeps its own account of them.
class TracedTraffic {
 public:
  explicit TracedTraffic(std::uint64_t seed) : random_(seed), sim_(seed) {
    sim_.send(amqp::QueueDeclare{.queue = "traced",
                                 .durable = true,
                                 .arguments = amqp::TableBuilder().add("x-track", "1h").view()});
  }

  void step() {
    if (ready_.empty() || random_.percent(40)) {
      const std::string& id = ready_.emplace_back(std::to_string(random_.below(6)));
      sim_.publish({"", "traced"}, {.delivery_mode = 2, .message_id = id}, "body");
      note(id, Event::published);
    } else {
      const bool no_ack = random_.percent(50);
      sim_.send(amqp::BasicGet{"traced", no_ack});
      note(ready_.front(), Event::delivered);
      if (!no_ack) {
        sim_.advance(random_.percent(50) ? 0us : 7s);
        sim_.send(amqp::BasicAck{0, true});
      }
      note(ready_.front(), Event::acked);
      ready_.pop_front();
    }
    // The longest of these is more than a row can tell of a later event.
    static constexpr std::array<Duration, 5> kPauses{0us, 1us, 3ms, 10min, 40min};
    sim_.advance(random_.pick(kPauses));
    if (random_.percent(10)) {
      sim_.crash();
      sim_.disk.power_on();
      sim_.start();
      sim_.settle();
    }
  }

  void check() {
    for (auto& [id, expected] : events_) {
      std::erase_if(expected, [&](const auto& seen) { return seen.second + 1h <= sim_.now; });
      Timeline found;
      for (const TraceEvent& event : read_trace(*sim_.broker().find_vhost("/"), id)) {
        found.emplace_back(name_of(event.event), event.at);
      }
      ASSERT_EQ(found, expected) << "message " << id;
    }
  }

 private:
  using Timeline = std::vector<std::pair<std::string_view, WallTime>>;

  void note(const std::string& id, Event event) {
    events_[id].emplace_back(name_of(event), sim_.now);
  }

  sim::Random random_;
  SimBroker sim_;
  std::deque<std::string> ready_;
  std::map<std::string, Timeline> events_;
};

TEST(Traces, EachEventIsThereOnceWithItsOwnTimeUntilItLapses) {
  const sim::Seeds seeds = sim::seeds(10);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    TracedTraffic traffic(seed);
    for (int step = 0; step < 100; ++step) {
      traffic.step();
      ASSERT_NO_FATAL_FAILURE(traffic.check());
    }
  }
}

}  // namespace
}  // namespace waybill::broker
