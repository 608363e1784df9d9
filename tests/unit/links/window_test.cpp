#include "links/window.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

namespace waybill::links {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class LinkWindow : public testing::Test {
 protected:
  void add(std::string_view body, std::string_view properties = "p") {
    window_.add(Message({"x", "k", properties, body.size()}, ++last_tag_));
    window_.append(body);
  }
  std::vector<std::uint64_t> send_all() {
    std::vector<std::uint64_t> tags;
    for (; window_.next() != nullptr; window_.mark_sent(true)) tags.push_back(window_.next()->tag);
    return tags;
  }

  Ledger ledger_{1U << 30U, 100};
  Window window_{ledger_};
  std::uint64_t last_tag_ = 0;
};

TEST_F(LinkWindow, NoAckOfManyPassesARefusedMessage) {
  for (const char* body : {"a", "b", "c", "d"}) add(body);
  send_all();
  window_.on_confirm(3, false, false);
  window_.on_confirm(4, true, true);
  EXPECT_THAT(window_.settle().acks, ElementsAre(FieldsAre(2, true), FieldsAre(4, false)));

  add("e");
  window_.retry();
  EXPECT_THAT(send_all(), ElementsAre(3, 5));
  window_.on_confirm(6, true, true);
  EXPECT_THAT(window_.settle().acks, ElementsAre(FieldsAre(3, false), FieldsAre(5, true)));
  EXPECT_EQ(ledger_.used(Account::links), 0);
}

TEST_F(LinkWindow, AReturnMarksItsOwnMessageOrElseAllThatItMayBe) {
  for (const char* properties : {"1", "2", "3"}) add("same", properties);
  add("other");
  send_all();
  window_.on_returned({"x", "k", "2", 4}, "same");
  window_.on_confirm(4, true, true);
  EXPECT_EQ(window_.settle().forwarded, 3);

  add("same", "5");
  add("other");
  window_.retry();
  EXPECT_THAT(send_all(), ElementsAre(2, 5, 6));
  window_.on_returned({"x", "k", "rewritten", 4}, "same");
  window_.on_confirm(7, true, true);
  EXPECT_THAT(window_.settle().acks, ElementsAre(FieldsAre(6, false)));
}

TEST_F(LinkWindow, ConfirmsForWhatWasNeverSentSettleNothing) {
  add("a");
  window_.on_confirm(UINT64_MAX, true, true);
  send_all();
  window_.on_confirm(0, false, true);
  window_.on_confirm(2, false, true);
  EXPECT_THAT(window_.settle().acks, IsEmpty());
}

TEST_F(LinkWindow, ItKeepsAnAssuredShareWhenOtherLinksHaveAllTheMemory) {
  const auto others = ledger_.charge(Account::links, ledger_.limit(Account::links));
  EXPECT_TRUE(window_.has_room(Window::kAssuredBytes));
  add(std::string(Window::kAssuredBytes, 'm'));
  EXPECT_FALSE(window_.has_room(0));
}

TEST_F(LinkWindow, LargeMessagesOfAllLinksOverdrawTheAccountOnlySoFar) {
  const std::uint64_t limit = ledger_.limit(Account::links);
  EXPECT_TRUE(window_.has_room(10 * limit));
  auto others = ledger_.charge(Account::links, limit);
  EXPECT_TRUE(window_.has_room(limit));
  EXPECT_FALSE(window_.has_room(2 * limit));
  others.resize(4 * limit);
  EXPECT_FALSE(window_.has_room(Window::kAssuredBytes + 1));
  EXPECT_TRUE(window_.has_room(Window::kAssuredBytes));
}

TEST_F(LinkWindow, EachMessageIsAckedOnceAndOnlyAfterItWasTaken) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  std::map<std::uint64_t, std::uint64_t> unconfirmed;  // Tags, by the number of their publish.
  std::set<std::uint64_t> unacked;
  std::set<std::uint64_t> taken;
  std::uint64_t published = 0;
  for (int step = 0; step < 5000 || !unacked.empty(); ++step) {
    if (step < 5000 && random() % 2 == 0) {
      add("m");
      unacked.insert(last_tag_);
    }
    if (random() % 9 == 0) window_.retry();
    if (random() % 200 == 0) {
      window_.rewind();
      unconfirmed.clear();
      published = 0;
    }
    for (const std::uint64_t tag : send_all()) unconfirmed[++published] = tag;
    if (!unconfirmed.empty() && random() % 2 == 0) {
      const auto last = std::next(unconfirmed.begin(), std::ssize(unconfirmed) / 2);
      const bool multiple = random() % 2 == 0;
      const bool is_taken = random() % 4 != 0;
      const auto first = multiple ? unconfirmed.begin() : last;
      window_.on_confirm(last->first, multiple, is_taken);
      for (auto one = first; is_taken && one != std::next(last); ++one) taken.insert(one->second);
      unconfirmed.erase(first, std::next(last));
    }
    for (const auto [tag, multiple] : window_.settle().acks) {
      const auto last = unacked.find(tag);
      ASSERT_NE(last, unacked.end());
      const auto first = multiple ? unacked.begin() : last;
      for (auto one = first; one != std::next(last); ++one) ASSERT_TRUE(taken.contains(*one));
      unacked.erase(first, std::next(last));
    }
  }
  EXPECT_EQ(window_.size(), 0);
}

}  // namespace
}  // namespace waybill::links
