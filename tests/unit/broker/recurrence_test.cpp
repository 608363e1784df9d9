#include "broker/timers/recurrence.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "sim/random.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

/// In UTC, from a time such as "2030-01-07 00:10".
std::vector<std::string> runs_after(const std::string& start, std::string_view cron,
                                    std::string_view zone = "UTC", int count = 3) {
  WallTime time;
  EXPECT_TRUE(cctz::parse("%Y-%m-%d %H:%M", start, cctz::utc_time_zone(), &time));
  const Recurrence recurrence = Recurrence::parse(cron, zone).value();
  std::vector<std::string> runs;
  for (; count > 0; --count) {
    time = recurrence.next_after(time);
    runs.push_back(cctz::format("%Y-%m-%d %H:%M", time, cctz::utc_time_zone()));
  }
  return runs;
}

TEST(CronExpressions, ThatNameTheSameTimesAreEqual) {
  const std::pair<const char*, const char*> pairs[] = {
      {"@hourly", "0 * * * *"},
      {"@Weekly", "0 0 0 ? * 7"},
      {" 05\t1 * * * ", "0 5 1 * * ?"},
      {"10/20 1-7/3 * * *", "10,30,50 1,4,7 * * *"},
      {"0 0 * jul,Oct-DEC wed", "0 0 * 7,10-12 3"},
      {"0 0 * * FRI-SUN", "0 0 * * 0,5,6"},
      {"0 0 * * 7-2", "0 0 * * SUN-TUE"},
      {"0 0 */10 */5 *", "0 0 1,11,21,31 1,6,11 *"},
      {"0 0 * * */2", "0 0 * * SUN,TUE,THU,SAT"},
      {"0 0 0 * * */2", "0 0 * * MON,WED,FRI,SUN"},
      {"@every 1h 30m", "@every 5400000"},
  };
  for (const auto& [one, other] : pairs) {
    EXPECT_TRUE(Recurrence::parse(one, "UTC").value() == Recurrence::parse(other, "UTC").value())
        << one;
  }
}

TEST(CronExpressions, ThatAreBadAreRefusedWithTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "five fields"},
      {"* * * * * * *", "five fields"},
      {"@reboot", "five fields"},
      {"60 * * * * *", "second must be from 0 to 59"},
      {"? * * * *", "minute"},
      {"1,,2 * * * *", "minute"},
      {"-1 * * * *", "minute"},
      {"*-5 * * * *", "minute"},
      {"0 4294967297 * * *", "hour"},
      {"0 5-1 * * *", "ends before"},
      {"0 */0 * * *", "step"},
      {"0 1/2/3 * * *", "step"},
      {"0 0 0 * *", "day of the month"},
      {"0 0 * MON *", "month"},
      {"0 0 * * 8", "day of the week"},
      {"0 0 L * *", "not supported"},
      {"0 0 15W * *", "not supported"},
      {"0 0 * * 5#2", "not supported"},
      {"0 0 */2 * MON", "must be *"},
      {"0 0 1-31 * MON", "must be *"},
      {"0 0 31 APR,JUN *", "never comes"},
      {"@every", "duration"},
      {"@every 3653d", "duration"},
      {std::string(2000, '1'), "longer"},
  };
  for (const auto& [text, cause] : cases) {
    const auto parsed = Recurrence::parse(text, "UTC");
    ASSERT_FALSE(parsed) << text;
    EXPECT_THAT(parsed.error().text, testing::HasSubstr(cause)) << text;
  }
}

TEST(Zones, AreIanaNamesAndNoOtherFiles) {
  for (const char* name : {"", "Europe", "Europe//Berlin", "Europe/../UTC", "localtime",
                           "/usr/share/zoneinfo/UTC", "right/UTC", "Fixed/UTC+01:00:00"}) {
    EXPECT_FALSE(Recurrence::parse("@daily", name)) << name;
  }
  EXPECT_TRUE(Recurrence::parse("@daily", "Etc/GMT+5"));
}

TEST(NextRun, WaitsForALeapDay) {
  EXPECT_THAT(runs_after("2095-01-01 00:00", "0 0 29 2 *"),
              ElementsAre("2096-02-29 00:00", "2104-02-29 00:00", "2108-02-29 00:00"));
}

TEST(NextRun, OfFixedHoursComesOnceWhenTheClocksChange) {
  EXPECT_THAT(runs_after("2030-03-31 00:00", "0,30 2,3 * * *", "Europe/Berlin"),
              ElementsAre("2030-03-31 01:00", "2030-03-31 01:30", "2030-04-01 00:00"));
  EXPECT_THAT(runs_after("2030-10-26 23:00", "0,30 2 * * *", "Europe/Berlin"),
              ElementsAre("2030-10-27 00:00", "2030-10-27 00:30", "2030-10-28 01:00"));
}

TEST(NextRun, OfAStarFollowsRealTime) {
  EXPECT_THAT(runs_after("2030-10-26 23:00", "30 */2 * * *", "Europe/Berlin"),
              ElementsAre("2030-10-27 00:30", "2030-10-27 01:30", "2030-10-27 03:30"));
  EXPECT_THAT(runs_after("2030-03-30 22:00", "30 */2 * * *", "Europe/Berlin"),
              ElementsAre("2030-03-30 23:30", "2030-03-31 02:30", "2030-03-31 04:30"));
}

/// A random field, and the values that it names.
struct RandomField {
  RandomField(sim::Random& random, int least, int most, std::uint64_t star_percent) {
    const auto pick = [&](int from) { return static_cast<int>(random.between(from, most)); };
    const bool is_star = random.percent(star_percent);
    const int first = is_star ? least : pick(least);
    const int last = is_star ? most : pick(first);
    const int step = random.percent(50) ? 1 : pick(1);
    text = fmt::format("{}/{}", is_star ? "*" : fmt::format("{}-{}", first, last), step);
    for (int value = first; value <= last; value += step) values.insert(value);
    if (random.percent(50)) text += fmt::format(",{}", *values.insert(pick(least)).first);
  }

  std::string text;
  std::set<int> values;
};

TEST(NextRun, AgreesWithAClockThatIsReadEveryMinute) {
  // Changes of half an hour, of two hours, at midnight, and of a whole day in 2011.
  const char* zones[] = {"Europe/Berlin",    "America/New_York", "Australia/Lord_Howe",
                         "Antarctica/Troll", "America/Havana",   "Pacific/Apia"};
  const sim::Seeds seeds = sim::seeds(150);
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    sim::Random random(seed);
    const RandomField minute(random, 0, 59, 30);
    const RandomField hour(random, 0, random.percent(50) ? 3 : 23, 0);
    const RandomField any_hour(random, 0, 23, 100);
    const RandomField day(random, 1, 31, 80);
    const bool is_fixed = random.percent(60);
    const RandomField& hours = is_fixed ? hour : any_hour;
    const std::string cron = fmt::format("{} {} {} * *", minute.text, hours.text, day.text);
    const std::string name = random.pick(zones);
    SCOPED_TRACE(fmt::format("seed {}: {} in {}", seed, cron, name));
    const auto names = [&](cctz::civil_minute time) {
      return minute.values.contains(time.minute()) && hours.values.contains(time.hour()) &&
             day.values.contains(time.day());
    };

    cctz::time_zone zone;
    ASSERT_TRUE(cctz::load_time_zone(name, &zone));
    const auto year = name == "Pacific/Apia" ? 2011 : static_cast<int>(random.between(2011, 2060));
    cctz::time_zone::civil_transition change;
    const cctz::civil_second from(year, static_cast<int>(random.between(1, 12)));
    ASSERT_TRUE(zone.next_transition(cctz::convert(from, zone), &change));
    const std::chrono::sys_seconds start = zone.lookup(change.to).trans - 26h;

    const Recurrence recurrence = Recurrence::parse(cron, name).value();
    WallTime last_run = start;
    cctz::civil_minute highest(cctz::convert(start, zone));
    for (auto time = start + 1min; time < start + 52h; time += 1min) {
      const cctz::civil_minute shown(cctz::convert(time, zone));
      bool runs = !is_fixed && names(shown);
      while (highest < shown) runs |= names(++highest) && is_fixed;
      ASSERT_EQ(recurrence.next_after(time - 1s) == time, runs) << shown;
      if (runs) {
        ASSERT_EQ(ticks(recurrence.next_after(last_run)), ticks(time)) << shown;
        last_run = time;
      }
      if (random.percent(1)) {
        ASSERT_EQ(ticks(recurrence.last_through(start, time)), ticks(last_run));
      }
    }
  }
}

}  // namespace
}  // namespace waybill::broker
