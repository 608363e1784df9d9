#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "access/token.h"
#include "broker/types.h"

namespace waybill::broker {

/// A named value that sets up some component of the broker, such as a shovel.
struct Parameter {
  std::string component;
  std::string name;
  std::string value;  ///< JSON, which its component has accepted. It may hold a password.
  std::string user;   ///< Who set it. Empty if it came from the definitions given at the start.
  std::string token_rights;  ///< If that user bore a token: its `packed_rights`.

  void set_author(const access::Identity& author) {
    user = author.name;
    token_rights = author.packed_rights();
  }
  [[nodiscard]] access::Identity author() const {
    return access::Identity::restore(user, token_rights);
  }

  bool operator==(const Parameter&) const = default;
};

/// The parameters of one vhost, or of the whole broker. They are kept in the catalog.
class Parameters {
 public:
  using ByName = std::map<std::string, std::shared_ptr<const Parameter>, std::less<>>;
  using ByComponent = std::map<std::string, ByName, std::less<>>;

  /// `vhost` is null for the broker's own.
  Parameters(Broker& broker, Vhost* vhost) : broker_(broker), vhost_(vhost) {}

  /// No component in it is empty.
  [[nodiscard]] const ByComponent& all() const { return all_; }
  [[nodiscard]] const ByName& of(std::string_view component) const;
  [[nodiscard]] std::shared_ptr<const Parameter> find(std::string_view component,
                                                      std::string_view name) const;

  /// Setting a parameter to what it is changes nothing.
  void put(Parameter parameter);
  /// False if there was none.
  bool remove(std::string_view component, std::string_view name);

 private:
  friend class Definitions;

  Broker& broker_;
  Vhost* vhost_;
  ByComponent all_;
};

/// Tells whoever runs a component when one of its parameters in some vhost has changed.
///
/// Those that were stored before the start are not announced. A deleted vhost's are removed over
/// the next turns, and each removal is announced.
class ParameterWatchers {
 public:
  /// `now` is null for a removal. The watcher may itself set and remove parameters.
  using Watcher = std::function<void(Vhost& vhost, const std::string& name,
                                     const std::shared_ptr<const Parameter>& now)>;

  /// A component has one watcher. Give null to end it.
  void watch(std::string_view component, Watcher watcher) {
    watchers_[std::string(component)] = std::move(watcher);
  }

 private:
  friend class Parameters;

  void tell(Vhost* vhost, const Parameter& changed,
            const std::shared_ptr<const Parameter>& now) const;

  std::map<std::string, Watcher, std::less<>> watchers_;
};

}  // namespace waybill::broker
