#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::store {

/// The store cannot go on: damage, a failed sync, or a directory that it must not use.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An operation failed and left nothing in doubt, as on a full disk. It may be tried again.
class DiskRefusal : public StoreError {
 public:
  using StoreError::StoreError;
};

/// A refusal for lack of space.
class DiskFull : public DiskRefusal {
 public:
  using DiskRefusal::DiskRefusal;
};

/// A file does not hold what was written to it.
class Damage : public StoreError {
 public:
  explicit Damage(std::string finding);

  /// The file and what is wrong with it, without the advice that `what` adds.
  [[nodiscard]] const std::string& finding() const { return finding_; }

 private:
  std::string finding_;
};

/// An open file. Any thread may call it, and it stays readable after it is renamed or removed.
/// Holding it costs no descriptor, unless it has writes that wait for a sync.
class File {
 public:
  virtual ~File() = default;

  /// Returns how many bytes were read, which is fewer than asked only at the end of the file.
  virtual std::size_t read(std::uint64_t position, std::span<char> out) = 0;

  /// Reads the leading part that needs no wait for the device, and returns its length.
  virtual std::size_t read_cached(std::uint64_t position, std::span<char> out) = 0;

  virtual void write(std::uint64_t position, std::span<const std::string_view> parts) = 0;
  void write(std::uint64_t position, std::string_view bytes) { write(position, {&bytes, 1}); }

  virtual void sync() = 0;
  /// For a file that need not outlast the process: no sync will follow the writes so far.
  virtual void forgo_sync() {}

  /// Cuts the file, or adds zeros for which space is set aside.
  virtual void resize(std::uint64_t bytes) = 0;

  /// Waits until the device has been given these bytes. That does not make them safe.
  virtual void write_back(std::uint64_t /*position*/, std::size_t /*bytes*/) {}

  /// Starts that, and does not wait. The next sync reports any failure.
  virtual void start_write_back(std::uint64_t /*position*/, std::size_t /*bytes*/) {}

  [[nodiscard]] virtual std::uint64_t size() = 0;

  /// A view of a part that will not be written again, valid while the file is open. A long one is
  /// backed by the page cache, so it does not count as the process's own memory.
  [[nodiscard]] virtual std::string_view map(std::uint64_t position, std::size_t bytes) = 0;

  /// Once the store has retired it, only those who still hold it keep its space from coming back.
  /// For the store's thread.
  void retire() { retired_ = true; }
  [[nodiscard]] std::uint64_t retired_bytes() { return retired_ ? size() : 0; }

 private:
  bool retired_ = false;
};

class Reserve;

/// One flat directory. A change of names is safe only after `sync`. Any thread may call it.
class Disk {
 public:
  virtual ~Disk() = default;

  [[nodiscard]] virtual std::vector<std::string> list() = 0;
  [[nodiscard]] virtual std::shared_ptr<File> open(const std::string& name) = 0;

  /// Makes an empty file, in place of any with that name.
  [[nodiscard]] virtual std::shared_ptr<File> create(const std::string& name) = 0;

  virtual void rename(const std::string& from, const std::string& to) = 0;

  /// A missing file is no error.
  virtual void remove(const std::string& name) = 0;

  virtual void sync() = 0;
  [[nodiscard]] virtual std::uint64_t free_bytes() = 0;

  /// Whether files that were removed while in use, and no longer are, still take up space.
  [[nodiscard]] virtual bool has_orphans() { return false; }
  virtual void remove_orphans() {}

  /// Null if it has none: see `with_reserve`.
  [[nodiscard]] virtual Reserve* reserve() { return nullptr; }
};

inline constexpr std::size_t kDefaultDescriptorsMax = 32;

/// Opens a data directory, making it if need be, and locks it against other processes, also those
/// of other machines. The lock's file is not listed. It has a reserve, and keeps about
/// `descriptors_max` files open however many are held.
[[nodiscard]] std::unique_ptr<Disk> open_directory(
    const std::string& path, std::size_t descriptors_max = kDefaultDescriptorsMax);

/// Opens one only for reading, and adds nothing to it. Its lock is shared with other readers.
[[nodiscard]] std::unique_ptr<Disk> read_directory(const std::string& path);

/// Makes the names in a directory safe.
void sync_directory(const std::string& path);

[[noreturn]] void report_damage(std::string_view file, std::string_view what);

}  // namespace waybill::store
