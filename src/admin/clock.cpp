// Reading and advancing the clock of `waybill serve --test-clock`.

#include "admin/call.h"
#include "base/units.h"

namespace waybill::admin {
namespace {

broker::TestClock& test_clock(const Call& call) { return or_not_found(call.broker().test_clock()); }

http::Response show_clock(const Call& call) {
  WallTime now;
  call.core.look([&] { now = test_clock(call).now(); });
  return json_response(json::object{{"now", epoch_ms(now)}});
}

Duration clock_step(const json::object& body) {
  using std::chrono::milliseconds;
  const json::value* given = Fields(body).find("by");
  milliseconds by(-1);
  if (given != nullptr) {
    by = given->is_string() ? parse_duration(given->get_string()).value_or(by)
                            : milliseconds(whole_number(*given).value_or(-1));
  }
  if (by.count() < 0) {
    throw bad_request("'by' must be milliseconds or a duration such as 30m, and not negative");
  }
  // A longer one is refused all the same, but would not fit in microseconds.
  return std::min(by, floor<milliseconds>(Duration::max()));
}

http::Response advance_clock(const Call& call) {
  call.core.look([&] { test_clock(call); });
  const Duration by = clock_step(call.body_with_only({"by"}));
  broker::Result<> outcome;
  call.core.await([&](const Core::Done& done) {
    test_clock(call).advance(by, [&outcome, done](broker::Result<> result) {
      outcome = std::move(result);
      done();
    });
  });
  or_refuse(std::move(outcome));
  return show_clock(call);
}

}  // namespace

Endpoints clock_endpoints() {
  return {{"GET", "clock", Role::management, show_clock},
          {"POST", "clock/advance", Role::administrator, advance_clock}};
}

}  // namespace waybill::admin
