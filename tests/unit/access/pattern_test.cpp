#include "access/pattern.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace waybill::access {
namespace {

using testing::HasSubstr;

bool found(std::string_view text, std::string_view name) {
  const Parsed<Pattern> pattern = Pattern::compile(text);
  EXPECT_TRUE(pattern) << pattern.error();
  return pattern && pattern->matches(name);
}

std::string refusal(std::string_view text) {
  const Parsed<Pattern> pattern = Pattern::compile(text);
  return pattern ? "accepted" : pattern.error();
}

std::string times(std::size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) {
    all += text;
  }
  return all;
}

TEST(Pattern, SearchesAnywhereAndLooksAhead) {
  EXPECT_TRUE(found("der", "orders"));
  EXPECT_FALSE(found("^der", "orders"));
  EXPECT_TRUE(found(R"(^(?!amq\.))", "orders"));
  EXPECT_FALSE(found(R"(^(?!amq\.))", "amq.topic"));
  EXPECT_TRUE(found("^$", {}));
  EXPECT_TRUE(found("^订单", "订单\xff"));
}

TEST(Pattern, TakesWhatRabbitMqUsersWrite) {
  const struct {
    std::string_view pattern, match, other;
  } cases[] = {
      {R"(^(?!amq\.).*)", "orders", "amq.gen-1"},
      {R"(^(amq\.gen.*|amq\.default)$)", "amq.default", "amq.defaults"},
      {R"(^(?!.*\.(dlq|retry)$).*)", "a.dlq.b", "a.retry"},
      {R"(^((?!celeryev|pidbox).)*$)", "celery", "a.pidbox.b"},
      {R"(.*(?<!_error|_skipped)$)", "mail", "mail_error"},
      {R"(^(?=.*prod)(?!.*tmp)[\w.-]+$)", "eu.prod-1", "prod.tmp"},
      {R"((?i)^Orders\b)", "ORDERS.new", "orders_new"},
      {R"(^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[[:xdigit:]]{12}$)", "01234567-89ab-cdef-0123-456789ABCDEF",
       "01234567-89ab-cdef-456789abcdef"},
      {R"(^([a-z]+(-[a-z]+)*\.)+v\d{1,3}$)", "a-b.c.v12", "a-.c.v12"},
      {R"(^\Qa.b*\E(?<rest>.+?)\z)", "a.b*c", "axbc"},
      {R"(^\x61\x{2e}\p{Lu}.{0,255}$)", "a.B", "a.b"},
      {R"(^a{,}{x})", "a{,}{x}", "a"},
  };
  for (const auto& [pattern, match, other] : cases) {
    EXPECT_TRUE(found(pattern, match)) << pattern;
    EXPECT_FALSE(found(pattern, other)) << pattern;
  }
  std::string list = "^(none";
  for (int number = 0; number < 250; ++number) {
    list += fmt::format("|service-{}\\.events", number);
  }
  EXPECT_TRUE(found(list + ")$", "service-249.events"));
  EXPECT_FALSE(found(list + ")$", "service-250.events"));
}

TEST(Pattern, AnswersRightlyWhereBacktrackingWouldRunAway) {
  const std::string run(254, 'a');
  for (const std::string& hostile :
       {std::string("^(a+)+$"), std::string("^(a|a?)+$"), std::string("^((a*)*)*$"),
        std::string("^(a|aa)+$"), std::string("^(.*a){20}$"),
        "^" + times(100, "a?") + "a{155,}$"}) {
    EXPECT_TRUE(found(hostile, run + "a")) << hostile;
    EXPECT_FALSE(found(hostile, run + "!")) << hostile;
    // Backtracking gives up on the first branch, and so never sees the second.
    EXPECT_TRUE(found(hostile + "|!$", run + "!")) << hostile;
  }
  EXPECT_TRUE(found("^.*a.*b.*c", "abc" + std::string(252, 'a')));
  EXPECT_TRUE(found("^a{255}$", run + "a"));
  EXPECT_FALSE(found("a{256}", run + "a"));
  EXPECT_FALSE(found("^a{0,254}$", run + "a"));
}

TEST(Pattern, NamesWhatItRefuses) {
  EXPECT_EQ(refusal("(a"),
            "'(a' is not a regular expression: missing closing parenthesis at position 2");
}

TEST(Pattern, OneWithABackReferenceMatchesAndSaysWhenItGivesUp) {
  const Pattern twice = Pattern::compile(R"(^(\w+)\.\1$)").value();
  EXPECT_TRUE(twice.matches("eu.eu"));
  EXPECT_FALSE(twice.matches("eu.us"));

  const Pattern runaway = Pattern::compile(R"((a+)+\1$)").value();
  testing::internal::CaptureStderr();
  WorkMeter meter;
  EXPECT_FALSE(runaway.matches(std::string(254, 'a') + "!", &meter));
  EXPECT_GT(meter.done(), 1'000'000);
  EXPECT_LT(meter.done(), 2'000'000);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("takes too long"));
}

TEST(Pattern, SearchesNamesOfAnyLength) {
  EXPECT_TRUE(found("b$", std::string(300, 'a') + "b"));
  EXPECT_FALSE(found("^b", std::string(300, 'a') + "b"));
}

}  // namespace
}  // namespace waybill::access
