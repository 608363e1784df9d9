#include <gtest/gtest.h>

#include <random>

#include "base/buffer.h"
#include "base/host_port.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace waybill {
namespace {

using namespace std::literals;

TEST(Buffer, HoldsWhatAStringWouldUnderAnyMixOfChanges) {
  const int seed = testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE(testing::Message() << "--gtest_random_seed=" << seed);
  std::mt19937 random(seed);
  Buffer buffer;
  std::string model;
  for (int step = 0; step < 20'000; ++step) {
    const std::size_t count = random() % (model.size() + 1);
    const auto change = random() % 16;
    if (change < 9) {
      const std::string bytes = std::to_string(step) + std::string(random() % 300, 'x');
      buffer.append(bytes);
      model += bytes;
    } else if (change < 13) {
      buffer.consume(count);
      model.erase(0, count);
    } else if (change == 13) {
      buffer.truncate(count);
      model.resize(count);
    } else if (change == 14) {
      buffer.shrink_to_fit();
      ASSERT_EQ(buffer.capacity(), model.size());
    } else {
      Buffer moved(std::move(buffer));
      buffer = std::move(moved);
    }
    ASSERT_EQ(buffer.view(), model);
  }
}

TEST(Buffer, DoesNotGrowWhileAStreamPassesThrough) {
  Buffer buffer;
  buffer.append("rest");
  for (int step = 0; step < 10'000; ++step) {
    buffer.append(std::string(100, 'x'));
    buffer.consume(100);
  }
  EXPECT_LE(buffer.capacity(), 256U);
}

TEST(Durations, TakeEachUnitInAnyCase) {
  const std::pair<const char*, std::chrono::milliseconds> cases[] = {
      {"0", 0ms},        {"250", 250ms},       {"500ms", 500ms}, {"1.5m", 90s},
      {"2H", 2h},        {" 10 s\r\n", 10s},   {"7d", 168h},     {"0.001s", 1ms},
      {"1h 30m", 90min}, {"1m30s5ms", 90005ms}};
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(parse_duration(text).value_or(-1ms).count(), expected.count()) << text;
  }
  EXPECT_EQ(format_duration(90s), "90s");
  EXPECT_EQ(format_duration(48h), "2d");
}

TEST(Durations, RefuseAnythingElseByName) {
  for (const char* text : {"", "s", "-1s", "1e3", "1.2.3", "1w", "1h 30", "1 30m", "nan",
                           "106751991168d", "9223372036854775808"}) {
    const auto parsed = parse_duration(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_TRUE(parsed.error().starts_with("'"s + text + "' is not a duration"));
  }
}

TEST(Sizes, TellPowersOfTwoFromPowersOfTen) {
  EXPECT_EQ(parse_bytes("64KiB").value(), 65'536U);
  EXPECT_EQ(parse_bytes("64kb").value(), 64'000U);
  EXPECT_EQ(parse_bytes("1.5 GiB").value(), 3ULL << 29U);
  EXPECT_FALSE(parse_bytes("64K"));
  EXPECT_FALSE(parse_bytes("9000000TiB"));
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(3ULL << 29U), "1.5 GiB");
}

TEST(Addresses, NeedAHostAndAPortAndBracketsAroundIpv6) {
  for (const char* text : {"127.0.0.1:5672", "[::1]:0", "broker.internal:65535"}) {
    EXPECT_EQ(to_string(parse_host_port(text).value()), text);
  }
  EXPECT_EQ(parse_host_port("[::1]:1").value().host, "::1");
  for (const char* text : {"", "5672", ":5672", "host:", "host:65536", "host:-1", "::1:5672",
                           "[::1]", "amqp://host:5672"}) {
    EXPECT_FALSE(parse_host_port(text)) << text;
  }
}

TEST(Printable, EscapesOnlyWhatCouldHarmATerminal) {
  EXPECT_EQ(printable(R"(é 日本 "a" \b)"), R"(é 日本 "a" \b)");
  EXPECT_EQ(printable("a\nb\x1b[2J\xff\0"sv), R"(a\nb\x1b[2J\xff\x00)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x82"), R"(\xc2\x9b \xe2\x82)");
}

TEST(Log, KeepsUsersTextInsideOneJsonLineAndHonoursTheLevel) {
  log::configure(log::Level::warn, log::Format::json);
  testing::internal::CaptureStderr();
  log::info("hidden");
  log::warn("queue {}", "\"}\n{}");
  const std::string line = testing::internal::GetCapturedStderr();
  EXPECT_EQ(line.substr(line.find("\"level\"")), R"("level":"warning","message":"queue \"}\\n{}"})"
                                                 "\n");
  EXPECT_EQ(line.find('\n'), line.size() - 1);
}

}  // namespace
}  // namespace waybill
