#pragma once

#include "admin/listing.h"

namespace waybill::admin {

/// A copy of a channel's state, for another thread to describe.
struct ChannelInfo {
  std::uint16_t number = 0;
  bool confirms = false;
  bool transactional = false;
  std::uint32_t prefetch = 0;
  std::uint32_t global_prefetch = 0;
  std::uint64_t unacked = 0;
  std::uint64_t unconfirmed = 0;
  std::uint64_t uncommitted = 0;
  std::uint64_t uncommitted_acks = 0;
  std::size_t consumers = 0;
  session::MessageCounts::Reading counts;
  std::chrono::duration<double> span{};
};

/// Requires that it is open.
[[nodiscard]] ChannelInfo channel_info(const protocol::Channel& channel);
[[nodiscard]] std::string channel_name(std::string_view connection, std::uint16_t number);

/// Those that are open, whoever's they are.
[[nodiscard]] Walk<protocol::Connection> all_connections(const Call& call);
[[nodiscard]] Walk<protocol::Channel> all_channels(const Call& call);

struct ClientCounts {
  std::uint64_t connections = 0;
  std::uint64_t channels = 0;
  std::uint64_t amqp10_connections = 0;  ///< These and their sessions are among the two above.
  std::uint64_t amqp10_sessions = 0;
  std::uint64_t amqp10_links = 0;
};

/// Of all users for one who monitors, and otherwise of the caller. Not inside work for the core.
[[nodiscard]] ClientCounts count_clients(const Call& call);

}  // namespace waybill::admin
