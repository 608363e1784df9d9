// A copy of the data directory as of one instant, as a tar archive.

#include <algorithm>
#include <memory>

#include "admin/call.h"
#include "admin/tar.h"

namespace waybill::admin {
namespace {

constexpr std::uint64_t kBackupPieceBytes = 128U << 10U;

class Archive {
 public:
  explicit Archive(std::vector<store::PinnedFile> files) : files_(std::move(files)) {}

  [[nodiscard]] std::uint64_t total_bytes() const {
    std::uint64_t total = kTarEndBytes;
    for (const store::PinnedFile& file : files_) {
      total += kTarBlockBytes + file.bytes + tar_padding(file.bytes);
    }
    return total;
  }

  [[nodiscard]] std::string next_piece() {
    if (files_.empty()) {
      return std::string(kTarEndBytes, '\0');
    }
    const store::PinnedFile& file = files_.back();
    std::string piece = position_ == 0 ? tar_header({file.name, file.bytes}) : "";
    const std::size_t bytes = std::min(kBackupPieceBytes, file.bytes - position_);
    piece.resize(piece.size() + bytes);
    if (file.read(position_, std::span(piece).last(bytes)) != bytes) {
      throw std::runtime_error(fmt::format("'{}' ended early during a backup", file.name));
    }
    position_ += bytes;
    if (position_ == file.bytes) {
      piece.append(tar_padding(file.bytes), '\0');
      files_.pop_back();  // The store may now give its space back.
      position_ = 0;
    }
    return piece;
  }

 private:
  std::vector<store::PinnedFile> files_;
  std::uint64_t position_ = 0;
};

http::Response stream_backup(const Call& call) {
  std::shared_ptr<Archive> archive;
  // Acks that nobody has waited for are made safe first, so that the copy has them too.
  call.core.change([] {});
  call.core.look([&] { archive = std::make_shared<Archive>(call.broker().store().pin_files()); });
  return {.content_type = "application/x-tar",
          .stream = {{archive->total_bytes(), [archive] { return archive->next_piece(); }}}};
}

}  // namespace

Endpoints backup_endpoints() { return {{"POST", "backup", Role::administrator, stream_backup}}; }

}  // namespace waybill::admin
