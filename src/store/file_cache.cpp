#include "store/file_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "store/disk.h"

namespace waybill::store {
namespace {

constexpr std::string_view kOrphanSuffix = ".orphan";

std::string orphan_name(std::uint64_t number) {
  return fmt::format("{:010}{}", number, kOrphanSuffix);
}
std::uint64_t orphan_number(const std::string& name) {
  return std::strtoull(name.c_str(), nullptr, 10);
}
bool is_orphan(const std::string& name) {
  return name.ends_with(kOrphanSuffix) && name == orphan_name(orphan_number(name));
}

std::vector<std::string> names_in(const std::string& path) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

std::string describe_error(int error, std::string_view action, std::string_view path) {
  return fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(error));
}

[[noreturn]] void refuse_with(int error, std::string_view action, std::string_view path) {
  if (error == ENOSPC || error == EDQUOT) throw DiskFull(describe_error(error, action, path));
  throw DiskRefusal(describe_error(error, action, path));
}

}  // namespace

void refuse_with_errno(std::string_view action, std::string_view path) {
  refuse_with(errno, action, path);
}

void fail_with_errno(std::string_view action, std::string_view path) {
  throw StoreError(describe_error(errno, action, path));
}

FileCache::Entry::~Entry() {
  const std::lock_guard lock(cache_->mutex_);
  if (is_linked()) cache_->open_.erase(cache_->open_.iterator_to(*this));
  const auto named = cache_->entries_.find(name_);
  if (named != cache_->entries_.end() && named->second.expired()) cache_->entries_.erase(named);
  if (is_orphan(name_)) cache_->unheld_orphans_.push_back(name_);
}

FileCache::Lease FileCache::Entry::find_lease() {
  const std::lock_guard lock(cache_->mutex_);
  auto& open = cache_->open_;
  if (descriptor_) open.splice(open.end(), open, open.iterator_to(*this));
  return descriptor_;
}

FileCache::Lease FileCache::Entry::keep(Descriptor opened) {
  const auto offered = std::make_shared<const Descriptor>(std::move(opened));
  std::vector<Lease> to_close;
  const std::lock_guard lock(cache_->mutex_);
  if (descriptor_) return descriptor_;
  while (cache_->open_.size() >= cache_->descriptors_max_ &&
         to_close.emplace_back(cache_->evict())) {
  }
  cache_->open_.push_back(*this);
  return descriptor_ = offered;
}

FileCache::Lease FileCache::Entry::reopen() {
  while (true) {
    Descriptor opened(
        ::openat(cache_->directory_.get(), name_.c_str(), cache_->access_ | O_CLOEXEC));
    if (opened.get() >= 0) return keep(std::move(opened));
    const int error = errno;
    if (error == ENOENT) report_damage(name_, "is missing");
    Lease to_close;
    if (error == EMFILE || error == ENFILE) {
      const std::lock_guard lock(cache_->mutex_);
      to_close = cache_->evict();
    }
    if (!to_close) refuse_with(error, "open", path());
  }
}

FileCache::Lease FileCache::Entry::lease() {
  if (Lease found = find_lease()) return found;
  const std::shared_lock names(cache_->renaming_);
  if (Lease found = find_lease()) return found;
  just_opened_ = true;
  return reopen();
}

FileCache::Lease FileCache::Entry::lease_if_cached() {
  if (Lease found = find_lease()) return found;
  const std::shared_lock names(cache_->renaming_, std::try_to_lock);
  if (!names || name_.empty()) return nullptr;
  open_how how{.flags = static_cast<std::uint64_t>(cache_->access_ | O_CLOEXEC),
               .resolve = RESOLVE_CACHED};
  Descriptor opened(static_cast<int>(
      ::syscall(SYS_openat2, cache_->directory_.get(), name_.c_str(), &how, sizeof how)));
  if (opened.get() >= 0) return keep(std::move(opened));
  // Some file systems never vouch for a name, and a read would then be deferred for ever.
  if (errno == EAGAIN && !just_opened_.exchange(false)) return nullptr;
  return reopen();
}

void FileCache::Entry::grow_to(std::uint64_t size) {
  for (auto known = size_.load(); known < size && !size_.compare_exchange_weak(known, size);) {
  }
}

void FileCache::Entry::measure(const Lease& lease) {
  struct stat status{};
  auto known = size_.load();
  if (::fstat(lease->get(), &status) != 0) fail("examine");
  // A write that has ended meanwhile knows better.
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (!size_.compare_exchange_strong(known, size)) grow_to(size);
}

std::string FileCache::Entry::path() const {
  const std::lock_guard lock(cache_->mutex_);
  return cache_->path_of(name_);
}

void FileCache::Entry::refuse(std::string_view action) const {
  const int error = errno;
  refuse_with(error, action, path());
}

void FileCache::Entry::fail(std::string_view action) const {
  const int error = errno;
  throw StoreError(describe_error(error, action, path()));
}

FileCache::FileCache(std::string path, int access, std::size_t descriptors_max)
    : path_(std::move(path)),
      access_(access),
      descriptors_max_(descriptors_max),
      directory_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (directory_.get() < 0) refuse_with_errno("open", path_);
}

std::vector<std::string> FileCache::list() const {
  auto names = names_in(path_);
  std::erase_if(names, is_orphan);
  return names;
}

FileCache::Lease FileCache::evict() {
  const auto idle = std::ranges::find_if(open_, [](const Entry& entry) {
    return entry.descriptor_.use_count() == 1 && !entry.unsynced_ && !entry.name_.empty();
  });
  if (idle == open_.end()) return nullptr;
  Lease lease = std::move(idle->descriptor_);
  open_.erase(idle);
  return lease;
}

std::shared_ptr<FileCache::Entry> FileCache::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<FileCache::Entry> FileCache::open(const std::string& name, int flags) {
  const std::shared_lock names(renaming_);
  Descriptor opened(::openat(directory_.get(), name.c_str(), access_ | flags | O_CLOEXEC, 0600));
  if (const int error = errno; opened.get() < 0) refuse_with(error, "open", path_of(name));
  std::shared_ptr<Entry> entry;
  {
    const std::lock_guard lock(mutex_);
    entry = entries_[name].lock();
    if (!entry) entries_[name] = entry = std::make_shared<Entry>(shared_from_this(), name);
  }
  entry->measure(entry->keep(std::move(opened)));
  return entry;
}

void FileCache::rename(const std::string& from, const std::string& to) { displace(to, &from); }

void FileCache::remove(const std::string& name) { displace(name, nullptr); }

void FileCache::displace(const std::string& name, const std::string* replacement) {
  const int in = directory_.get();
  // Freeing a file's blocks is slow. This puts it off until the names are unlocked.
  const Descriptor last_use(::openat(in, name.c_str(), O_PATH | O_CLOEXEC));
  const std::lock_guard names(renaming_);
  const auto held = find(name);
  const auto moved = replacement != nullptr ? find(*replacement) : nullptr;

  std::string orphan = held ? orphan_name(++last_orphan_) : "";
  Lease instead_of_name;
  if (held && ::linkat(in, name.c_str(), in, orphan.c_str(), 0) != 0) {
    if (errno != ENOENT) instead_of_name = held->reopen();
    orphan.clear();
  }
  const bool done = replacement != nullptr
                        ? ::renameat(in, replacement->c_str(), in, name.c_str()) == 0
                        : ::unlinkat(in, name.c_str(), 0) == 0 || errno == ENOENT;
  if (!done) {
    const int error = errno;
    if (!orphan.empty()) ::unlinkat(in, orphan.c_str(), 0);
    refuse_with(error, replacement != nullptr ? "rename" : "remove",
                path_of(replacement != nullptr ? *replacement : name));
  }

  const std::lock_guard lock(mutex_);
  entries_.erase(name);
  if (held) held->name_ = orphan;
  if (!moved) return;
  entries_.erase(*replacement);
  entries_[moved->name_ = name] = moved;
}

void FileCache::adopt_orphans() {
  for (const std::string& name : names_in(path_)) {
    if (!is_orphan(name)) continue;
    last_orphan_ = std::max(last_orphan_, orphan_number(name));
    unheld_orphans_.push_back(name);
  }
}

bool FileCache::has_unheld_orphans() {
  const std::lock_guard lock(mutex_);
  return !unheld_orphans_.empty();
}

void FileCache::remove_unheld_orphans() {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    names.swap(unheld_orphans_);
  }
  // One that cannot be removed is found again by the next start.
  for (const std::string& name : names) ::unlinkat(directory_.get(), name.c_str(), 0);
}

}  // namespace waybill::store
