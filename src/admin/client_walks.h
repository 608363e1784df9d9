#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "admin/clients.h"
#include "protocol/channel.h"

/// Going through connections and their channels, a step at a time. See admin/walks.h.
namespace waybill::admin {

/// What a channel or a consumer shows of its connection.
struct Origin {
  std::string name;
  std::string user;
  std::string vhost;
  HostPort peer;
  std::string client_name;
};

[[nodiscard]] Origin origin_of(const protocol::Connection& connection);

/// About what the names in one copy take.
inline constexpr std::size_t kClientNamesBytes = 256;

/// The name that the application has given its connection. Empty if there is none.
[[nodiscard]] std::string_view client_name_of(const protocol::ClientInfo& client);

/// Which connections a request is about.
struct ConnectionChoice {
  std::optional<std::uint64_t> id;
  std::optional<std::string> user;
  /// A token's bearer is not the stored user of the same name.
  std::optional<bool> by_token;

  void narrow_to(const Caller& caller) {
    user = caller.name;
    by_token = caller.granted.token != nullptr;
  }
  [[nodiscard]] bool covers(const protocol::Connection& connection) const {
    return (!user || connection.info().user == *user) &&
           (!by_token || connection.info().has_token == *by_token);
  }
};

/// Walks the chosen connections in the path's vhost, in the order in which they came, each with a
/// copy of `inner`.
template <typename T, typename Inner>
Walk<T> in_connections(const Call& call, const ConnectionChoice& choice, Inner inner) {
  auto in_one = [inner, choice, vhost = call.variable("vhost")](
                    std::uint64_t /*id*/, const auto& connection, const Visit<T>& visit) mutable {
    return connection->state() == protocol::Connection::State::running &&
           choice.covers(*connection) &&
           (vhost == nullptr || connection->vhost().name() == *vhost) && inner(*connection, visit);
  };
  return [&call, each = each_entry(in_one, choice.id ? &*choice.id : nullptr),
          begun = false](const Visit<T>& visit) mutable {
    if (!std::exchange(begun, true)) call.require_vhost_in_path();
    return each(call.node.server.connections().all(), visit);
  };
}

/// Walks a connection's open channels by number, or the one in the path, each with a copy of
/// `Inner`.
template <typename Inner>
class EachChannel {
 public:
  EachChannel(const Call& call, Inner fresh) : call_(call), fresh_(std::move(fresh)) {}

  bool operator()(const protocol::Connection& connection, const auto& visit) {
    if (!numbers_) list_numbers(connection);
    if (numbers_->empty()) return false;
    const auto found = connection.channels().all().find(numbers_->back());
    if (!inner_) inner_.emplace(fresh_);
    if (found == connection.channels().all().end() || !is_wanted(connection, *found->second) ||
        !(*inner_)(connection, *found->second, visit)) {
      numbers_->pop_back();
      inner_.reset();
    }
    return true;
  }

 private:
  void list_numbers(const protocol::Connection& connection) {
    numbers_.emplace();
    for (const auto& [number, channel] : connection.channels().all()) numbers_->push_back(number);
    std::ranges::sort(*numbers_, std::greater());
    call_.broker().meter().add(numbers_->size() * cost::kMessage);
  }

  [[nodiscard]] bool is_wanted(const protocol::Connection& connection,
                               const protocol::Channel& channel) const {
    const std::string* name = call_.variable("channel");
    return channel.is_open() &&
           (name == nullptr || *name == channel_name(connection.info().name(), channel.number()));
  }

  const Call& call_;
  Inner fresh_;
  std::optional<std::vector<std::uint16_t>> numbers_;  ///< Those that are left, the next one last.
  std::optional<Inner> inner_;
};

}  // namespace waybill::admin
