#include <gtest/gtest.h>

#include "access/users.h"

namespace waybill::access {
namespace {

TEST(Password, OnlyTheFirstRightLoginIsSlow) {
  const PasswordHash hash = hash_password("secret");
  EXPECT_NE(hash, hash_password("secret"));
  PasswordChecker checker;
  EXPECT_EQ(checker.check_quickly(hash, "secret"), std::nullopt);
  EXPECT_TRUE(checker.check(hash, "secret"));
  EXPECT_EQ(checker.check_quickly(hash, "secret"), true);
  EXPECT_FALSE(checker.check(hash, "Secret"));
  EXPECT_FALSE(checker.check(PasswordHash(), ""));
}

TEST(Password, ChecksRabbitMqsHashes) {
  // The salt 908DC60A and the password "test12", the worked example in RabbitMQ's manual.
  const std::string bytes(
      "\x90\x8d\xc6\x0a\xa5\xb9\x24\xb3\x09\x6b\x88\x97\xd6\x5a\x3b\x5f\x80\xfa"
      "\x5d\xb6\x2a\x94\xb8\x31\x22\xcd\xf4\xf8\xfe\xad\x10\xd5\x15\xd8\xf3\x91",
      36);
  const PasswordHash hash = import_hash(kSha256Algorithm, bytes).value();
  PasswordChecker checker;
  EXPECT_EQ(checker.check_quickly(hash, "test12"), true);
  EXPECT_EQ(checker.check_quickly(hash, "test13"), false);
  EXPECT_FALSE(import_hash(kMd5Algorithm, bytes));
  EXPECT_FALSE(import_hash("rot13", bytes));
}

struct SavedUsers : testing::Test {
  std::map<std::string, std::string, std::greater<>> saved;
  Users users{[this](std::string_view key, std::optional<std::string_view> value) {
    if (value) {
      saved[std::string(key)] = *value;
    } else {
      saved.erase(std::string(key));
    }
  }};
};

TEST_F(SavedUsers, LoadAgainInAnyOrder) {
  users.put("a.b", guest_password_hash(), {"monitoring", "1:x"});
  users.grant("a.b", "/", {"", "^out", ".*"});
  users.grant_topic("a.b", "/", "amq.topic", {.write = "^{username}$"});
  Users again({});
  for (const auto& [key, value] : saved) {
    again.load(key, value);
  }
  const User& user = *again.find("a.b");
  EXPECT_EQ(user.password, users.password_of("a.b"));
  EXPECT_TRUE(user.has_tag("1:x"));
  EXPECT_EQ(user.grant_in("other"), nullptr);
  EXPECT_FALSE(user.grant_in("/")->allows(Access::configure, "out"));
  EXPECT_TRUE(user.grant_in("/")->allows(Access::write, "out"));
  EXPECT_TRUE(user.allows_topic("/", "amq.topic", Access::write, "a.b"));
  EXPECT_FALSE(user.allows_topic("/", "amq.topic", Access::write, "axb"));
  EXPECT_TRUE(user.allows_topic("/", "other", Access::write, "axb"));
}

TEST_F(SavedUsers, KeepAPermissionThatRefersBack) {
  const Permission twice{.read = R"(^(\w+)\.\1$)"};
  users.put("a", {}, {});
  users.grant("a", "/", twice);
  Users again({});
  for (const auto& [key, value] : saved) {
    again.load(key, value);
  }
  EXPECT_TRUE(again.find("a")->grant_in("/")->allows(Access::read, "eu.eu"));
  EXPECT_FALSE(again.find("a")->grant_in("/")->allows(Access::read, "eu.us"));
}

TEST_F(SavedUsers, LeaveNothingBehind) {
  users.put("a", {}, {});
  for (const char* vhost : {"one", "two"}) {
    users.grant("a", vhost, {});
    users.grant_topic("a", vhost, "amq.topic", {});
  }
  const std::uint64_t version = users.version();
  users.forget_vhost("one");
  EXPECT_NE(users.version(), version);
  EXPECT_EQ(saved.size(), 3);
  users.remove("a");
  EXPECT_TRUE(saved.empty() && users.all().empty());
}

}  // namespace
}  // namespace waybill::access
