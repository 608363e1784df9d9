#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/objects.h"
#include "net/http/reservation.h"

namespace waybill::admin {

/// What an import does not take: one line for each item, with its name and the cause.
struct Omissions {
  std::vector<std::string> unsupported;  ///< Any of these fails an import that is not partial.
  std::vector<std::string> skipped;      ///< Nothing is lost without these.

  /// Why the import fails, as one line.
  [[nodiscard]] std::string reason() const;
};

/// The sound items of a definitions file, in its order. Whether they fit a broker is for `Import`.
struct DefinitionsFile {
  struct Vhost {
    std::string name;
    json::object fields;

    /// What the file leaves out stays as in `before`.
    [[nodiscard]] broker::Vhost::Info info(const broker::Vhost::Info& before) const;
  };
  struct User {
    std::string name;
    std::optional<access::PasswordHash> password;
    std::optional<std::vector<std::string>> tags;
  };
  struct Grant {
    std::string user;
    std::string vhost;
    std::optional<std::string> exchange;  ///< For a topic permission.
    access::Permission permission;
  };
  struct Policy {
    std::string vhost;
    broker::Policy policy;
  };
  struct Parameter {
    std::optional<std::string> vhost;  ///< Empty for one of the whole broker.
    broker::Parameter parameter;
  };
  struct Holder {
    std::string vhost;
    broker::Kind kind{};
    broker::Declaration declaration;
  };

  /// Items with the words that name them to a person, such as "user 'ops'".
  template <typename Item>
  using Section = std::vector<std::pair<std::string, Item>>;

  Section<Vhost> vhosts;
  Section<User> users;
  Section<Grant> grants;
  Section<Parameter> limits;  ///< Of vhosts. They may make room for the file's queues.
  Section<Policy> policies;
  Section<Holder> holders;
  Section<BindingCopy> bindings;
  Section<Parameter> parameters;  ///< Last, so that a link finds the queues that it is for.
  Omissions omissions;
};

/// Hashes passwords, so keep it off the broker's thread. With `into`, all of the topology goes into
/// that vhost. Throws a `Refusal` only if the text is no definitions file at all, or if reading and
/// importing it would not fit `memory`, which may be null.
[[nodiscard]] DefinitionsFile read_definitions(std::string_view text,
                                               const std::optional<std::string>& into,
                                               http::Reservation* memory);

}  // namespace waybill::admin
