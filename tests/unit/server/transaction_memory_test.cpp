#include "server/transaction_memory.h"

#include <gtest/gtest.h>

namespace waybill::server {
namespace {

using Answer = TransactionMemory::Answer;

constexpr std::uint64_t kMiB = 1U << 20U;

TEST(TransactionMemory, PastTheAllowanceOneConnectionAtATimeGoesOn) {
  TransactionMemory memory(16 * kMiB);
  EXPECT_EQ(memory.charge(1, 6 * kMiB, 6 * kMiB, false), Answer::granted);
  EXPECT_EQ(memory.charge(2, 6 * kMiB, 6 * kMiB, false), Answer::granted);
  EXPECT_EQ(memory.charge(1, 10 * kMiB, 16 * kMiB, false), Answer::granted);
  EXPECT_EQ(memory.charge(2, 10 * kMiB, 16 * kMiB, false), Answer::wait);
  EXPECT_EQ(memory.charge(3, 1000, 1000, false), Answer::granted) << "a small one is held up";
  memory.release(1, 16 * kMiB);
  EXPECT_FALSE(memory.is_held_by(1));
  EXPECT_EQ(memory.charge(2, 10 * kMiB, 16 * kMiB, false), Answer::granted);
}

TEST(TransactionMemory, TransactionsOfOneConnectionAreRefusedRatherThanWaitForEachOther) {
  TransactionMemory memory(16 * kMiB);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Answer::granted);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Answer::granted);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Answer::refused);
}

TEST(TransactionMemory, WhileMemoryIsScarceOnlyOneConnectionTakesMore) {
  TransactionMemory memory(16 * kMiB);
  EXPECT_EQ(memory.charge(1, 1000, 1000, true), Answer::granted);
  EXPECT_EQ(memory.charge(2, 1000, 1000, true), Answer::wait);
  memory.release(1, 1000);
  EXPECT_EQ(memory.charge(2, 1000, 1000, true), Answer::granted);
}

}  // namespace
}  // namespace waybill::server
