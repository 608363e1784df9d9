#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/amqp091/arriving_note.h"
#include "protocol/amqp091/consuming.h"
#include "session/arriving_message.h"
#include "session/transaction.h"

namespace waybill::protocol::amqp091 {

/// Takes a channel's publishes from their frames to the session, and sends their returns and
/// confirms.
class Publishing {
 public:
  /// `transaction` is the channel's, whenever it has one.
  Publishing(Channel& channel, Consuming& consuming,
             const std::unique_ptr<session::Transaction>& transaction);

  [[nodiscard]] session::PublisherLink& link() { return link_; }
  [[nodiscard]] const session::PublisherLink& link() const { return link_; }

  /// The usual case: all frames of a message are at hand, and it goes straight from there to the
  /// store. Returns how many bytes of `following` it has taken. After 0, go frame by frame.
  [[nodiscard]] std::size_t publish_whole(std::string_view payload, std::string_view following);

  [[nodiscard]] Result<> on(const amqp::BasicPublish& method);
  [[nodiscard]] Result<> on(const amqp::ConfirmSelect& method);
  [[nodiscard]] bool expects_content() const { return pieces_ != nullptr; }
  [[nodiscard, gnu::noinline]] Result<> on_content(const amqp::Frame& frame);
  void drop_arriving() { pieces_.reset(); }

  /// Sends basic.return, and may take the body.
  void give_back(session::HeldMessage& message);

 private:
  /// A message whose frames have come apart.
  struct Pieces {
    session::HeldMessage message;
    std::optional<session::ArrivingMessage> arriving;  ///< From its header frame on.
    std::optional<ArrivingNote> note;                  ///< In place of both.
  };

  /// A key's look-up mostly waits for the memory, so that of the message after next starts now.
  [[gnu::noinline]] void look_ahead(std::string_view following, const broker::Published& like);
  [[nodiscard]] Result<> on_note_content(const amqp::Frame& frame);
  [[nodiscard]] Result<> on_content_header(std::string_view payload);
  /// `body` is the one that is gathered, or else a whole one that needs no gathering.
  [[nodiscard]] Result<> complete(std::string_view body);
  /// Parses `raw` into the connections' `parsed_properties`. Sets `edited` if they are rewritten.
  [[nodiscard]] Result<> read_properties(std::string_view raw, std::string& edited);
  [[nodiscard, gnu::noinline]] Result<> address_reply(std::string& edited);
  [[gnu::noinline]] void send_return(std::string_view exchange, std::string_view routing_key,
                                     std::string_view properties, std::string_view body,
                                     std::optional<store::BodyBuffer> buffer = {});

  Channel& channel_;
  session::Session& session_;
  const session::Limits& limits_;
  Consuming& consuming_;
  const std::unique_ptr<session::Transaction>& transaction_;
  amqp::Properties& parsed_;
  std::uint32_t frame_max_;
  session::PublisherLink link_;
  std::unique_ptr<Pieces> pieces_;
};

}  // namespace waybill::protocol::amqp091
