#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace waybill::store {

/// Named values, such as the definitions of queues.
using Catalog = std::map<std::string, std::string, std::less<>>;

/// Stands for a name in the catalog, by its hash. 0 stands for none.
enum class Owner : std::uint32_t {};
using Owners = boost::unordered_flat_set<Owner>;

[[nodiscard]] Owner owner_named(std::string_view name);
/// Of a catalog as a checkpoint has it.
[[nodiscard]] Owners owners_in(std::string_view encoded);

/// The catalog, and what has changed in it since the last checkpoint. Another thread can make the
/// next checkpoint's from those changes, so a large catalog costs a turn nothing.
class TrackedCatalog {
 public:
  [[nodiscard]] const Catalog& entries() const { return entries_; }
  /// An empty value removes the name.
  void define(std::string_view name, std::string_view value);

  void restore(std::string_view encoded);
  [[nodiscard]] std::string take_changes();
  /// Any thread may call it.
  [[nodiscard]] static std::string with_changes(std::string_view encoded, std::string_view changes);

 private:
  Catalog entries_;
  std::string changes_;  ///< Encoded like the entries, in the order in which they were made.
};

}  // namespace waybill::store
