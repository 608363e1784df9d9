#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"

namespace waybill::store {

/// Lends descriptors for the files of one directory, and keeps only the most recently used open.
///
/// The others are opened again by name, so all changes of names go through here. A file that is
/// removed or replaced while somebody holds it lives on as an *orphan*, under a name of its own.
/// Any thread may call it.
class FileCache : public std::enable_shared_from_this<FileCache> {
 public:
  /// Its descriptor stays open while this is held.
  using Lease = std::shared_ptr<const Descriptor>;

  /// One file, whatever its name is by now.
  class Entry : public boost::intrusive::list_base_hook<> {
   public:
    Entry(std::shared_ptr<FileCache> cache, std::string name)
        : cache_(std::move(cache)), name_(std::move(name)) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    [[nodiscard]] Lease lease();
    /// Null if opening the file would wait for the device.
    [[nodiscard]] Lease lease_if_cached();

    /// The kernel reports a failed write only to descriptors that were open at the time, so an
    /// unsynced file is never closed. Set it while holding a lease.
    void set_unsynced(bool unsynced) { unsynced_ = unsynced; }

    /// Kept here so that asking needs no descriptor.
    [[nodiscard]] std::uint64_t size() const { return size_; }
    void grow_to(std::uint64_t size);
    void measure(const Lease& lease);

    /// Throws `errno` as a failure of `action` on this file.
    [[noreturn]] void refuse(std::string_view action) const;
    [[noreturn]] void fail(std::string_view action) const;

   private:
    friend class FileCache;

    [[nodiscard]] Lease find_lease();
    [[nodiscard]] Lease keep(Descriptor opened);
    [[nodiscard]] Lease reopen();
    [[nodiscard]] std::string path() const;

    std::shared_ptr<FileCache> cache_;
    std::string name_;  ///< Empty for an orphan that only its descriptor keeps.
    Lease descriptor_;
    std::atomic<std::uint64_t> size_ = 0;
    std::atomic<bool> unsynced_ = false;
    std::atomic<bool> just_opened_ = false;
  };

  /// `access` is `O_RDWR` or `O_RDONLY`. Files in use or unsynced may exceed `descriptors_max`.
  FileCache(std::string path, int access, std::size_t descriptors_max);

  /// Leaves out the orphans.
  [[nodiscard]] std::vector<std::string> list() const;

  [[nodiscard]] std::shared_ptr<Entry> open(const std::string& name, int flags = 0);
  void rename(const std::string& from, const std::string& to);
  void remove(const std::string& name);

  /// Takes over the orphans of an earlier process. Requires the directory's lock.
  void adopt_orphans();
  [[nodiscard]] bool has_unheld_orphans();
  void remove_unheld_orphans();

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const { return path_ + "/" + name; }
  [[nodiscard]] std::shared_ptr<Entry> find(const std::string& name);
  [[nodiscard]] Lease evict();
  /// Removes `name`, or puts the file `replacement` in its place.
  void displace(const std::string& name, const std::string* replacement);

  std::string path_;
  int access_;
  std::size_t descriptors_max_;
  Descriptor directory_;

  std::shared_mutex
      renaming_;  ///< Held over system calls: shared to use a name, else to change it.
  std::uint64_t last_orphan_ = 0;

  std::mutex mutex_;  ///< Never held over a system call.
  std::map<std::string, std::weak_ptr<Entry>> entries_;
  boost::intrusive::list<Entry> open_;  ///< The least recently used first.
  std::vector<std::string> unheld_orphans_;
};

/// Throws `errno` as a `DiskRefusal`, which is a `DiskFull` if space is what lacks.
[[noreturn]] void refuse_with_errno(std::string_view action, std::string_view path);
/// Throws `errno` as a `StoreError`.
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view path);

}  // namespace waybill::store
