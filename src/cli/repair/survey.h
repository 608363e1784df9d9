#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "broker/holder.h"
#include "cli/repair/repair.h"
#include "cli/repair/scanner.h"
#include "store/checkpoint.h"
#include "store/state.h"

namespace waybill::repair {

/// What can be known of a data directory that may be damaged.
///
/// A checkpoint and the log after it say which messages exist. Each message's own record says
/// where it belongs, so none is lost with an index. If a removal is lost, its message is back.
class Survey {
 public:
  struct Copy {
    store::Target target;
    store::MessageId id{};
    std::optional<std::uint64_t> attempts;
  };
  struct Message {
    std::string_view head;
    std::string_view body;
    store::Offset body_at{};  ///< If it is kept apart. Other messages may have the same.
  };
  using Found = std::function<void(std::span<const Copy>, const Message&)>;

  Survey(store::Disk& disk, Report& report);

  store::Catalog catalog;

  /// Offers each message that exists and is whole, oldest first, but for those of `deleted` queues
  /// and exchanges. Call it once. Returns how many each list has lost; list 0 stands for those that
  /// are not known.
  [[nodiscard]] std::map<store::ListId, std::uint64_t> find_messages(
      const std::set<broker::ObjectId>& deleted, const Found& found);

  /// Offers the keys that last until some time after `now`, each key's rows in order.
  void find_timed_keys(WallTime now, const std::function<void(const store::Row&)>& found);

 private:
  [[nodiscard]] std::optional<store::LogEnd> read_checkpoint(store::Disk& disk);
  void restore();
  void apply(store::RecordType type, std::string_view record, bool amid_damage);

  /// Whether that message existed until this call.
  bool strike_off(store::MessageId id);
  [[nodiscard]] bool is_purged(store::ListId list, store::MessageId id) const;

  /// False if some rows could not be read.
  bool for_each_row(const store::Run* run, const std::function<void(const store::Row&)>& visit);

  Report& report_;
  store::Checkpoint checkpoint_;
  std::optional<Scanner> scanner_;
  store::IdSet live_;
  std::set<store::MessageId> found_amid_damage_;
  store::MessageId next_id_ = store::kFirstId;
  std::map<store::MessageId, std::uint64_t> attempts_;
  std::map<store::ListId, store::Purges> purges_;
  std::vector<store::Row> logged_keys_;
};

}  // namespace waybill::repair
