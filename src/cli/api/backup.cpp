#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "admin/tar.h"
#include "base/descriptor.h"
#include "base/units.h"
#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/private_file.h"
#include "cli/api/terminal.h"
#include "cli/framework/signals.h"

namespace waybill::cli {
namespace {

namespace fs = std::filesystem;

void sync_directory(const fs::path& path) {
  const std::string what = "cannot sync " + path.string();
  const Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), what);
  if (fsync(directory.get()) != 0) {
    throw_errno(what);
  }
}

/// Unpacks an archive beside its destination, and moves it there only when it is whole.
class Unpacker {
 public:
  explicit Unpacker(fs::path destination) : destination_(std::move(destination)) {
    fs::create_directories(destination_.parent_path());
    std::string name = destination_.string() + ".partial-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw_errno("cannot create " + name);
    }
    staging_ = name;
  }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
  }

  void take(std::string_view bytes) {
    while (!bytes.empty() && !ended_) {
      bytes.remove_prefix(file_ ? take_contents(bytes) : take_header(bytes));
    }
  }

  void finish() {
    if (!ended_) {
      throw Failure(kExitFailed, "the backup was cut short");
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging_)) {
      if (entry.is_directory()) {
        sync_directory(entry);
      }
    }
    sync_directory(staging_);
    fs::rename(staging_, destination_);
    sync_directory(destination_.parent_path());
  }

 private:
  std::size_t take_header(std::string_view bytes) {
    const std::string_view part = bytes.substr(0, padding_ + admin::kTarBlockBytes - head_.size());
    head_ += part;
    if (head_.size() == padding_ + admin::kTarBlockBytes) {
      begin_file(std::exchange(head_, {}).substr(padding_));
    }
    return part.size();
  }

  void begin_file(const std::string& block) {
    if (admin::is_tar_end(block)) {
      ended_ = true;
      return;
    }
    const auto entry = admin::read_tar_header(block);
    if (!entry) {
      throw Failure(kExitFailed, "the answer is not a Waybill backup");
    }
    fs::create_directories((staging_ / entry->name).parent_path());
    file_.emplace(staging_ / entry->name);
    left_ = entry->bytes;
    padding_ = admin::tar_padding(entry->bytes);
  }

  std::size_t take_contents(std::string_view bytes) {
    const std::string_view part = bytes.substr(0, left_);
    file_->write(part);
    left_ -= part.size();
    if (left_ == 0) {
      file_->finish();
      file_.reset();
    }
    return part.size();
  }

  fs::path destination_;
  fs::path staging_;
  std::string head_;  ///< The last file's padding and the next one's header, so far.
  std::size_t padding_ = 0;
  std::optional<PrivateFile> file_;
  std::uint64_t left_ = 0;
  bool ended_ = false;
};

int back_up(const Api& api, const std::string& directory) {
  const fs::path destination = (fs::weakly_canonical(fs::absolute(directory)) / "").parent_path();
  if (fs::exists(destination) && !(fs::is_directory(destination) && fs::is_empty(destination))) {
    return fail("'{}' already exists; a backup needs a new or empty directory", directory);
  }
  const std::stop_token stop = stop_on_signals();
  Unpacker unpacker(destination);
  std::uint64_t copied = 0;
  {
    Progress progress;
    api.download({.method = "POST", .path = {"backup"}}, [&](auto bytes, std::uint64_t total) {
      if (stop.stop_requested()) {
        throw Failure(kExitFailed, "interrupted; no backup was made");
      }
      unpacker.take(bytes);
      copied += bytes.size();
      if (progress.due()) {
        progress.show(fmt::format("{} of {}", format_bytes(copied), format_bytes(total)));
      }
    });
  }
  unpacker.finish();
  api.report({{"directory", destination.string()}, {"bytes", copied}},
             fmt::format("Copied {} to {}.", format_bytes(copied), destination.string()));
  return kExitOk;
}

}  // namespace

Command backup_command() {
  auto directory = std::make_shared<std::string>();
  return with_api(
      {.name = "backup",
       .summary = "Copy a running broker's data as of one instant",
       .details = "The copy is a data directory, with all that was confirmed before it began. A "
                  "broker changes the directory that it serves, so restore from a copy of it.",
       .examples = {"waybill backup backups/monday",
                    "cp -a backups/monday restored && sync && waybill serve --data restored"},
       .positionals = {{"directory", directory.get(), "A new or empty directory", "", true}}},
      [directory](const Api& api) { return back_up(api, *directory); });
}

}  // namespace waybill::cli
