#include "cli/migrate/progress.h"

#include <condition_variable>
#include <utility>

#include "cli/framework/output.h"

namespace waybill::cli {

void MigrationProgress::update(const Holding& holding,
                               const std::function<void(Carried&)>& change) {
  const std::lock_guard lock(mutex_);
  change(carried_[holding.key()]);
}

void MigrationProgress::set_cause(const Holding& holding, std::string_view stays_because) {
  update(holding, [stays_because](Carried& carried) { carried.stays_because = stays_because; });
}

CarriedByHolder MigrationProgress::carried() const {
  const std::lock_guard lock(mutex_);
  return carried_;
}

std::uint64_t MigrationProgress::moved() const {
  const std::lock_guard lock(mutex_);
  std::uint64_t total = 0;
  for (const auto& [name, carried] : carried_) total += carried.moved;
  return total;
}

void MigrationProgress::fail(std::string reason) {
  if (const std::lock_guard lock(mutex_); failure_.empty()) failure_ = std::move(reason);
  end_.request_stop();
}

std::string MigrationProgress::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void MigrationProgress::complain(const std::string& trouble) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_trouble_, trouble) != trouble) print_error(trouble + "; trying again");
}

void MigrationProgress::sleep_for(std::chrono::milliseconds span) const {
  std::unique_lock lock(mutex_);
  std::condition_variable_any().wait_for(lock, end_.get_token(), span, [] { return false; });
}

}  // namespace waybill::cli
