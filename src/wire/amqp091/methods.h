#pragma once

#include <cstdint>
#include <string_view>

#include "wire/amqp091/method_codec.h"

/// Every method of AMQP 0-9-1 with RabbitMQ's extensions. `fields` lists the arguments in wire
/// order for `decode` and `write_method`. Strings and tables are views of the frame.
namespace waybill::amqp {

struct ConnectionStart {
  static constexpr MethodId kId = method_id(10, 10);
  static constexpr std::string_view kName = "connection.start";
  std::uint8_t version_major = 0;
  std::uint8_t version_minor = 9;
  Table server_properties;
  std::string_view mechanisms;
  std::string_view locales = "en_US";
  void fields(auto& visit) {
    visit(version_major, version_minor, server_properties, LongString{&mechanisms},
          LongString{&locales});
  }
};

struct ConnectionStartOk {
  static constexpr MethodId kId = method_id(10, 11);
  static constexpr std::string_view kName = "connection.start-ok";
  Table client_properties;
  std::string_view mechanism;
  std::string_view response;
  std::string_view locale = "en_US";
  void fields(auto& visit) { visit(client_properties, mechanism, LongString{&response}, locale); }
};

struct ConnectionSecure {
  static constexpr MethodId kId = method_id(10, 20);
  static constexpr std::string_view kName = "connection.secure";
  std::string_view challenge;
  void fields(auto& visit) { visit(LongString{&challenge}); }
};

struct ConnectionSecureOk {
  static constexpr MethodId kId = method_id(10, 21);
  static constexpr std::string_view kName = "connection.secure-ok";
  std::string_view response;
  void fields(auto& visit) { visit(LongString{&response}); }
};

struct ConnectionTune {
  static constexpr MethodId kId = method_id(10, 30);
  static constexpr std::string_view kName = "connection.tune";
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;
  void fields(auto& visit) { visit(channel_max, frame_max, heartbeat); }
};

struct ConnectionTuneOk {
  static constexpr MethodId kId = method_id(10, 31);
  static constexpr std::string_view kName = "connection.tune-ok";
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;
  void fields(auto& visit) { visit(channel_max, frame_max, heartbeat); }
};

struct ConnectionOpen {
  static constexpr MethodId kId = method_id(10, 40);
  static constexpr std::string_view kName = "connection.open";
  std::string_view virtual_host;
  void fields(auto& visit) {
    visit(virtual_host, Reserved<std::string_view>(), Reserved<std::uint8_t>());
  }
};

struct ConnectionOpenOk {
  static constexpr MethodId kId = method_id(10, 41);
  static constexpr std::string_view kName = "connection.open-ok";
  void fields(auto& visit) { visit(Reserved<std::string_view>()); }
};

struct ConnectionClose {
  static constexpr MethodId kId = method_id(10, 50);
  static constexpr std::string_view kName = "connection.close";
  ReplyCode reply_code = ReplyCode::success;
  std::string_view reply_text;
  MethodId failed_method = 0;
  void fields(auto& visit) { visit(reply_code, reply_text, failed_method); }
};

struct ConnectionCloseOk {
  static constexpr MethodId kId = method_id(10, 51);
  static constexpr std::string_view kName = "connection.close-ok";
};

struct ConnectionBlocked {
  static constexpr MethodId kId = method_id(10, 60);
  static constexpr std::string_view kName = "connection.blocked";
  std::string_view reason;
  void fields(auto& visit) { visit(reason); }
};

struct ConnectionUnblocked {
  static constexpr MethodId kId = method_id(10, 61);
  static constexpr std::string_view kName = "connection.unblocked";
};

struct ConnectionUpdateSecret {
  static constexpr MethodId kId = method_id(10, 70);
  static constexpr std::string_view kName = "connection.update-secret";
  std::string_view new_secret;
  std::string_view reason;
  void fields(auto& visit) { visit(LongString{&new_secret}, reason); }
};

struct ConnectionUpdateSecretOk {
  static constexpr MethodId kId = method_id(10, 71);
  static constexpr std::string_view kName = "connection.update-secret-ok";
};

struct ChannelOpen {
  static constexpr MethodId kId = method_id(20, 10);
  static constexpr std::string_view kName = "channel.open";
  void fields(auto& visit) { visit(Reserved<std::string_view>()); }
};

struct ChannelOpenOk {
  static constexpr MethodId kId = method_id(20, 11);
  static constexpr std::string_view kName = "channel.open-ok";
  void fields(auto& visit) { visit(Reserved<LongString>()); }
};

struct ChannelFlow {
  static constexpr MethodId kId = method_id(20, 20);
  static constexpr std::string_view kName = "channel.flow";
  bool active = false;
  void fields(auto& visit) { visit(active); }
};

struct ChannelFlowOk {
  static constexpr MethodId kId = method_id(20, 21);
  static constexpr std::string_view kName = "channel.flow-ok";
  bool active = false;
  void fields(auto& visit) { visit(active); }
};

struct ChannelClose {
  static constexpr MethodId kId = method_id(20, 40);
  static constexpr std::string_view kName = "channel.close";
  ReplyCode reply_code = ReplyCode::success;
  std::string_view reply_text;
  MethodId failed_method = 0;
  void fields(auto& visit) { visit(reply_code, reply_text, failed_method); }
};

struct ChannelCloseOk {
  static constexpr MethodId kId = method_id(20, 41);
  static constexpr std::string_view kName = "channel.close-ok";
};

struct AccessRequest {
  static constexpr MethodId kId = method_id(30, 10);
  static constexpr std::string_view kName = "access.request";
  std::string_view realm;
  bool exclusive = false;
  bool passive = false;
  bool active = false;
  bool write = false;
  bool read = false;
  void fields(auto& visit) { visit(realm, exclusive, passive, active, write, read); }
};

struct AccessRequestOk {
  static constexpr MethodId kId = method_id(30, 11);
  static constexpr std::string_view kName = "access.request-ok";
  std::uint16_t ticket = 1;
  void fields(auto& visit) { visit(ticket); }
};

struct ExchangeDeclare {
  static constexpr MethodId kId = method_id(40, 10);
  static constexpr std::string_view kName = "exchange.declare";
  std::string_view exchange;
  std::string_view type = "direct";
  bool passive = false;
  bool durable = false;
  bool auto_delete = false;
  bool internal = false;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), exchange, type, passive, durable, auto_delete, internal,
          no_wait, arguments);
  }
};

struct ExchangeDeclareOk {
  static constexpr MethodId kId = method_id(40, 11);
  static constexpr std::string_view kName = "exchange.declare-ok";
};

struct ExchangeDelete {
  static constexpr MethodId kId = method_id(40, 20);
  static constexpr std::string_view kName = "exchange.delete";
  std::string_view exchange;
  bool if_unused = false;
  bool no_wait = false;
  void fields(auto& visit) { visit(Reserved<std::uint16_t>(), exchange, if_unused, no_wait); }
};

struct ExchangeDeleteOk {
  static constexpr MethodId kId = method_id(40, 21);
  static constexpr std::string_view kName = "exchange.delete-ok";
};

struct ExchangeBind {
  static constexpr MethodId kId = method_id(40, 30);
  static constexpr std::string_view kName = "exchange.bind";
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), destination, source, routing_key, no_wait, arguments);
  }
};

struct ExchangeBindOk {
  static constexpr MethodId kId = method_id(40, 31);
  static constexpr std::string_view kName = "exchange.bind-ok";
};

struct ExchangeUnbind {
  static constexpr MethodId kId = method_id(40, 40);
  static constexpr std::string_view kName = "exchange.unbind";
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), destination, source, routing_key, no_wait, arguments);
  }
};

struct ExchangeUnbindOk {
  static constexpr MethodId kId = method_id(40, 51);
  static constexpr std::string_view kName = "exchange.unbind-ok";
};

struct QueueDeclare {
  static constexpr MethodId kId = method_id(50, 10);
  static constexpr std::string_view kName = "queue.declare";
  std::string_view queue;
  bool passive = false;
  bool durable = false;
  bool exclusive = false;
  bool auto_delete = false;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), queue, passive, durable, exclusive, auto_delete, no_wait,
          arguments);
  }
};

struct QueueDeclareOk {
  static constexpr MethodId kId = method_id(50, 11);
  static constexpr std::string_view kName = "queue.declare-ok";
  std::string_view queue;
  std::uint32_t message_count = 0;
  std::uint32_t consumer_count = 0;
  void fields(auto& visit) { visit(queue, message_count, consumer_count); }
};

struct QueueBind {
  static constexpr MethodId kId = method_id(50, 20);
  static constexpr std::string_view kName = "queue.bind";
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), queue, exchange, routing_key, no_wait, arguments);
  }
};

struct QueueBindOk {
  static constexpr MethodId kId = method_id(50, 21);
  static constexpr std::string_view kName = "queue.bind-ok";
};

struct QueuePurge {
  static constexpr MethodId kId = method_id(50, 30);
  static constexpr std::string_view kName = "queue.purge";
  std::string_view queue;
  bool no_wait = false;
  void fields(auto& visit) { visit(Reserved<std::uint16_t>(), queue, no_wait); }
};

struct QueuePurgeOk {
  static constexpr MethodId kId = method_id(50, 31);
  static constexpr std::string_view kName = "queue.purge-ok";
  std::uint32_t message_count = 0;
  void fields(auto& visit) { visit(message_count); }
};

struct QueueDelete {
  static constexpr MethodId kId = method_id(50, 40);
  static constexpr std::string_view kName = "queue.delete";
  std::string_view queue;
  bool if_unused = false;
  bool if_empty = false;
  bool no_wait = false;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), queue, if_unused, if_empty, no_wait);
  }
};

struct QueueDeleteOk {
  static constexpr MethodId kId = method_id(50, 41);
  static constexpr std::string_view kName = "queue.delete-ok";
  std::uint32_t message_count = 0;
  void fields(auto& visit) { visit(message_count); }
};

struct QueueUnbind {
  static constexpr MethodId kId = method_id(50, 50);
  static constexpr std::string_view kName = "queue.unbind";
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), queue, exchange, routing_key, arguments);
  }
};

struct QueueUnbindOk {
  static constexpr MethodId kId = method_id(50, 51);
  static constexpr std::string_view kName = "queue.unbind-ok";
};

struct BasicQos {
  static constexpr MethodId kId = method_id(60, 10);
  static constexpr std::string_view kName = "basic.qos";
  std::uint32_t prefetch_size = 0;
  std::uint16_t prefetch_count = 0;
  bool global = false;
  void fields(auto& visit) { visit(prefetch_size, prefetch_count, global); }
};

struct BasicQosOk {
  static constexpr MethodId kId = method_id(60, 11);
  static constexpr std::string_view kName = "basic.qos-ok";
};

struct BasicConsume {
  static constexpr MethodId kId = method_id(60, 20);
  static constexpr std::string_view kName = "basic.consume";
  std::string_view queue;
  std::string_view consumer_tag;
  bool no_local = false;
  bool no_ack = false;
  bool exclusive = false;
  bool no_wait = false;
  Table arguments;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), queue, consumer_tag, no_local, no_ack, exclusive, no_wait,
          arguments);
  }
};

struct BasicConsumeOk {
  static constexpr MethodId kId = method_id(60, 21);
  static constexpr std::string_view kName = "basic.consume-ok";
  std::string_view consumer_tag;
  void fields(auto& visit) { visit(consumer_tag); }
};

struct BasicCancel {
  static constexpr MethodId kId = method_id(60, 30);
  static constexpr std::string_view kName = "basic.cancel";
  std::string_view consumer_tag;
  bool no_wait = false;
  void fields(auto& visit) { visit(consumer_tag, no_wait); }
};

struct BasicCancelOk {
  static constexpr MethodId kId = method_id(60, 31);
  static constexpr std::string_view kName = "basic.cancel-ok";
  std::string_view consumer_tag;
  void fields(auto& visit) { visit(consumer_tag); }
};

struct BasicPublish {
  static constexpr MethodId kId = method_id(60, 40);
  static constexpr std::string_view kName = "basic.publish";
  std::string_view exchange;
  std::string_view routing_key;
  bool mandatory = false;
  bool immediate = false;
  void fields(auto& visit) {
    visit(Reserved<std::uint16_t>(), exchange, routing_key, mandatory, immediate);
  }
};

struct BasicReturn {
  static constexpr MethodId kId = method_id(60, 50);
  static constexpr std::string_view kName = "basic.return";
  ReplyCode reply_code = ReplyCode::success;
  std::string_view reply_text;
  std::string_view exchange;
  std::string_view routing_key;
  void fields(auto& visit) { visit(reply_code, reply_text, exchange, routing_key); }
};

struct BasicDeliver {
  static constexpr MethodId kId = method_id(60, 60);
  static constexpr std::string_view kName = "basic.deliver";
  std::string_view consumer_tag;
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  void fields(auto& visit) {
    visit(consumer_tag, delivery_tag, redelivered, exchange, routing_key);
  }
};

struct BasicGet {
  static constexpr MethodId kId = method_id(60, 70);
  static constexpr std::string_view kName = "basic.get";
  std::string_view queue;
  bool no_ack = false;
  void fields(auto& visit) { visit(Reserved<std::uint16_t>(), queue, no_ack); }
};

struct BasicGetOk {
  static constexpr MethodId kId = method_id(60, 71);
  static constexpr std::string_view kName = "basic.get-ok";
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  std::uint32_t message_count = 0;
  void fields(auto& visit) {
    visit(delivery_tag, redelivered, exchange, routing_key, message_count);
  }
};

struct BasicGetEmpty {
  static constexpr MethodId kId = method_id(60, 72);
  static constexpr std::string_view kName = "basic.get-empty";
  void fields(auto& visit) { visit(Reserved<std::string_view>()); }
};

struct BasicAck {
  static constexpr MethodId kId = method_id(60, 80);
  static constexpr std::string_view kName = "basic.ack";
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  void fields(auto& visit) { visit(delivery_tag, multiple); }
};

struct BasicReject {
  static constexpr MethodId kId = method_id(60, 90);
  static constexpr std::string_view kName = "basic.reject";
  std::uint64_t delivery_tag = 0;
  bool requeue = false;
  void fields(auto& visit) { visit(delivery_tag, requeue); }
};

struct BasicRecoverAsync {
  static constexpr MethodId kId = method_id(60, 100);
  static constexpr std::string_view kName = "basic.recover-async";
  bool requeue = false;
  void fields(auto& visit) { visit(requeue); }
};

struct BasicRecover {
  static constexpr MethodId kId = method_id(60, 110);
  static constexpr std::string_view kName = "basic.recover";
  bool requeue = false;
  void fields(auto& visit) { visit(requeue); }
};

struct BasicRecoverOk {
  static constexpr MethodId kId = method_id(60, 111);
  static constexpr std::string_view kName = "basic.recover-ok";
};

struct BasicNack {
  static constexpr MethodId kId = method_id(60, 120);
  static constexpr std::string_view kName = "basic.nack";
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  bool requeue = false;
  void fields(auto& visit) { visit(delivery_tag, multiple, requeue); }
};

struct ConfirmSelect {
  static constexpr MethodId kId = method_id(85, 10);
  static constexpr std::string_view kName = "confirm.select";
  bool no_wait = false;
  void fields(auto& visit) { visit(no_wait); }
};

struct ConfirmSelectOk {
  static constexpr MethodId kId = method_id(85, 11);
  static constexpr std::string_view kName = "confirm.select-ok";
};

struct TxSelect {
  static constexpr MethodId kId = method_id(90, 10);
  static constexpr std::string_view kName = "tx.select";
};

struct TxSelectOk {
  static constexpr MethodId kId = method_id(90, 11);
  static constexpr std::string_view kName = "tx.select-ok";
};

struct TxCommit {
  static constexpr MethodId kId = method_id(90, 20);
  static constexpr std::string_view kName = "tx.commit";
};

struct TxCommitOk {
  static constexpr MethodId kId = method_id(90, 21);
  static constexpr std::string_view kName = "tx.commit-ok";
};

struct TxRollback {
  static constexpr MethodId kId = method_id(90, 30);
  static constexpr std::string_view kName = "tx.rollback";
};

struct TxRollbackOk {
  static constexpr MethodId kId = method_id(90, 31);
  static constexpr std::string_view kName = "tx.rollback-ok";
};

template <typename... Methods>
struct MethodList {};

using AllMethods =
    MethodList<ConnectionStart, ConnectionStartOk, ConnectionSecure, ConnectionSecureOk,
               ConnectionTune, ConnectionTuneOk, ConnectionOpen, ConnectionOpenOk, ConnectionClose,
               ConnectionCloseOk, ConnectionBlocked, ConnectionUnblocked, ConnectionUpdateSecret,
               ConnectionUpdateSecretOk, ChannelOpen, ChannelOpenOk, ChannelFlow, ChannelFlowOk,
               ChannelClose, ChannelCloseOk, AccessRequest, AccessRequestOk, ExchangeDeclare,
               ExchangeDeclareOk, ExchangeDelete, ExchangeDeleteOk, ExchangeBind, ExchangeBindOk,
               ExchangeUnbind, ExchangeUnbindOk, QueueDeclare, QueueDeclareOk, QueueBind,
               QueueBindOk, QueuePurge, QueuePurgeOk, QueueDelete, QueueDeleteOk, QueueUnbind,
               QueueUnbindOk, BasicQos, BasicQosOk, BasicConsume, BasicConsumeOk, BasicCancel,
               BasicCancelOk, BasicPublish, BasicReturn, BasicDeliver, BasicGet, BasicGetOk,
               BasicGetEmpty, BasicAck, BasicReject, BasicRecoverAsync, BasicRecover,
               BasicRecoverOk, BasicNack, ConfirmSelect, ConfirmSelectOk, TxSelect, TxSelectOk,
               TxCommit, TxCommitOk, TxRollback, TxRollbackOk>;

/// Such as "basic.publish"; empty if there is no such method.
[[nodiscard]] std::string_view method_name(MethodId id);

}  // namespace waybill::amqp
