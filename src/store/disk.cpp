#include "store/disk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "base/descriptor.h"
#include "store/file_cache.h"
#include "store/page_cache.h"
#include "store/reserve.h"

namespace waybill::store {
namespace {

/// It is never removed, since two processes could then each lock a file of that name.
constexpr const char* kLockFile = "lock";

/// A shorter view is copied, since a mapping takes a whole page.
constexpr std::size_t kMappedBytesMin = 2048;
/// Half of what Linux allows a process by default (`vm.max_map_count`). Further views are copied.
constexpr std::size_t kMappingsMax = 32768;

Descriptor open_path(const std::string& path, int flags) {
  Descriptor opened(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (opened.get() < 0) refuse_with_errno("open", path);
  return opened;
}

class PosixFile final : public File {
 public:
  using Lease = FileCache::Lease;
  using MappingCount = std::shared_ptr<std::atomic<std::size_t>>;

  PosixFile(std::shared_ptr<FileCache::Entry> entry, MappingCount all_mappings)
      : entry_(std::move(entry)), all_mappings_(std::move(all_mappings)) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override {
    for (const auto mapping : mappings_) ::munmap(mapping.data(), mapping.size());
    *all_mappings_ -= mappings_.size();
  }

  std::size_t read(std::uint64_t position, std::span<char> out) override {
    const Lease fd = entry_->lease();
    const auto got = read_waiting(fd, position, out);
    if (refuses_nowait_) bypasses_cache_ = cached_bytes(fd->get(), position, got) < got;
    return got;
  }

  std::size_t read_cached(std::uint64_t position, std::span<char> out) override {
    const Lease fd = entry_->lease_if_cached();
    if (!fd) return 0;
    if (!refuses_nowait_) {
      const iovec part{out.data(), out.size()};
      const auto got = ::preadv2(fd->get(), &part, 1, static_cast<off_t>(position), RWF_NOWAIT);
      if (got >= 0) return static_cast<std::size_t>(got);
      if (errno == EAGAIN) return 0;
      refuses_nowait_ = true;
    }
    // What no read leaves in the cache would be deferred for ever.
    if (bypasses_cache_) return read(position, out);
    return read_waiting(fd, position, out.first(cached_bytes(fd->get(), position, out.size())));
  }

  void write(std::uint64_t position, std::span<const std::string_view> parts) override {
    const Lease fd = entry_->lease();
    for (auto part : parts) {
      while (!part.empty()) {
        const auto put =
            ::pwrite(fd->get(), part.data(), part.size(), static_cast<off_t>(position));
        if (put < 0) entry_->refuse("write");
        part.remove_prefix(static_cast<std::size_t>(put));
        position += static_cast<std::uint64_t>(put);
        entry_->set_unsynced(true);
        entry_->grow_to(position);
      }
    }
  }

  void sync() override {
    const Lease fd = entry_->lease();
    entry_->set_unsynced(false);
    if (::fdatasync(fd->get()) != 0) entry_->fail("sync");
  }

  void forgo_sync() override { entry_->set_unsynced(false); }

  void write_back(std::uint64_t position, std::size_t bytes) override {
    const Lease fd = entry_->lease();
    // An error is reported once, so the sync that follows would not see it.
    if (::sync_file_range(fd->get(), static_cast<off_t>(position), static_cast<off_t>(bytes),
                          SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) != 0) {
      entry_->fail("sync");
    }
  }

  void start_write_back(std::uint64_t position, std::size_t bytes) override {
    const Lease fd = entry_->lease();
    // The device's errors are left for the sync to find, but the file system's are reported here.
    if (::sync_file_range(fd->get(), static_cast<off_t>(position), static_cast<off_t>(bytes),
                          SYNC_FILE_RANGE_WRITE) != 0) {
      entry_->fail("sync");
    }
  }

  void resize(std::uint64_t bytes) override {
    const Lease fd = entry_->lease();
    const auto from = static_cast<off_t>(size());
    const auto to = static_cast<off_t>(bytes);
    int error = 0;
    if (to > from) {
      error = ::posix_fallocate(fd->get(), from, to - from);
    } else if (::ftruncate(fd->get(), to) != 0) {
      error = errno;
    }
    entry_->measure(fd);
    errno = error;
    if (error != 0) entry_->refuse("resize");
  }

  std::uint64_t size() override { return entry_->size(); }

  std::string_view map(std::uint64_t position, std::size_t bytes) override {
    if (bytes == 0) return {};
    const Lease fd = entry_->lease();
    if (bytes >= kMappedBytesMin && *all_mappings_ < kMappingsMax) {
      const std::size_t lead = position % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
      void* start = ::mmap(nullptr, lead + bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd->get(),
                           static_cast<off_t>(position - lead));
      if (start != MAP_FAILED) {
        ++*all_mappings_;
        return {mappings_.emplace_back(static_cast<char*>(start), lead + bytes).data() + lead,
                bytes};
      }
    }
    std::vector<char>& copy = copies_.emplace_back(bytes);
    (void)read_waiting(fd, position, copy);
    return {copy.data(), bytes};
  }

 private:
  std::size_t read_waiting(const Lease& fd, std::uint64_t position, std::span<char> out) {
    std::size_t done = 0;
    while (done < out.size()) {
      const auto got = ::pread(fd->get(), out.data() + done, out.size() - done,
                               static_cast<off_t>(position + done));
      if (got < 0) entry_->fail("read");
      if (got == 0) {
        // Somebody else may have cut it short.
        if (position + done < size()) entry_->measure(fd);
        break;
      }
      done += static_cast<std::size_t>(got);
    }
    return done;
  }

  std::shared_ptr<FileCache::Entry> entry_;
  MappingCount all_mappings_;
  std::vector<std::span<char>> mappings_;
  std::vector<std::vector<char>> copies_;
  std::atomic<bool> refuses_nowait_ = false;  ///< As overlayfs, tmpfs and FUSE do.
  std::atomic<bool> bypasses_cache_ = false;  ///< The last read did not stay in the page cache.
};

class PosixDisk final : public Disk {
 public:
  /// `access` is `O_RDWR` or `O_RDONLY`.
  PosixDisk(std::string path, int access, std::size_t descriptors_max)
      : path_(std::move(path)),
        access_(access),
        files_(std::make_shared<FileCache>(path_, access, descriptors_max)),
        fd_(open_path(path_, O_RDONLY | O_DIRECTORY)) {
    const bool writes = access_ == O_RDWR;
    if (writes && ::access(path_.c_str(), W_OK | X_OK) != 0) {
      fail_with_errno("write to the data directory", path_);
    }
    // Network file systems pass on only a file's lock. The directory's holds on this machine even
    // where that file is missing.
    lock(fd_);
    const std::string lock_path = path_ + "/" + kLockFile;
    if (!writes && !std::filesystem::exists(lock_path)) return;
    lock_file_ = open_path(lock_path, writes ? O_RDWR | O_CREAT : O_RDONLY);
    lock(lock_file_);
    if (writes) files_->adopt_orphans();
  }

  std::vector<std::string> list() override {
    auto names = files_->list();
    std::erase(names, kLockFile);
    return names;
  }

  std::shared_ptr<File> open(const std::string& name) override {
    return std::make_shared<PosixFile>(files_->open(name), mappings_);
  }

  std::shared_ptr<File> create(const std::string& name) override {
    remove(name);
    return std::make_shared<PosixFile>(files_->open(name, O_CREAT | O_EXCL), mappings_);
  }

  void rename(const std::string& from, const std::string& to) override { files_->rename(from, to); }
  void remove(const std::string& name) override { files_->remove(name); }

  void sync() override {
    if (::fsync(fd_.get()) != 0) fail_with_errno("sync", path_);
  }

  std::uint64_t free_bytes() override {
    struct statvfs status{};
    if (::fstatvfs(fd_.get(), &status) != 0) fail_with_errno("examine", path_);
    return status.f_bavail * status.f_frsize;
  }

  bool has_orphans() override { return files_->has_unheld_orphans(); }
  void remove_orphans() override { files_->remove_unheld_orphans(); }

 private:
  void lock(const Descriptor& holder) const {
    if (::flock(holder.get(), (access_ == O_RDWR ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) return;
    if (errno != EWOULDBLOCK) fail_with_errno("lock the data directory", path_);
    throw StoreError(
        fmt::format("the data directory {} is locked: another process uses it", path_));
  }

  std::string path_;
  int access_;
  std::shared_ptr<FileCache> files_;
  PosixFile::MappingCount mappings_ = std::make_shared<std::atomic<std::size_t>>();
  Descriptor fd_;  ///< Not the cache's, which files may keep after the lock is to end.
  Descriptor lock_file_;
};

/// Each new directory's name is synced, or a power cut could take the whole store with it.
void make_directory(const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return;
  const auto parent = path.parent_path();
  make_directory(parent);
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    fail_with_errno("create the data directory", path.native());
  }
  sync_directory(parent);
}

}  // namespace

void sync_directory(const std::string& path) {
  if (::fsync(open_path(path, O_RDONLY).get()) != 0) fail_with_errno("sync", path);
}

std::unique_ptr<Disk> open_directory(const std::string& path, std::size_t descriptors_max) {
  make_directory(std::filesystem::absolute(path));
  return with_reserve(std::make_shared<PosixDisk>(path, O_RDWR, descriptors_max));
}

std::unique_ptr<Disk> read_directory(const std::string& path) {
  return std::make_unique<PosixDisk>(path, O_RDONLY, kDefaultDescriptorsMax);
}

Damage::Damage(std::string finding)
    : StoreError(fmt::format(
          "the data directory is damaged: {}; restore a backup, or see `waybill repair`", finding)),
      finding_(std::move(finding)) {}

void report_damage(std::string_view file, std::string_view what) {
  throw Damage(fmt::format("{} {}", file, what));
}

}  // namespace waybill::store
