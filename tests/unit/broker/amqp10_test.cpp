#include <gmock/gmock.h>

#include "broker/amqp10/sql_expression.h"
#include "broker/queues/failure_note.h"

namespace waybill::broker {
namespace {

using namespace std::string_view_literals;

TEST(StoredAmqp10, AMessageHasTheBytesOfTheFormat) {
  constexpr auto kHead =
      "\x90\x10\1x\1k"
      "\0\0\0\3\0\x10\0\4"                                        // Tries
      "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"  // Other notes
      "\0\0\0\5\0\x53\x75\xA0\4"                                  // Envelope
      "\0\0"sv;
  store::Content content;
  content.state = store::Content::State::sound;
  content.head = kHead;
  const Message message = Message::decode(content, Row());
  EXPECT_EQ(message.format, Message::Format::amqp10);
  EXPECT_EQ(message.envelope, "\0\x53\x75\xA0\4"sv);
  EXPECT_EQ(message.properties, amqp::kNoProperties);
  EXPECT_EQ(message.notes.tries, (Tries{3, 4, 1}));

  std::string again(message.head_size(), '\0');
  message.encode_head(again.data());
  EXPECT_EQ(again, kHead);
}

TEST(StoredAmqp10, ANoteHasTheBytesOfTheFormatAndNoErrorPosesAsAnnotations) {
  constexpr auto kStored = "\xFF\xFF\xFF\1\0\0\0\4\xA3\1x\x40why"sv;
  const FailureNote note = FailureNote::decode(kStored);
  EXPECT_EQ(note.error, "why");
  EXPECT_EQ(note.encode(), kStored);
  EXPECT_EQ(FailureNote{.error = "why"}.encode(), "why");
  EXPECT_EQ(FailureNote::decode(FailureNote{.error = std::string(kStored)}.encode()).error,
            kStored);
}

TEST(SqlFilter, APatternThatBacktracksHasBoundedWork) {
  Buffer envelope;
  amqp10::Writer writer(envelope);
  writer.descriptor(number_of(amqp10::Section::application_properties)).map([&] {
    writer.string("text").string(std::string(50'000, 'a'));
  });
  Operands operands;
  const auto expression =
      SqlExpression::parse("text LIKE '%" + std::string(3000, 'a') + "b'", operands);
  ASSERT_TRUE(expression);
  operands.read({.properties = amqp::kNoProperties,
                 .format = Message::Format::amqp10,
                 .envelope = envelope.view()});
  Work work = 0;
  EXPECT_FALSE(expression->holds(operands, WallTime{}, work));
  EXPECT_LT(work, 3 * SqlExpression::kPatternStepsMax);
}

}  // namespace
}  // namespace waybill::broker
