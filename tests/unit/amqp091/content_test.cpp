#include <gtest/gtest.h>

#include <random>

#include "wire/amqp091/frame.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"
#include "wire/amqp091/url.h"

namespace waybill::amqp {
namespace {

using namespace std::literals;

TEST(Frames, AnOversizedOneIsRefusedOnItsHeaderAlone) {
  EXPECT_EQ(split_frame("\3\0\1\0\0\x0f\xf8"sv, 4096).status, SplitStatus::need_more);
  EXPECT_EQ(split_frame("\3\0\1\0\0\x0f\xf9"sv, 4096).status, SplitStatus::too_large);
  EXPECT_EQ(split_frame("\3\0\1\xff\xff\xff\xff"sv, 4096).status, SplitStatus::too_large);
  EXPECT_EQ(split_frame("\x08\0\0\0\0\0\0?"sv, 4096).status, SplitStatus::bad_end);
}

/// Joins the body frames of `wire`, which arrives in pieces of random sizes.
std::string reassemble(std::string_view wire, std::mt19937& random) {
  std::string body;
  for (std::size_t arrived = 0; !wire.empty();) {
    const Split split = split_frame(wire.substr(0, arrived), kFrameMaxMin);
    if (split.status == SplitStatus::complete) {
      body += split.frame.type == FrameType::body ? split.frame.payload : "";
      wire.remove_prefix(split.size);
      arrived -= split.size;
    } else if (split.status == SplitStatus::need_more && arrived < wire.size()) {
      arrived += 1 + random() % 2000;
    } else {
      return "a bad frame";
    }
  }
  return body;
}

TEST(Frames, ABodySurvivesAnySplitIntoFramesAndReads) {
  const int seed = testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE(testing::Message() << "--gtest_random_seed=" << seed);
  std::mt19937 random(seed);
  for (const std::size_t size : {0, 1, 4087, 4088, 4089, 8176, 8177, 100'000}) {
    std::string body(size, '\0');
    for (char& byte : body) {
      byte = static_cast<char>(random());
    }
    Buffer out;
    write_content(out, 1, kNoProperties, body, kFrameMaxMin);
    const Frame header = split_frame(out.view(), kFrameMaxMin).frame;
    EXPECT_EQ(decode_content_header(header.payload).value().body_size, size);
    EXPECT_TRUE(reassemble(out.view(), random) == body) << size;
  }
}

TEST(Tables, ReadEachIntegerTypeWithItsSign) {
  const std::pair<std::string_view, std::int64_t> cases[] = {
      {"b\xff", -1},
      {"B\xff", 255},
      {"s\xff\xfe", -2},
      {"u\xff\xfe", 65'534},
      {"I\xff\xff\xff\xfd", -3},
      {"i\xff\xff\xff\xfd", 4'294'967'293},
      {"l\xff\xff\xff\xff\xff\xff\xff\xfc", -4},
      {"L\0\0\0\1\0\0\0\0"sv, 1LL << 32}};
  for (const auto& [wire, expected] : cases) {
    const std::string raw = "\1n" + std::string(wire);
    EXPECT_TRUE(validate(Table(raw))) << wire[0];
    EXPECT_EQ(Table(raw).find("n").value().as_integer().value(), expected);
    EXPECT_FALSE(validate(Table(std::string_view(raw).substr(0, raw.size() - 1)))) << wire[0];
  }
  EXPECT_EQ(Table("\1nD\2\0\0\1\x3a"sv).find("n").value().as_double().value(), 3.14);
}

TEST(Tables, EditingKeepsTheOtherFieldsByteForByte) {
  TableBuilder edited;
  edited.add_all_except(Table("\1as\0\7\1bV\1cx\0\0\0\1!"sv), "b").add("d", "text");
  EXPECT_EQ(edited.view().raw(), "\1as\0\7\1cx\0\0\0\1!\1dS\0\0\0\4text"sv);
}

TEST(Tables, NestingIsAllowedUpToTheLimitAndNoFurther) {
  std::string raw;
  for (int level = 1; level < kTableNestingDefault; ++level) {
    raw = TableBuilder().add("t", Table(raw)).release();
  }
  EXPECT_TRUE(validate(Table(raw)));
  raw = TableBuilder().add("t", Table(raw)).release();
  EXPECT_EQ(validate(Table(raw)).error().text, "table nesting is deeper than the limit of 64");
}

TEST(Properties, EveryCombinationHasOneWireForm) {
  const std::string_view wire_values[] = {
      "\1a", "\1b", "\0\0\0\3\1hV"sv,     "\2",  "\7",  "\1c", "\1d",
      "\1e", "\1f", "\0\0\0\0\0\0\1\0"sv, "\1g", "\1h", "\1i", "\1j"};
  Properties parsed;
  for (unsigned flags = 0; flags <= 0xFFFC; flags += 4) {
    std::string raw;
    Writer(raw).u16(static_cast<std::uint16_t>(flags));
    for (unsigned index = 0; index < std::size(wire_values); ++index) {
      raw += (flags & (0x8000U >> index)) != 0 ? wire_values[index] : "";
    }
    ASSERT_FALSE(parse_properties(raw + 'x', parsed)) << flags;
    ASSERT_FALSE(parse_properties(raw.substr(0, raw.size() - 1), parsed)) << flags;
    ASSERT_TRUE(parse_properties(raw, parsed)) << flags;
    ASSERT_EQ(encode_properties(parsed), raw);
    if (flags == 0xFFFC) {
      EXPECT_TRUE(parsed == (Properties{"a", "b", Table("\1hV"), 2, 7, "c", "d", "e", "f", 256, "g",
                                        "h", "i", "j"}));
    }
  }
}

TEST(Urls, AreDecodedAndHaveRabbitMqsDefaults) {
  const Url url = parse_url("AMQPS://us%40er:p%2Fw@[::1]/a%2Fb").value();
  EXPECT_EQ(url.password, "p/w");
  EXPECT_EQ(url.redacted(), "amqps://us@er@[::1]:5671/a/b");
  for (const char* text : {"amqp://", "amqp://localhost/", "amqp://localhost:5672/%2F"}) {
    EXPECT_EQ(parse_url(text).value().redacted(), "amqp://guest@localhost:5672/") << text;
  }
}

TEST(Urls, AnErrorNeverShowsThePassword) {
  for (const char* text : {"http://u:secret@h", "amqp://u:secret@h:70000", "amqp://u:1/secret@h",
                           "amqp://u:secret#@h", "u:secret@h", "amqp://u:secret %@h"}) {
    const auto url = parse_url(text);
    ASSERT_FALSE(url) << text;
    EXPECT_EQ(url.error().find("secret"), std::string::npos);
  }
}

}  // namespace
}  // namespace waybill::amqp
