#include "wire/amqp091/methods.h"

#include <gmock/gmock.h>

#include "wire/amqp091/properties.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::amqp {
namespace {

using namespace std::literals;

template <typename Method>
std::string payload_of(const Method& method) {
  Buffer out;
  write_method(out, 1, method);
  return std::string(split_frame(out.view(), out.size()).frame.payload);
}

TEST(Methods, PublishHasTheSpecifiedLayout) {
  Buffer out;
  write_method(out, 7, BasicPublish{.exchange = "ex", .routing_key = "k", .mandatory = true});
  EXPECT_EQ(out.view(), "\1\0\7\0\0\0\x0c\0\x3c\0\x28\0\0\2ex\1k\1\xce"sv);
}

TEST(Methods, AdjacentBitsShareOneByte) {
  TableBuilder arguments;
  arguments.add("a", true);
  const std::string payload = payload_of(QueueDeclare{
      .queue = "q", .durable = true, .auto_delete = true, .arguments = arguments.view()});
  EXPECT_EQ(payload, "\0\x32\0\x0a\0\0\1q\x0a\0\0\0\4\1at\1"sv);

  const auto declare = decode<QueueDeclare>(payload);
  ASSERT_TRUE(declare);
  EXPECT_TRUE(!declare->passive && declare->durable && !declare->exclusive && declare->auto_delete);
  EXPECT_EQ(declare->arguments.find("a").value().as_bool(), true);
}

template <typename Method>
void expect_only_its_exact_bytes_decode() {
  SCOPED_TRACE(Method::kName);
  const std::string payload = payload_of(Method());
  EXPECT_EQ(method_name(peek_method_id(payload)), Method::kName);
  EXPECT_EQ(payload_of(decode<Method>(payload).value()), payload);
  bool accepted = decode<Method>(payload + 'x').has_value();
  for (std::size_t size = 0; size < payload.size(); ++size) {
    accepted |= decode<Method>(std::string_view(payload).substr(0, size)).has_value();
  }
  EXPECT_FALSE(accepted);
}

TEST(Methods, EachDecodesItsOwnEncodingAndNothingShorterOrLonger) {
  []<typename... Methods>(MethodList<Methods...>) {
    (expect_only_its_exact_bytes_decode<Methods>(), ...);
  }(AllMethods());
}

TEST(Methods, ALongReplyTextIsClippedBetweenCharacters) {
  const std::string text = std::string(254, 'a') + "é and more";
  const std::string payload = payload_of(ChannelClose{.reply_text = text});
  EXPECT_EQ(decode<ChannelClose>(payload).value().reply_text, std::string(254, 'a'));
}

TEST(Methods, AMalformedTableIsRefused) {
  const std::string payload = payload_of(QueueBind{.arguments = Table("\1a?")});
  EXPECT_EQ(decode<QueueBind>(payload).error().code, ReplyCode::frame_error);
}

}  // namespace
}  // namespace waybill::amqp
