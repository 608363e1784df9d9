#include "cluster/sim_client.h"

#include "sim/require.h"
#include "wire/amqp091/method_codec.h"

namespace waybill::cluster {

SimClient::SimClient(std::shared_ptr<sim::SimTransport> transport)
    : transport_(std::move(transport)) {
  transport_->unread_bytes_max = 16U << 10U;
  out().append(amqp::kProtocolHeader);
  send(amqp::ConnectionStartOk{{}, "PLAIN", {"\0guest\0guest", 12}}, 0);
  send(amqp::ConnectionTuneOk{0, kFrameMax}, 0);
  send(amqp::ConnectionOpen{"/"}, 0);
  send(amqp::ChannelOpen{});
}

void SimClient::read() {
  for (Buffer& in = transport_->from_broker;;) {
    const amqp::Split split = amqp::split_frame(in.view(), kFrameMax);
    if (split.status == amqp::SplitStatus::need_more) return;
    sim::require(split.status == amqp::SplitStatus::complete, "the broker sent a bad frame");
    const amqp::Frame& frame = split.frame;
    if (frame.type == amqp::FrameType::method) {
      on_method(frame);
    } else if (frame.type == amqp::FrameType::header) {
      const auto header = *amqp::decode_content_header(frame.payload);
      missing_bytes_ = header.body_size;
      arriving_.properties = header.properties;
    } else if (frame.type == amqp::FrameType::body) {
      arriving_.body += frame.payload;
      if ((missing_bytes_ -= frame.payload.size()) == 0) on_delivery(arriving_);
    }
    in.consume(split.size);
  }
}

void SimClient::on_channel_error(std::uint16_t channel, std::string_view text) {
  sim::require(false, "channel {} was closed: {}", channel, text);
}

void SimClient::on_method(const amqp::Frame& frame) {
  using namespace amqp;
  switch (peek_method_id(frame.payload)) {
    case BasicAck::kId:
      return on_confirm(frame.channel, decode<BasicAck>(frame.payload)->delivery_tag, true);
    case BasicNack::kId:
      return on_confirm(frame.channel, decode<BasicNack>(frame.payload)->delivery_tag, false);
    case TxCommitOk::kId:
      return on_commit();
    case BasicDeliver::kId: {
      const auto method = *decode<BasicDeliver>(frame.payload);
      arriving_ = {frame.channel, std::string(method.consumer_tag), method.delivery_tag,
                   method.redelivered};
      return;
    }
    case ChannelClose::kId:
      send(ChannelCloseOk{}, frame.channel);
      return on_channel_error(frame.channel, decode<ChannelClose>(frame.payload)->reply_text);
    case ConnectionClose::kId: {
      const auto close = *decode<ConnectionClose>(frame.payload);
      // A client that stalls while others wait for its memory is closed for that.
      sim::require(close.reply_code == ReplyCode::connection_forced ||
                       close.reply_code == ReplyCode::resource_error,
                   "a connection was closed: {}", close.reply_text);
      closed_ = true;
      return;
    }
    case ConnectionCloseOk::kId:
      closed_ = true;
      return on_close_ok();
    default:
      return;
  }
}

}  // namespace waybill::cluster
