#include "cli/repair/repair.h"

#include <filesystem>
#include <memory>

#include "access/password.h"
#include "base/text.h"
#include "cli/commands.h"
#include "store/bytes.h"
#include "store/recovery.h"

namespace waybill::cli {
namespace {

struct RepairArguments {
  std::string data = "./waybill-data";
  std::string into;
};

/// The new directory gets its name only when it is complete, so half a salvage is never served.
repair::Report salvage_into(store::Disk& from, const std::string& name, WallTime now) {
  namespace fs = std::filesystem;
  const fs::path target = (fs::absolute(name) / "").lexically_normal().parent_path();
  const fs::path draft = target.native() + ".unfinished";
  for (const fs::path& path : {target, draft}) {
    if (!fs::exists(path)) continue;
    throw std::runtime_error(
        fmt::format("{} exists; remove it, or give --into another name", path.native()));
  }
  const auto log_id = store::load<std::uint64_t>(access::random_bytes(8).data());
  repair::Report report;
  try {
    report = repair::salvage(from, *store::open_directory(draft), {.log_id = log_id}, now);
  } catch (const store::StoreError&) {
    fs::remove_all(draft);
    throw;
  }
  fs::rename(draft, target);
  store::sync_directory(target.parent_path());
  return report;
}

int run_repair(const RepairArguments& arguments) {
  const auto disk = std::filesystem::is_directory(arguments.data)
                        ? store::read_directory(arguments.data)
                        : nullptr;
  if (!disk || !store::holds_store(*disk)) return fail("{} is no data directory", arguments.data);
  const auto now = floor<Duration>(std::chrono::system_clock::now());
  const bool salvaging = !arguments.into.empty();
  const repair::Report report =
      salvaging ? salvage_into(*disk, arguments.into, now) : repair::examine(*disk, now);

  for (const auto& finding : report.damage) fmt::print("damaged: {}\n", finding);
  for (const auto& loss : report.losses) fmt::print("lost: {}\n", printable(loss));
  fmt::print("{}: {} message{}\n", salvaging ? "salvaged" : "whole", report.messages,
             report.messages == 1 ? "" : "s");
  if (report.orphans > 0) {
    fmt::print("of those, {} have lost their queue or exchange, and go to the vhost '{}'\n",
               report.orphans, repair::kOrphanVhost);
  }
  if (salvaging || (report.damage.empty() && report.losses.empty())) return kExitOk;
  return fail("{} is damaged; add --into DIR to salvage what is whole", arguments.data);
}

}  // namespace

std::vector<Command> repair_commands() {
  const auto arguments = std::make_shared<RepairArguments>();
  return {{.name = "repair",
           .summary = "Check a data directory, and salvage what is whole",
           .details = "Stop the broker first. The data directory is only read. Without --into, the "
                      "status is 1 if anything is damaged.",
           .examples = {"waybill repair --data /var/lib/waybill",
                        "waybill repair --data /var/lib/waybill --into /var/lib/waybill-salvaged"},
           .options = {{"data", &arguments->data, "The data directory; also WAYBILL_DATA", "DIR",
                        false, true},
                       {"into", &arguments->into, "A new directory for what is whole", "DIR"}},
           .run = [arguments] { return run_repair(*arguments); }}};
}

}  // namespace waybill::cli
