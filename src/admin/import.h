#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "admin/definitions_file.h"

namespace waybill::admin {

/// Works out which items of a definitions file fit a broker, and then applies those.
///
/// Both go an item at a time, on the broker's thread, and count their work. Nothing changes until
/// all has been checked. If others act between two steps, an item that fitted may no longer do so,
/// and is then left out. The file must outlive it.
class Import {
 public:
  /// What becomes of a vhost, user, permission, policy or parameter that exists with other
  /// settings. A queue or an exchange is always kept.
  enum class Existing : std::uint8_t {
    update,
    keep,
    keep_deletions,  ///< As `keep`, and any of those but a vhost that is missing stays so.
  };

  Import(broker::Broker& broker, const DefinitionsFile& file, Existing existing);

  /// False once all has been checked.
  [[nodiscard]] bool check_next();
  void check_all() {
    while (check_next()) {
    }
  }
  /// Whether the check found nothing that is unsupported.
  [[nodiscard]] bool fits_whole() const { return fits_whole_; }

  /// About how much memory the broker would need for what the check found to be new.
  [[nodiscard]] std::uint64_t new_bytes() const { return new_bytes_; }

  /// False once all that fits is applied, and its policies have spread. `maker` gets every right in
  /// the vhosts that are new.
  [[nodiscard]] bool apply_next(const access::Identity& maker);
  /// Within one turn, so that it reaches the disk wholly or not at all. Policies go on spreading.
  void apply_all(std::string_view maker);
  /// Whether an item that fitted no longer did when its turn came.
  [[nodiscard]] bool was_overtaken() const { return was_overtaken_; }

  /// The file's own, and the items that do not fit. It is a long copy, so make it off the core.
  [[nodiscard]] Omissions omissions() const;

 private:
  /// An item's place in the file, counted over all sections.
  using Position = std::size_t;
  using Key = std::tuple<std::string_view, broker::Kind, std::string_view>;  ///< Vhost, kind, name.

  /// Calls `act` with the item. If that refuses, it notes the item as left out, and returns false.
  template <typename Act>
  bool attempt(Position position, const Act& act);
  void check(const DefinitionsFile::Vhost& item);
  void check(const DefinitionsFile::User& item);
  void check(const DefinitionsFile::Grant& item);
  void check(const DefinitionsFile::Policy& item);
  [[nodiscard]] bool may_be_grouped_by_policy(const broker::Vhost& vhost,
                                              const DefinitionsFile::Holder& item);
  void count_new_queue(const broker::Vhost& vhost, const DefinitionsFile::Holder& item);
  void check(const DefinitionsFile::Holder& item);
  void check(const BindingCopy& item);
  void check(const DefinitionsFile::Parameter& item);
  void spare_last_administrators();

  void require_may_update(bool differs, std::string_view what) const;
  void require_may_add(bool missing) const;
  /// Null if the import is yet to make it.
  broker::Vhost* require_vhost(std::string_view name) const;
  broker::Declaration require_end(const Key& key) const;

  broker::Broker& broker_;
  const DefinitionsFile& file_;
  const Existing existing_;
  const Position end_;
  std::vector<bool> fits_;  ///< Of each item that has been checked.
  Position applied_ = 0;
  Position spread_ = 0;  ///< How many of the file's policies are known to have spread.
  std::uint64_t new_bytes_ = 0;
  bool fits_whole_;
  bool was_overtaken_ = false;
  bool brings_administrator_ = false;
  std::deque<std::string> misfits_;
  std::map<std::string_view, std::string> default_queue_types_;  ///< Of the file's vhosts.
  std::map<std::string_view, Position> users_;
  std::multimap<std::string_view, const broker::Policy*> grouping_policies_;  ///< By vhost.
  std::map<std::string_view, const broker::Parameter*> vhost_limits_;
  std::map<std::string_view, std::uint64_t> new_queues_;  ///< By vhost.
  std::map<Key, const broker::Declaration*> holders_;
};

}  // namespace waybill::admin
