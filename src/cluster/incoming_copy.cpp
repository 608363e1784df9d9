#include "cluster/incoming_copy.h"

#include <utility>

#include "cluster/data_directory.h"

namespace waybill::cluster {

IncomingCopy::IncomingCopy(store::Disk& disk, store::Workers& workers)
    : workers_(workers), shared_(std::make_shared<Shared>(Shared{disk})) {
  discard();
}

void IncomingCopy::discard() {
  submit(1, [](Shared& copy) {
    copy.file.reset();
    remove_incoming(copy.disk);
  });
}

void IncomingCopy::submit(std::uint64_t weight, std::function<void(Shared&)> work) {
  shared_->unwritten += weight;
  workers_.submit(
      store::JobKind::flush, [shared = shared_, work = std::move(work)] { work(*shared); },
      [shared = shared_, weight](const std::exception_ptr& error) {
        shared->unwritten -= weight;
        if (!shared->error) shared->error = error;
      });
}

void IncomingCopy::add(std::string_view name, std::string_view bytes) {
  if (shared_->error) std::rethrow_exception(shared_->error);
  if (!store::FileName::parse(name)) throw PeerError("it sent a file that is no part of a store");
  submit(bytes.size() + 1, [name = std::string(name), bytes = std::string(bytes)](Shared& copy) {
    if (name != copy.name) {
      if (copy.file) copy.file->sync();
      copy.file = copy.disk.create(std::string(kIncomingPrefix) + name);
      copy.name = name;
      copy.position = 0;
    }
    if (!bytes.empty()) copy.file->write(copy.position, bytes);
    copy.position += bytes.size();
  });
}

bool IncomingCopy::full() const { return shared_->unwritten > 32 * kPieceBytes; }

bool IncomingCopy::finish() {
  if (!std::exchange(finishing_, true)) {
    submit(1, [](Shared& copy) {
      if (copy.file) std::exchange(copy.file, nullptr)->sync();
      copy.disk.sync();
    });
  }
  if (shared_->error) std::rethrow_exception(shared_->error);
  return shared_->unwritten == 0;
}

}  // namespace waybill::cluster
