#include "library/outbox/window.h"

#include <gmock/gmock.h>

namespace waybill::outbox {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Window window_of(std::initializer_list<std::pair<std::int64_t, const char*>> rows) {
  Window window;
  for (const auto& [id, key] : rows) {
    window.admit({.name = {id}, .key = key, .bytes = 10});
  }
  return window;
}

std::vector<std::int64_t> launched(Window& window) {
  std::vector<std::int64_t> ids;
  window.launch([&](const PendingRow& row) { ids.push_back(row.name.id); });
  return ids;
}

TEST(Window, LaunchesOneRowPerKeyAndEveryRowWithoutOne) {
  Window window = window_of({{1, "a"}, {2, ""}, {3, "a"}, {4, "b"}, {5, ""}, {6, "a"}});
  EXPECT_THAT(launched(window), ElementsAre(1, 2, 4, 5));
  window.finish(2);
  window.finish(4);
  EXPECT_THAT(launched(window), IsEmpty());
  window.finish(1);
  EXPECT_THAT(launched(window), ElementsAre(3));
}

TEST(Window, MeasuresEachKeysLine) {
  Window window = window_of({{1, "a"}, {2, "b"}, {3, "a"}});
  EXPECT_EQ(window.line("a").rows, 2U);
  launched(window);
  window.finish(1);
  window.withdraw(2);
  EXPECT_EQ(window.line("a").bytes, 10U);
  EXPECT_EQ(window.line("b").rows, 0U);
}

TEST(Window, ALateCommitGoesAheadOfHigherIdsThatStillWait) {
  Window window = window_of({{5, "a"}, {9, "a"}});
  EXPECT_THAT(launched(window), ElementsAre(5));
  window.admit({.name = {7}, .key = "a"});
  window.finish(5);
  EXPECT_THAT(launched(window), ElementsAre(7));
}

TEST(Window, WithdrawingARowForgetsOnlyItsKey) {
  Window window = window_of({{1, "a"}, {2, "b"}, {3, "a"}, {4, "b"}});
  launched(window);
  window.withdraw(1);
  EXPECT_THAT(window.ids(), ElementsAre(2, 4));
  EXPECT_EQ(window.bytes(), 20U);
}

TEST(Window, DroppingWhatWaitsLeavesLaunchedRowsHoldingTheirKeys) {
  Window window = window_of({{1, "a"}, {2, "a"}});
  launched(window);
  window.admit({.name = {3}, .key = "b"});
  window.drop_waiting();
  EXPECT_THAT(window.ids(), ElementsAre(1));
  window.admit({.name = {2}, .key = "a"});
  EXPECT_THAT(launched(window), IsEmpty());
}

}  // namespace
}  // namespace waybill::outbox
