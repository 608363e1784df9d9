#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "admin/objects.h"

namespace waybill::admin {

/// A definitions file on its way into the broker. Whatever is wrong with it is thrown as a
/// `Refusal` that names the item, before anything has changed.
class Import {
 public:
  /// On any thread; it hashes passwords. With `into`, all of the topology goes into that vhost.
  Import(std::string_view text, std::optional<std::string> into);

  /// On the broker's thread, within one turn, so that it reaches the disk wholly or not at all.
  /// `user` gets every right in the vhosts that are new.
  void apply(broker::Broker& broker, std::string_view user);

  /// One line for each thing that Waybill lacks, and so left out.
  [[nodiscard]] const std::vector<std::string>& unsupported() const { return unsupported_; }

 private:
  using Key = std::tuple<std::string, broker::Kind, std::string>;  ///< Vhost, kind, name.

  struct GrantItem {
    std::string user;
    std::string vhost;
    std::optional<std::string> exchange;  ///< For a topic permission.
    access::Permission permission;
  };

  void read_section(const Fields& file, std::string_view section,
                    void (Import::*read)(const Fields&));
  [[nodiscard]] std::string vhost_of(const Fields& item) const;
  void read_vhost(const Fields& item);
  void read_user(const Fields& item);
  void read_permission(const Fields& item);
  void read_topic_permission(const Fields& item);
  void read_policy(const Fields& item);
  void read_queue(const Fields& item) { read_holder(broker::Kind::queue, item); }
  void read_exchange(const Fields& item) { read_holder(broker::Kind::exchange, item); }
  void read_holder(broker::Kind kind, const Fields& item);
  void read_binding(const Fields& item);
  void read_parameter(const Fields& item);
  void read_global_parameter(const Fields& item);

  void check(broker::Broker& broker) const;
  void check_vhost_exists(broker::Broker& broker, const std::string& vhost) const;
  void check_holder(broker::Broker& broker, const Key& key,
                    const broker::Declaration& declaration) const;
  [[nodiscard]] broker::Declaration declaration_of(broker::Broker& broker, const Key& key) const;

  std::optional<std::string> into_;
  std::map<std::string, broker::Vhost::Info> vhosts_;
  std::map<std::string, access::User> users_;
  std::vector<GrantItem> grants_;
  std::vector<std::pair<std::string, broker::Policy>> policies_;
  std::map<Key, broker::Declaration> holders_;
  std::vector<BindingCopy> bindings_;
  std::set<Key> left_out_;
  std::vector<std::string> unsupported_;
};

}  // namespace waybill::admin
