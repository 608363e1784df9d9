#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "broker/vhost.h"

namespace waybill::broker {

/// Keeps the durable topology and the users in the store's catalog, and builds them from it.
/// docs/storage-format.md has the layout.
class Definitions {
 public:
  /// These do nothing for what does not outlive a restart.
  static void save(const Vhost& vhost);
  static void save(const Holder& holder);
  static void save(const Binding& binding);
  static void save(const Vhost& vhost, const Policy& policy);
  /// For a holder whose bindings are still to be erased.
  static void mark_deleted(const Holder& holder);
  static void erase(const Vhost& vhost);
  static void erase(const Holder& holder);
  static void erase(const Binding& binding);
  static void erase(const Vhost& vhost, const Policy& policy);

  /// `vhost` is null for a parameter of the whole broker.
  static void save(store::Store& store, const Vhost* vhost, const Parameter& parameter);
  static void erase(store::Store& store, const Vhost* vhost, const Parameter& parameter);

  /// Whose the timed keys of these are. Those of a holder that is not stored are its vhost's.
  [[nodiscard]] static store::Owner key_owner(const Vhost& vhost);
  [[nodiscard]] static store::Owner key_owner(const Holder& holder);

  /// The index of a queue's groups.
  struct Grouping {
    ObjectId id{};
    std::string form;  ///< What it is made by, or empty until it is complete.
  };
  static void save_grouping(const Queue& queue, const std::optional<Grouping>& grouping);
  [[nodiscard]] static std::optional<Grouping> grouping_of(const Queue& queue);
  /// A stream's, as it was when it was last empty.
  [[nodiscard]] static std::int64_t next_offset_of(const Queue& stream);
  /// The time 0 stands for no pause.
  static void save_pause(const Queue& queue, WallTime until);
  [[nodiscard]] static WallTime pause_of(const Queue& queue);

  static void save_lineages(const Queue& queue);
  static void save_lineages(const Vhost& vhost);

  /// Without a value, erases the key.
  static void save_access(store::Store& store, std::string_view key,
                          std::optional<std::string_view> value);

  /// Returns false for a store that has never been set up.
  static bool load(Broker& broker);
  static void mark_set_up(store::Store& store, bool set_up = true);
  /// A test clock must never reach real data, so only a store that was set up with one allows it.
  static void allow_test_clock(store::Store& store);
  [[nodiscard]] static bool allows_test_clock(const store::Store& store);

  /// Remembers a definitions file by its digest. False if it was known already.
  static bool note_applied_file(store::Store& store, std::string_view digest);

  struct Remainder {
    std::map<ObjectId, std::string> labels;  ///< Of the queues and exchanges that are left.
    std::set<ObjectId> deleted;              ///< What was still being cleared away.
    std::size_t dependants_lost = 0;
  };
  /// For a catalog that may have lost entries: drops those that depend on them, and finishes
  /// deletes.
  static Remainder keep_consistent(store::Catalog& catalog);

 private:
  class Loader;
};

}  // namespace waybill::broker
