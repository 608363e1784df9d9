#include "store/reserve.h"

#include <algorithm>

#include "store/recovery.h"

namespace waybill::store {
namespace {

/// File systems hand out whole blocks, and need a few for themselves.
constexpr std::uint64_t kDrawBytesMin = 16U << 10U;

/// Files keep this, since they may outlive their disk.
struct ReservedDirectory {
  explicit ReservedDirectory(std::shared_ptr<Disk> plain)
      : disk(std::move(plain)), reserve(*disk) {}

  template <typename Operation>
  void drawing(std::uint64_t bytes, const Operation& operation) {
    for (;; bytes = 2 * std::max(bytes, kDrawBytesMin)) {
      try {
        operation();
        return reserve.note_success();
      } catch (const DiskFull&) {
        if (!reserve.draw(bytes)) throw;
      }
    }
  }

  std::shared_ptr<Disk> disk;
  Reserve reserve;
};

class DrawingFile final : public File {
 public:
  DrawingFile(std::shared_ptr<ReservedDirectory> directory, std::shared_ptr<File> file)
      : directory_(std::move(directory)), file_(std::move(file)) {}

  void write(std::uint64_t position, std::span<const std::string_view> parts) override {
    std::uint64_t bytes = 0;
    for (const auto part : parts) bytes += part.size();
    directory_->drawing(bytes, [&] { file_->write(position, parts); });
  }

  std::size_t read(std::uint64_t position, std::span<char> out) override {
    return file_->read(position, out);
  }
  std::size_t read_cached(std::uint64_t position, std::span<char> out) override {
    return file_->read_cached(position, out);
  }
  void sync() override { file_->sync(); }
  void forgo_sync() override { file_->forgo_sync(); }
  void start_write_back(std::uint64_t position, std::size_t bytes) override {
    file_->start_write_back(position, bytes);
  }
  void write_back(std::uint64_t position, std::size_t bytes) override {
    file_->write_back(position, bytes);
  }
  void resize(std::uint64_t bytes) override { file_->resize(bytes); }
  std::uint64_t size() override { return file_->size(); }
  std::string_view map(std::uint64_t position, std::size_t bytes) override {
    return file_->map(position, bytes);
  }

 private:
  std::shared_ptr<ReservedDirectory> directory_;
  std::shared_ptr<File> file_;
};

class DrawingDisk final : public Disk {
 public:
  explicit DrawingDisk(std::shared_ptr<Disk> disk)
      : directory_(std::make_shared<ReservedDirectory>(std::move(disk))),
        disk_(*directory_->disk) {}

  std::vector<std::string> list() override {
    auto names = disk_.list();
    std::erase(names, Reserve::kFileName);
    return names;
  }
  std::shared_ptr<File> open(const std::string& name) override {
    return std::make_shared<DrawingFile>(directory_, disk_.open(name));
  }
  std::shared_ptr<File> create(const std::string& name) override {
    std::shared_ptr<File> file;
    directory_->drawing(0, [&] { file = disk_.create(name); });
    return std::make_shared<DrawingFile>(directory_, std::move(file));
  }
  void rename(const std::string& from, const std::string& to) override {
    directory_->drawing(0, [&] { disk_.rename(from, to); });
  }
  void remove(const std::string& name) override {
    directory_->drawing(0, [&] { disk_.remove(name); });
  }
  void sync() override { disk_.sync(); }
  std::uint64_t free_bytes() override { return disk_.free_bytes(); }
  bool has_orphans() override { return disk_.has_orphans(); }
  void remove_orphans() override { disk_.remove_orphans(); }
  Reserve* reserve() override { return &directory_->reserve; }

 private:
  std::shared_ptr<ReservedDirectory> directory_;
  Disk& disk_;
};

}  // namespace

Reserve::Reserve(Disk& disk) : disk_(disk) {
  if (std::ranges::count(disk.list(), kFileName) == 0) return;
  file_ = disk.open(kFileName);
  bytes_ = file_->size();
}

void Reserve::resize(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  try_resize(bytes);
}

bool Reserve::draw(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t before = bytes_;
  ++draws_;
  try_resize(before - std::min(before, bytes + kDrawBytesMin));
  exhausted_ = bytes_ >= before;
  return bytes_ < before;
}

void Reserve::try_resize(std::uint64_t bytes) {
  if (bytes == bytes_) return;
  try {
    if (!file_) file_ = disk_.create(kFileName);
    file_->resize(bytes);
  } catch (const Damage&) {
    file_.reset();  // Somebody has removed it, and the next resize makes another.
  } catch (const DiskRefusal&) {
    // The store goes on with as much as it has got.
  }
  bytes_ = file_ ? file_->size() : 0;
}

void erase_store(Disk& disk) {
  const std::vector<FileName> names = list_files(disk);
  for (const bool checkpoints : {true, false}) {
    for (const FileName& name : names) {
      if ((name.kind == FileKind::checkpoint) == checkpoints) disk.remove(name.text());
    }
    disk.sync();
  }
  disk.remove_orphans();
}

std::unique_ptr<Disk> with_reserve(std::shared_ptr<Disk> disk) {
  return std::make_unique<DrawingDisk>(std::move(disk));
}

}  // namespace waybill::store
