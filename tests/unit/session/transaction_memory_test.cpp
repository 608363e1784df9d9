#include "session/transaction_memory.h"

#include <gtest/gtest.h>

namespace waybill::session {
namespace {

constexpr std::uint64_t kMiB = 1U << 20U;

TEST(TransactionMemory, PastTheAllowanceOneConnectionAtATimeGoesOn) {
  Ledger ledger(64 * kMiB, 1024);
  TransactionMemory memory(ledger);
  EXPECT_EQ(memory.charge(1, 6 * kMiB, 6 * kMiB, false), Admission::admitted);
  EXPECT_EQ(memory.charge(2, 6 * kMiB, 6 * kMiB, false), Admission::admitted);
  EXPECT_EQ(memory.charge(1, 10 * kMiB, 16 * kMiB, false), Admission::admitted);
  EXPECT_EQ(memory.charge(2, 10 * kMiB, 16 * kMiB, false), Admission::later);
  EXPECT_EQ(memory.charge(3, 1000, 1000, false), Admission::admitted) << "a small one is held up";
  memory.release(1, 16 * kMiB);
  EXPECT_FALSE(memory.is_held_by(1));
  EXPECT_EQ(memory.charge(2, 10 * kMiB, 16 * kMiB, false), Admission::admitted);
}

TEST(TransactionMemory, TransactionsOfOneConnectionAreRefusedRatherThanWaitForEachOther) {
  Ledger ledger(64 * kMiB, 1024);
  TransactionMemory memory(ledger);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Admission::admitted);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Admission::admitted);
  EXPECT_EQ(memory.charge(1, 12 * kMiB, 12 * kMiB, false), Admission::refused);
}

TEST(TransactionMemory, WhileMemoryIsScarceOnlyOneConnectionTakesMore) {
  Ledger ledger(64 * kMiB, 1024);
  TransactionMemory memory(ledger);
  EXPECT_EQ(memory.charge(1, 1000, 1000, true), Admission::admitted);
  EXPECT_EQ(memory.charge(2, 1000, 1000, true), Admission::later);
  memory.release(1, 1000);
  EXPECT_EQ(memory.charge(2, 1000, 1000, true), Admission::admitted);
}

}  // namespace
}  // namespace waybill::session
