#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/disk.h"
#include "store/file_names.h"
#include "store/formats.h"
#include "store/workers.h"

namespace waybill::store {

/// The store's slow work. A job that the disk refuses is kept and tried again, so it must be safe
/// to repeat. Any other failure ends the broker.
class Jobs {
 public:
  Jobs(Disk& disk, Workers& workers) : disk_(disk), workers_(workers) {}

  /// `output` names a file to remove if the job is refused, so that it does not hold the space.
  void run(JobKind kind, Workers::Work work, std::function<void()> done, std::string output = {});

  /// For work that can be left undone: it is not tried again, and `done` is told if it worked.
  void try_once(JobKind kind, Workers::Work work, std::function<void(bool)> done,
                std::string output = {});

  /// Removes a file. The worker also lets go of it, which may be what takes the time.
  void remove(std::string name, std::shared_ptr<File> file = nullptr);

  /// The same for a file that has lost its name already.
  void let_go(std::shared_ptr<File> file);
  void remove_orphans();
  /// Whether space is about to come back.
  [[nodiscard]] bool removing() const { return removing_ > 0; }

  void retry_refused();
  /// How many jobs have ended.
  [[nodiscard]] std::uint64_t ended() const { return ended_; }

  /// Why the disk is refusing work; empty if it is not.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// A number that no file of the directory has had since the start.
  [[nodiscard]] std::uint64_t new_file_number() { return ++last_file_number_; }
  void saw_file_number(std::uint64_t number) {
    last_file_number_ = std::max(last_file_number_, number);
  }

  [[nodiscard]] Disk& disk() { return disk_; }

  /// The format in which to write. Any thread may ask.
  [[nodiscard]] std::uint16_t format() const { return format_; }
  void set_format(std::uint16_t format) { format_ = format; }

  /// Long jobs look at this from their workers, and give up.
  std::atomic<bool> stopping = false;

 private:
  struct Job {
    JobKind kind{};
    Workers::Work work;
    std::function<void()> done;
    std::string output;
    bool refused = false;
  };

  void run_removal(Workers::Work work);
  void submit(const std::shared_ptr<Job>& job);
  void finish(const std::shared_ptr<Job>& job, const std::exception_ptr& error);

  Disk& disk_;
  Workers& workers_;
  std::vector<std::shared_ptr<Job>> waiting_;
  std::size_t refused_ = 0;
  std::size_t removing_ = 0;
  std::uint64_t ended_ = 0;
  std::string trouble_;
  std::atomic<std::uint16_t> format_ = newest_format();
  std::uint64_t last_file_number_ = 0;
};

}  // namespace waybill::store
