#include "admin/sessions.h"

#include <array>
#include <vector>

#include "admin/encoding.h"
#include "protocol/amqp10/links.h"

namespace waybill::admin {
namespace {

using protocol::amqp10::Windows;

struct SessionLinkInfo : protocol::amqp10::Link {
  std::string queue;
};

struct SessionInfo {
  std::uint16_t number = 0;
  Windows::Figures windows;
  std::uint64_t unconfirmed = 0;
  std::uint64_t unsettled = 0;
  std::vector<SessionLinkInfo> incoming;
  std::vector<SessionLinkInfo> outgoing;
};

json::object describe_session_link(const SessionLinkInfo& link) {
  const bool is_limited = link.message_bytes_max != UINT64_MAX;
  return {{"handle", link.handle},
          {"link_name", as_text(link.name)},
          {"max_message_size", is_limited ? json::value(link.message_bytes_max) : "unlimited"},
          {"delivery_count", link.delivery_count},
          {"credit", link.credit}};
}

json::object describe_session(const SessionInfo& session) {
  constexpr std::array<std::string_view, 3> kSettleModes = {"unsettled", "settled", "mixed"};
  json::array incoming;
  for (const SessionLinkInfo& link : session.incoming) {
    json::object object = describe_session_link(link);
    object["target_address"] =
        link.address.empty() ? json::value() : json::value(as_text(link.address));
    object["snd_settle_mode"] = kSettleModes.at(link.sender_settles);
    incoming.push_back(std::move(object));
  }
  json::array outgoing;
  for (const SessionLinkInfo& link : session.outgoing) {
    json::object object = describe_session_link(link);
    object["source_address"] = as_text(link.address);
    object["queue_name"] = as_text(link.queue);
    object["send_settled"] = link.sender_settles == amqp10::kSettled;
    outgoing.push_back(std::move(object));
  }
  return {{"channel_number", session.number},
          {"handle_max", Windows::kHandleMax},
          {"next_incoming_id", session.windows.next_incoming_id},
          {"incoming_window", session.windows.incoming_window},
          {"next_outgoing_id", session.windows.next_outgoing_id},
          {"remote_incoming_window", session.windows.remote_incoming_window},
          {"incoming_unsettled_deliveries", session.unconfirmed},
          {"outgoing_unsettled_deliveries", session.unsettled},
          {"incoming_links", std::move(incoming)},
          {"outgoing_links", std::move(outgoing)}};
}

}  // namespace

ItemCopy copy_session(const protocol::amqp10::Channel& session) {
  const protocol::amqp10::Links& links = session.links();
  SessionInfo info{session.number(), links.windows().figures(),
                   links.publishing().link().unconfirmed(),
                   links.consuming().links().deliveries().size()};
  std::size_t bytes = sizeof(info);
  const auto add = [&](auto& list, const protocol::amqp10::Link& link, std::string_view queue) {
    list.push_back({link, std::string(queue)});
    bytes += sizeof(SessionLinkInfo) + link.name.size() + link.address.size() + queue.size();
    session.connection().sessions().broker().meter().add(cost::kLookUp);
  };
  for (const auto& [handle, link] : links.publishing().all()) add(info.incoming, link, "");
  for (const auto& [handle, link] : links.consuming().all()) {
    const broker::Queue* queue = link.consumer != nullptr ? link.consumer->queue() : nullptr;
    add(info.outgoing, link, queue != nullptr ? std::string_view(queue->name()) : "");
  }
  return {bytes, [info = std::move(info)] { return describe_session(info); }};
}

}  // namespace waybill::admin
