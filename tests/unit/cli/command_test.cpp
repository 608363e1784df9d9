#include "cli/framework/command.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class CommandLine : public testing::Test {
 protected:
  ~CommandLine() override {
    std::filesystem::remove(config_);
    for (const char* name : {"WAYBILL_DATA", "WAYBILL_TAG", "WAYBILL_MAX_TRIES"}) {
      unsetenv(name);
    }
  }

  int run(std::vector<const char*> arguments) {
    const Command serve{
        .name = "serve",
        .examples = {"waybill serve --data here"},
        .positionals = {{"ids", &ids_, "Which"}},
        .options = {{"data", &data_, "Where", "DIR"},
                    {"tag", &tags_, "Labels"},
                    {"max-tries", integer(&tries_, 1), "How often"},
                    {"wait", &wait_, "How long"},
                    {"memory", byte_size(&memory_), "How much"},
                    {"json", &json_, "As JSON"}},
        .has_settings = true,
        .run = [this] { return data_ == "throw" ? throw std::runtime_error("a\nb") : kExitOk; }};
    const Command peek{.name = "peek",
                       .positionals = {{"queue", &data_, "Which queue", "", true}},
                       .run = [] { return kExitOk; }};
    arguments.insert(arguments.begin(), "waybill");
    testing::internal::CaptureStderr();
    const int status = run_command_line({.name = "waybill", .subcommands = {serve, peek}},
                                        static_cast<int>(arguments.size()), arguments.data());
    errors_ = testing::internal::GetCapturedStderr();
    return status;
  }

  const char* config(std::string_view text) {
    std::ofstream(config_, std::ios::binary) << text;
    return config_.c_str();
  }

  void expect_refusal(const std::vector<const char*>& arguments, const std::string& naming) {
    EXPECT_EQ(run(arguments), kExitUsage);
    EXPECT_THAT(errors_, HasSubstr(naming));
    EXPECT_EQ(std::ranges::count(errors_, '\n'), 1) << errors_;
  }

  std::string config_ = testing::TempDir() + std::to_string(getpid()) + ".toml";
  std::string errors_;
  std::string data_ = "default";
  std::vector<std::string> tags_;
  std::vector<std::string> ids_;
  std::uint8_t tries_ = 3;
  std::chrono::milliseconds wait_ = 1s;
  std::uint64_t memory_ = 0;
  bool json_ = false;
};

TEST_F(CommandLine, FillsEveryKindOfVariable) {
  ASSERT_EQ(run({"serve", "--tag", "a,b", "--tag=c", "7", "--json", "8", "--wait", "2m", "--memory",
                 "1KiB", "--max-tries", "9", "--data", ""}),
            kExitOk)
      << errors_;
  EXPECT_THAT(tags_, ElementsAre("a,b", "c"));
  EXPECT_THAT(ids_, ElementsAre("7", "8"));
  EXPECT_EQ(std::tuple(json_, wait_, memory_, tries_, data_), std::tuple(true, 2min, 1024, 9, ""));
}

TEST_F(CommandLine, AFlagBeatsAVariableWhichBeatsTheFile) {
  const char* file = config("data = 'file'\ntag = ['x', 'y']\njson = true\n");
  run({"serve", "--config", file});
  EXPECT_EQ(data_, "file");
  EXPECT_THAT(tags_, ElementsAre("x", "y"));

  setenv("WAYBILL_DATA", "variable", 1);
  setenv("WAYBILL_TAG", "p,q", 1);
  run({"serve", "--config", file});
  EXPECT_EQ(data_, "variable");
  EXPECT_THAT(tags_, ElementsAre("p", "q"));

  run({"serve", "--config", file, "--data", "flag", "--json=false"});
  EXPECT_EQ(data_, "flag");
  EXPECT_FALSE(json_);
}

TEST_F(CommandLine, ReadsAFileWithABomCrlfAndOtherCase) {
  EXPECT_EQ(run({"serve", "--config", config("\xEF\xBB\xBFMax_Tries = 5\r\nwait = 250\r\n")}), 0);
  EXPECT_EQ(std::tuple(tries_, wait_), std::tuple(5, 250ms));
}

TEST_F(CommandLine, ABadValueGetsOneLineThatNamesItsSource) {
  expect_refusal({"serve", "--wait", "soon"}, "--wait: 'soon' is not a duration");
  expect_refusal({"serve", "--max-tries", "256"}, "from 1 to 255");
  expect_refusal({"serve", "--nonsense"}, "--nonsense");
  expect_refusal({"--", "serve", "--help"}, "'--' must come after the command");
  expect_refusal({"peek"}, "queue is required");
  expect_refusal({"serve", "--config", config("\ndta = 1")}, ".toml:2: unknown setting 'dta'");
  expect_refusal({"serve", "--config", config("wait = [1]")}, ".toml:1: wait: expected");
  expect_refusal({"serve", "--config", config("\n\ndata = here")}, ".toml:3: not valid TOML");
  expect_refusal({"serve", "--config", config("wait = 1\nWAIT = 2")}, "set twice");
  expect_refusal({"serve", "--config", "/nonexistent"}, "No such file");
  expect_refusal({"serve", "--config", "/"}, "Is a directory");
  setenv("WAYBILL_MAX_TRIES", "0\n", 1);
  expect_refusal({"serve"}, "WAYBILL_MAX_TRIES: '0\\n'");
}

TEST_F(CommandLine, AnExceptionBecomesOneLine) {
  EXPECT_EQ(run({"serve", "--data", "throw"}), kExitFailed);
  EXPECT_EQ(errors_, "waybill: a\\nb\n");
}

TEST_F(CommandLine, HelpShowsDefaultsAndExamples) {
  testing::internal::CaptureStdout();
  EXPECT_EQ(run({"serve", "--help"}), kExitOk);
  EXPECT_THAT(testing::internal::GetCapturedStdout(),
              testing::AllOf(HasSubstr("--data DIR"), HasSubstr("How long (default: 1s)"),
                             HasSubstr("waybill serve --data here")));
}

TEST(Output, ColumnsAlignByTerminalWidthAndHoldNoControlCharacters) {
  EXPECT_EQ(format_table({{"NAME", "N"}, {"订单", "1"}, {"é", "2"}, {"", "\x1b[0m"}}),
            "NAME  N\n订单  1\né     2\n      \\x1b[0m\n");
}

}  // namespace
}  // namespace waybill::cli
