#include "cluster/data_directory.h"

#include <algorithm>

#include "base/log.h"
#include "server/membership.h"
#include "store/recovery.h"

namespace waybill::cluster {
namespace {

constexpr const char* kMemberDraft = "cluster-member.new";
constexpr const char* kMarkFile = "cluster-mark";
constexpr Milliseconds kMarkEvery{100};

struct Mark {
  std::uint64_t id = 0;
  store::Offset committed{};
  std::uint32_t unused = 0;
  std::uint32_t checksum = 0;
};

Mark mark_of(std::uint64_t id, store::Offset committed) {
  Mark mark{id, committed};
  mark.checksum = store::own_checksum(mark);
  return mark;
}

bool has_file(store::Disk& disk, std::string_view name) {
  return std::ranges::count(disk.list(), name) != 0;
}

/// Zeros stand for what the file lacks.
template <store::Stored T>
T read_struct(store::File& file) {
  std::array<char, sizeof(T)> bytes{};
  file.read(0, bytes);
  return store::load<T>(bytes.data());
}

void write_identity(store::Disk& disk, Identity identity) {
  identity.checksum = store::own_checksum(identity);
  const auto file = disk.create(kMemberDraft);
  file->write(0, store::bytes_of(identity));
  file->sync();
  disk.rename(kMemberDraft, std::string(server::kMemberFile));
  disk.sync();
}

}  // namespace

void remove_incoming(store::Disk& disk) {
  for (const std::string& name : disk.list()) {
    if (name.starts_with(kIncomingPrefix)) disk.remove(name);
  }
}

DataDirectory::DataDirectory(store::Disk& disk, store::Workers& workers,
                             const store::Options& options, Random random)
    : disk_(disk), workers_(workers), options_(options), random_(std::move(random)) {
  options_.mirrored = true;
  // Confirms wait for the followers too, so this disk's sync brings no publisher back to wait for.
  identity_.id = random_();
  if (has_file(disk_, server::kMemberFile)) {
    auto saved = read_struct<Identity>(*disk_.open(std::string(server::kMemberFile)));
    if (!store::correct_struct(saved) || saved.format == 0) {
      log::warn("the file {} is damaged; this node needs a new copy", server::kMemberFile);
      identity_.standing = Identity::Standing::damaged;
    } else if (saved.format > store::newest_format()) {
      throw store::StoreError(unread_format("this release", saved.format));
    } else {
      identity_ = saved;
    }
  }
  on_saved(identity_);
  foreign_ = identity_.standing == Identity::Standing::newcomer && store::holds_store(disk_);
}

void DataDirectory::save(const Identity& identity) {
  await_save();
  write_identity(disk_, identity);
  on_saved(identity);
}

void DataDirectory::on_saved(const Identity& identity) {
  identity_ = identity;
  options_.format = std::max<std::uint32_t>(identity.format, store::kFormatVersion);
  if (store_) store_->mirror().set_format(*options_.format);
}

void DataDirectory::await_save() {
  while (saving_ && workers_.finish_one()) {
  }
}

bool DataDirectory::remembers(const Record& record) const {
  return identity_.cluster_id == record.cluster_id && identity_.version == record.version;
}

Identity DataDirectory::identity_with(const Record& record) const {
  Identity next = identity_;
  next.format = std::max<std::uint32_t>(next.format, record.format);
  next.cluster_id = record.cluster_id;
  next.epoch = record.epoch;
  next.version = record.version;
  next.stamp = record.stamps.back();
  return next;
}

bool DataDirectory::remember(const Record& record) {
  if (save_error_) std::rethrow_exception(std::exchange(save_error_, nullptr));
  if (saving_ || remembers(record)) return !saving_;
  saving_ = true;
  const Identity next = identity_with(record);
  workers_.submit(
      store::JobKind::prepare, [this, next] { write_identity(disk_, next); },
      [this, next](const std::exception_ptr& error) {
        saving_ = false;
        save_error_ = error;
        if (!error) on_saved(next);
      });
  return false;
}

void DataDirectory::take_part(const Record& record) {
  if (identity_.standing == Identity::Standing::member &&
      identity_.epoch < record.recovered_epoch && !record.has(identity_.id)) {
    forfeit("the cluster has been recovered from another node");
  }
  open();
  if (!remembers(record)) save(identity_with(record));
}

void DataDirectory::open() {
  if (opened_) return;
  finish_step();
  remove_incoming(disk_);
  if (foreign_) open_store();
  if (identity_.standing == Identity::Standing::member) {
    try {
      if (!store::holds_store(disk_)) store::report_damage("its log", "is missing");
      open_store();
    } catch (const store::Damage& damage) {
      forfeit(damage.what());
    }
  }
  opened_ = true;
}

void DataDirectory::open_store() {
  const store::Offset mark = read_mark();
  store_ = std::make_unique<store::Store>(disk_, workers_, options_);
  // A log that was cut short looks just like one with a torn tail.
  if (store_->end() < mark) store::report_damage("its log", "lacks confirmed messages");
  store_->mirror().set_mirrored(foreign_ ? store_->end() : mark);
}

store::Offset DataDirectory::read_mark() {
  mark_file_ = has_file(disk_, kMarkFile) ? disk_.open(kMarkFile) : disk_.create(kMarkFile);
  const auto mark = read_struct<Mark>(*mark_file_);
  const bool valid = mark.id == identity_.id && mark.checksum == store::own_checksum(mark);
  return marked_ = valid ? mark.committed : store::Offset{};
}

void DataDirectory::note_committed(Time now) {
  if (!store_ || marking_ || now < mark_at_ || store_->commit_offset() <= marked_) return;
  marking_ = true;
  mark_at_ = now + kMarkEvery;
  const Mark mark = mark_of(identity_.id, marked_ = store_->commit_offset());
  // If the write fails, an older mark stays, which is still true.
  workers_.submit(
      store::JobKind::prepare, [file = mark_file_, mark] { file->write(0, store::bytes_of(mark)); },
      [this](const std::exception_ptr&) { marking_ = false; });
}

void DataDirectory::found() {
  if (!store_) open_store();
  Identity next = identity_;
  next.standing = Identity::Standing::member;
  save(next);
  foreign_ = false;
}

void DataDirectory::close() {
  if (store_) store_->cancel_long_jobs();
  while (workers_.finish_one()) {
  }
  store_.reset();
  save_error_ = nullptr;
  opened_ = false;
}

void DataDirectory::cut(store::Offset end) {
  begin_step(Identity::Step::cut, {.log_id = store_->mirror().log_id(), .offset = end});
}

void DataDirectory::install_incoming() { begin_step(Identity::Step::remove_old); }

void DataDirectory::begin_step(Identity::Step step, const store::LogEnd& cut) {
  close();
  Identity next = identity_;
  next.standing = Identity::Standing::member;
  next.step = step;
  next.cut = cut;
  save(next);
  open();
}

void DataDirectory::finish_step() {
  using Step = Identity::Step;
  while (identity_.step != Step::none) {
    if (identity_.step == Step::cut) store::cut_log(disk_, identity_.cut);
    for (const std::string& name : disk_.list()) {
      if (identity_.step == Step::remove_old && store::FileName::parse(name)) disk_.remove(name);
      if (identity_.step == Step::rename_incoming && name.starts_with(kIncomingPrefix)) {
        disk_.rename(name, name.substr(kIncomingPrefix.size()));
      }
    }
    disk_.sync();
    Identity next = identity_;
    next.step = identity_.step == Step::remove_old ? Step::rename_incoming : Step::none;
    save(next);
  }
}

void DataDirectory::forfeit(std::string_view reason) {
  log::warn("{}; this node gives up its membership until it has a new copy", reason);
  await_save();
  Identity next = identity_;
  next.standing = Identity::Standing::damaged;
  next.id = random_();
  next.step = Identity::Step::none;
  next.promoted = 0;
  save(next);
  close();
}

void DataDirectory::overrule() {
  finish_step();
  if (identity_.cluster_id == 0 || !store::holds_store(disk_)) {
    throw std::runtime_error("the data directory holds no cluster's data, or no whole copy yet");
  }
  remove_incoming(disk_);
  identity_.promoted = 1;
  identity_.id = random_();
  identity_.format = *options_.format;
  open_store();
  found();
  // So that consumers need not wait for a second node.
  mark_file_->write(0, store::bytes_of(mark_of(identity_.id, store_->end())));
}

}  // namespace waybill::cluster
