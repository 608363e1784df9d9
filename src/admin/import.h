#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "admin/definitions_file.h"

namespace waybill::admin {

/// Works out which items of a definitions file fit a broker, and changes nothing until `apply`.
///
/// Make it and apply it within one turn of the broker's thread, so that it reaches the disk wholly
/// or not at all. The file must outlive it.
class Import {
 public:
  /// What becomes of a vhost, user, permission or policy that exists with other settings. A queue
  /// or an exchange is always kept.
  enum class Existing : std::uint8_t {
    update,
    keep,
    keep_deletions,  ///< As `keep`, and a user, permission or policy that is missing stays so.
  };

  Import(broker::Broker& broker, const DefinitionsFile& file, Existing existing);

  /// The file's own, and the items that do not fit.
  [[nodiscard]] const Omissions& omissions() const { return omissions_; }

  /// Takes all that fits. `maker` gets every right in the vhosts that are new.
  void apply(std::string_view maker) const;

 private:
  using Key = std::tuple<std::string, broker::Kind, std::string>;  ///< Vhost, kind, name.

  template <typename Item>
  void plan_each(const DefinitionsFile::Section<Item>& section);
  void plan(const DefinitionsFile::Vhost& item);
  void plan(const DefinitionsFile::User& item);
  void plan(const DefinitionsFile::Grant& item);
  void plan(const DefinitionsFile::Policy& item);
  void plan(const DefinitionsFile::Holder& item);
  void plan(const BindingCopy& item);
  void spare_last_administrators();

  void require_may_update(bool differs, std::string_view what) const;
  void require_may_add(bool missing) const;
  /// Null if the import is yet to make it.
  broker::Vhost* require_vhost(const std::string& name) const;
  broker::Declaration require_end(const Key& key) const;

  broker::Broker& broker_;
  const Existing existing_;
  Omissions omissions_;
  std::map<std::string, broker::Vhost::Info> vhosts_;
  std::map<std::string, access::User> users_;
  std::vector<const DefinitionsFile::Grant*> grants_;
  std::vector<const DefinitionsFile::Policy*> policies_;
  std::map<Key, const broker::Declaration*> holders_;
  std::vector<const BindingCopy*> bindings_;
};

}  // namespace waybill::admin
