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
#include <system_error>

#include "base/descriptor.h"
#include "store/page_cache.h"

namespace waybill::store {
namespace {

/// It is never removed, since two processes could then each lock a file of that name.
constexpr const char* kLockFile = "lock";

template <typename Error>
[[noreturn]] void fail(std::string_view action, std::string_view path) {
  const auto cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot {} {}: {}", action, path, cause));
}

Descriptor open_path(const std::string& path, int flags) {
  Descriptor opened(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (opened.get() < 0) fail<DiskRefusal>("open", path);
  return opened;
}

class PosixFile final : public File {
 public:
  PosixFile(std::string path, int flags) : path_(std::move(path)), fd_(open_path(path_, flags)) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override {
    for (const auto mapping : mappings_) ::munmap(mapping.data(), mapping.size());
  }

  std::size_t read(std::uint64_t position, std::span<char> out) override {
    const auto got = read_waiting(position, out);
    if (refuses_nowait_) bypasses_cache_ = cached_bytes(fd_.get(), position, got) < got;
    return got;
  }

  std::size_t read_cached(std::uint64_t position, std::span<char> out) override {
    if (!refuses_nowait_) {
      const iovec part{out.data(), out.size()};
      const auto got = ::preadv2(fd_.get(), &part, 1, static_cast<off_t>(position), RWF_NOWAIT);
      if (got >= 0) return static_cast<std::size_t>(got);
      if (errno == EAGAIN) return 0;
      refuses_nowait_ = true;
    }
    // What no read leaves in the cache would be deferred for ever.
    if (bypasses_cache_) return read(position, out);
    return read_waiting(position, out.first(cached_bytes(fd_.get(), position, out.size())));
  }

  void write(std::uint64_t position, std::span<const std::string_view> parts) override {
    for (auto part : parts) {
      while (!part.empty()) {
        const auto put =
            ::pwrite(fd_.get(), part.data(), part.size(), static_cast<off_t>(position));
        if (put < 0) fail<DiskRefusal>("write", path_);
        part.remove_prefix(static_cast<std::size_t>(put));
        position += static_cast<std::uint64_t>(put);
      }
    }
  }

  void sync() override {
    if (::fdatasync(fd_.get()) != 0) fail<StoreError>("sync", path_);
  }

  void write_back(std::uint64_t position, std::size_t bytes) override {
    // An error is reported once, so the sync that follows would not see it.
    if (::sync_file_range(fd_.get(), static_cast<off_t>(position), static_cast<off_t>(bytes),
                          SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) != 0) {
      fail<StoreError>("sync", path_);
    }
  }

  std::uint64_t size() override {
    struct stat status{};
    if (::fstat(fd_.get(), &status) != 0) fail<StoreError>("examine", path_);
    return static_cast<std::uint64_t>(status.st_size);
  }

  std::string_view map(std::uint64_t position, std::size_t bytes) override {
    if (bytes == 0) return {};
    const std::size_t lead = position % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    void* start = ::mmap(nullptr, lead + bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd_.get(),
                         static_cast<off_t>(position - lead));
    if (start == MAP_FAILED) fail<DiskRefusal>("map", path_);
    mappings_.emplace_back(static_cast<char*>(start), lead + bytes);
    return {mappings_.back().data() + lead, bytes};
  }

 private:
  std::size_t read_waiting(std::uint64_t position, std::span<char> out) {
    std::size_t done = 0;
    while (done < out.size()) {
      const auto got = ::pread(fd_.get(), out.data() + done, out.size() - done,
                               static_cast<off_t>(position + done));
      if (got == 0) break;
      if (got < 0) fail<StoreError>("read", path_);
      done += static_cast<std::size_t>(got);
    }
    return done;
  }

  std::string path_;
  Descriptor fd_;
  std::vector<std::span<char>> mappings_;
  std::atomic<bool> refuses_nowait_ = false;  ///< As overlayfs, tmpfs and FUSE do.
  std::atomic<bool> bypasses_cache_ = false;  ///< The last read did not stay in the page cache.
};

class PosixDisk final : public Disk {
 public:
  /// `access` is `O_RDWR` or `O_RDONLY`.
  PosixDisk(std::string path, int access)
      : path_(std::move(path)), access_(access), fd_(open_path(path_, O_RDONLY | O_DIRECTORY)) {
    const bool writes = access_ == O_RDWR;
    if (writes && ::access(path_.c_str(), W_OK | X_OK) != 0) {
      fail<StoreError>("write to the data directory", path_);
    }
    // Network file systems pass on only a file's lock. The directory's holds on this machine even
    // where that file is missing.
    lock(fd_);
    if (!writes && !std::filesystem::exists(path_of(kLockFile))) return;
    lock_file_ = open_path(path_of(kLockFile), writes ? O_RDWR | O_CREAT : O_RDONLY);
    lock(lock_file_);
  }

  std::vector<std::string> list() override {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      if (entry.path().filename() != kLockFile) names.push_back(entry.path().filename());
    }
    return names;
  }

  std::shared_ptr<File> open(const std::string& name) override {
    return std::make_shared<PosixFile>(path_of(name), access_);
  }

  std::shared_ptr<File> create(const std::string& name) override {
    remove(name);
    return std::make_shared<PosixFile>(path_of(name), O_RDWR | O_CREAT | O_EXCL);
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::renameat(fd_.get(), from.c_str(), fd_.get(), to.c_str()) != 0) {
      fail<DiskRefusal>("rename", path_of(from));
    }
  }

  void remove(const std::string& name) override {
    if (::unlinkat(fd_.get(), name.c_str(), 0) != 0 && errno != ENOENT) {
      fail<DiskRefusal>("remove", path_of(name));
    }
  }

  void sync() override {
    if (::fsync(fd_.get()) != 0) fail<StoreError>("sync", path_);
  }

  std::uint64_t free_bytes() override {
    struct statvfs status{};
    if (::fstatvfs(fd_.get(), &status) != 0) fail<StoreError>("examine", path_);
    return status.f_bavail * status.f_frsize;
  }

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const { return path_ + "/" + name; }

  void lock(const Descriptor& holder) const {
    if (::flock(holder.get(), (access_ == O_RDWR ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) return;
    if (errno != EWOULDBLOCK) fail<StoreError>("lock the data directory", path_);
    throw StoreError(
        fmt::format("the data directory {} is locked: another process uses it", path_));
  }

  std::string path_;
  int access_;
  Descriptor fd_;
  Descriptor lock_file_;
};

/// Each new directory's name is synced, or a power cut could take the whole store with it.
void make_directory(const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return;
  const auto parent = path.parent_path();
  make_directory(parent);
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    fail<StoreError>("create the data directory", path.native());
  }
  sync_directory(parent);
}

}  // namespace

void sync_directory(const std::string& path) {
  if (::fsync(open_path(path, O_RDONLY).get()) != 0) fail<StoreError>("sync", path);
}

std::unique_ptr<Disk> open_directory(const std::string& path) {
  make_directory(std::filesystem::absolute(path));
  return std::make_unique<PosixDisk>(path, O_RDWR);
}

std::unique_ptr<Disk> read_directory(const std::string& path) {
  return std::make_unique<PosixDisk>(path, O_RDONLY);
}

Damage::Damage(std::string finding)
    : StoreError(fmt::format(
          "the data directory is damaged: {}; restore a backup, or see `waybill repair`", finding)),
      finding_(std::move(finding)) {}

void report_damage(std::string_view file, std::string_view what) {
  throw Damage(fmt::format("{} {}", file, what));
}

}  // namespace waybill::store
