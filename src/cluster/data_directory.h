#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>

#include "cluster/messages.h"
#include "cluster/record.h"
#include "cluster/timing.h"
#include "store/store.h"

namespace waybill::cluster {

/// The files of a copy have this before their names until the copy is whole.
inline constexpr std::string_view kIncomingPrefix = "incoming-";

void remove_incoming(store::Disk& disk);

/// What a data directory knows of its place in a cluster.
struct Identity {
  enum class Standing : std::uint32_t {
    newcomer,  ///< Whatever store it has is not the cluster's.
    member,
    damaged,  ///< Its store is not to be trusted, and waits to be replaced.
  };

  /// A change of many files, which is finished before the store is opened.
  enum class Step : std::uint32_t { none, cut, remove_old, rename_incoming };

  std::uint32_t format = store::kFormatVersion;  ///< No file of the directory has a newer one.
  Standing standing = Standing::newcomer;
  std::uint64_t cluster_id = 0;  ///< 0 until it first takes part.
  std::uint64_t id = 0;
  std::uint64_t epoch = 0;  ///< Of the latest record that it has acted on, as are the next two.
  std::uint64_t version = 0;
  std::uint32_t stamp = 0;
  Step step = Step::none;
  store::LogEnd cut;
  std::uint32_t promoted = 0;  ///< 1 from a recovery until it is started as an ordinary node.
  std::uint32_t checksum = 0;
};

/// A node's data directory: its identity and its store. Every change survives a power cut wholly or
/// not at all, and waits for the disk. `workers` must be stopped before it is destroyed.
class DataDirectory {
 public:
  using Random = std::function<std::uint64_t()>;

  /// Only reads.
  DataDirectory(store::Disk& disk, store::Workers& workers, const store::Options& options,
                Random random);

  [[nodiscard]] const Identity& identity() const { return identity_; }

  /// Whether it holds data from outside the cluster, which must never be replaced.
  [[nodiscard]] bool foreign() const { return foreign_; }

  /// Null unless it is open and has one.
  [[nodiscard]] store::Store* store() const { return store_.get(); }
  [[nodiscard]] store::Disk& disk() const { return disk_; }
  [[nodiscard]] store::Workers& workers() const { return workers_; }

  /// Opens the store, if there is a sound one, and remembers `record`. Cheap if that is done.
  void take_part(const Record& record);

  /// The same for a store that is open, without waiting for the disk. Call it until it is true.
  [[nodiscard]] bool remember(const Record& record);

  /// Makes its data the cluster's, or starts an empty store. For the cluster's first leader.
  void found();

  void close();
  void cut(store::Offset end);

  /// Puts the incoming files, which are whole and synced, in place of the store.
  void install_incoming();

  /// Takes a new id, so that nothing that was known of the old one counts. Its files stay.
  void forfeit(std::string_view reason);

  /// Declares a closed store to be all that the cluster has, under a new id.
  void overrule();

  /// Lets it be started as a replica again, once the next record has been saved.
  void end_promotion() { identity_.promoted = 0; }

  /// Notes now and then, without a sync, how much of the log is known to be confirmed.
  void note_committed(Time now);

 private:
  [[nodiscard]] bool remembers(const Record& record) const;
  [[nodiscard]] Identity identity_with(const Record& record) const;
  void save(const Identity& identity);
  void on_saved(const Identity& identity);
  void await_save();
  void open();
  void open_store();
  void finish_step();
  void begin_step(Identity::Step step, const store::LogEnd& cut = {});
  [[nodiscard]] store::Offset read_mark();

  store::Disk& disk_;
  store::Workers& workers_;
  store::Options options_;
  Random random_;
  Identity identity_;
  bool foreign_ = false;
  bool opened_ = false;
  bool saving_ = false;
  std::exception_ptr save_error_;
  std::unique_ptr<store::Store> store_;

  std::shared_ptr<store::File> mark_file_;
  store::Offset marked_{};
  Time mark_at_;
  bool marking_ = false;
};

}  // namespace waybill::cluster
