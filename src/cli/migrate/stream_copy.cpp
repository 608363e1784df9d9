#include "cli/migrate/stream_copy.h"

#include <fmt/core.h>

#include "cli/framework/output.h"
#include "library/client/consume_channel.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;

/// AMQP does not tell where a stream ends. RabbitMQ's `last` gives only the start of its last
/// chunk, whose messages then come without a pause.
constexpr std::chrono::milliseconds kStreamIdle = 300ms;
constexpr std::chrono::milliseconds kStreamTurn = 1s;
/// A copy that is lost on its way is simply made again, so `--window` need not bound these.
constexpr std::uint16_t kStreamPrefetch = 2048;

constexpr std::string_view kNoStreamInTarget = "the target's queue is not a stream";
constexpr std::string_view kOtherMessagesInTarget =
    "the target's stream has other messages at its offsets";

}  // namespace

struct StreamCopy::Entry {
  client::Envelope envelope;
  std::int64_t offset = 0;

  [[nodiscard]] bool has_content_of(const Entry& other) const {
    const auto id_of = [](const Entry& entry) {
      return amqp::view_properties(entry.envelope.properties).message_id;
    };
    return envelope.body == other.envelope.body &&
           envelope.routing_key == other.envelope.routing_key && id_of(*this) == id_of(other);
  }
};

class StreamCopy::Reader {
 public:
  Reader(client::Session& session, const std::string& stream, const Value& from,
         std::uint16_t prefetch = 1)
      : consumer_(std::make_shared<client::ConsumeChannel>(
            session, stream,
            ConsumerOptions{.prefetch = prefetch,
                            .arguments = {{std::string(amqp::kMovingName), true},
                                          {std::string(amqp::header::kStreamOffset), from}}})) {
    consumer_->start();
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    consumer_->stop_taking();
    consumer_->finish();
  }

  [[nodiscard]] std::optional<Entry> next(std::chrono::milliseconds patience) {
    auto envelope = consumer_->take(client::Clock::now() + patience);
    if (!envelope) return std::nullopt;
    const auto offset = amqp::view_properties(envelope->properties)
                            .headers.value_or(amqp::Table())
                            .find(amqp::header::kStreamOffset)
                            .value_or(amqp::Value())
                            .as_integer();
    if (!offset) throw Error("a message of a stream came without its offset");
    consumer_->answer({.tag = envelope->tag, .epoch = envelope->epoch}, Verdict::done);
    return Entry{std::move(*envelope), *offset};
  }

 private:
  std::shared_ptr<client::ConsumeChannel> consumer_;
};

void StreamCopy::copy(const Holding& stream) {
  complete_ = agrees_ && stream.next_offset && last_ && *last_ + 1 >= *stream.next_offset;
  if (complete_ || !obstacle_.empty()) return;
  const auto newest = Reader(ends_.source(), stream.name, "last")
                          .next(stream.ready > 0 ? client::kAnswerTimeout : kStreamIdle);
  if (!newest) {
    complete_ = stream.surely_empty();
    return;
  }
  // A copy is nacked if its place is taken. That may be by itself before a lost connection, or by
  // another run, and then the target's end has moved.
  std::optional<std::int64_t> nacked_after;
  while (obstacle_.empty()) {
    if (!agrees_) find_targets_end(stream);
    if (nacked_after == last_.value_or(-1)) obstacle_ = kOtherMessagesInTarget;
    nacked_after = last_.value_or(-1);
    complete_ = copy_and_flush(stream, newest->offset);
    if (!nacked_.exchange(false)) break;
  }
  ends_.progress().update(stream, [this](Carried& carried) {
    carried.moved += std::exchange(copied_, 0);
    carried.stays_because = obstacle_;
  });
  if (!obstacle_.empty() && ends_.plan().follows) {
    print_error(fmt::format("cannot copy queue '{}': {}", stream.name, obstacle_));
  }
  if (const std::uint64_t count = std::exchange(outlived_, 0); count > 0) {
    print_error(
        fmt::format("{} from queue '{}' are not copied, as the target's stream has had their "
                    "offsets and has dropped them",
                    count, stream.name));
  }
}

void StreamCopy::find_targets_end(const Holding& stream) {
  last_.reset();
  target_is_empty_ = ends_.ready_in_target(stream.name).value_or(0) == 0;
  std::optional<Reader> reader;
  try {
    reader.emplace(ends_.target(), stream.name, "last");
  } catch (const Error& error) {
    if (error.code() != static_cast<int>(amqp::ReplyCode::precondition_failed)) throw;
    obstacle_ = kNoStreamInTarget;
  }
  if (!reader || target_is_empty_) return;
  const auto last = reader->next(client::kAnswerTimeout);
  if (!last) throw Error(fmt::format("the target does not deliver from queue '{}'", stream.name));
  last_ = last->offset;
}

bool StreamCopy::copy_and_flush(const Holding& stream, std::int64_t newest) {
  try {
    const bool reached_end = copy_from(stream, newest);
    agrees_ &= ends_.flush() && !nacked_;
    return reached_end && agrees_;
  } catch (const Error&) {
    ends_.flush();
    agrees_ = false;
    throw;
  }
}

bool StreamCopy::copy_from(const Holding& stream, std::int64_t newest) {
  // From here at least one message comes, so that silence means the end.
  Reader reader(ends_.source(), stream.name, std::min(newest, last_.value_or(0)), kStreamPrefetch);
  const client::Time turn_ends = client::Clock::now() + kStreamTurn;
  std::optional<Entry> common;
  std::int64_t seen = -1;
  while (!stream.next_offset || seen + 1 < *stream.next_offset || seen < newest) {
    const bool may_stop = ends_.plan().follows || seen >= newest;
    if (ends_.halted() || !obstacle_.empty() || nacked_ ||
        (may_stop && agrees_ && client::Clock::now() > turn_ends)) {
      return false;
    }
    auto entry = reader.next(seen >= newest ? kStreamIdle : client::kAnswerTimeout);
    if (!entry) break;
    seen = entry->offset;
    if (seen <= last_) {
      common = std::move(entry);
    } else if (check_agreement(stream, common)) {
      send(stream, *entry);
    }
  }
  return seen >= newest && ends_.source().connected() && check_agreement(stream, common);
}

bool StreamCopy::check_agreement(const Holding& stream, const std::optional<Entry>& common) {
  if (agrees_ || !common) return agrees_ = true;
  const auto first_from = [&](std::int64_t offset) {
    return Reader(ends_.target(), stream.name, offset).next(client::kAnswerTimeout);
  };
  const auto theirs = first_from(common->offset);
  const auto oldest = first_from(0);
  if (!theirs || !oldest) {
    throw Error(fmt::format("the target does not deliver from queue '{}'", stream.name));
  }
  agrees_ = oldest->offset > common->offset ||
            (theirs->offset == common->offset && theirs->has_content_of(*common));
  if (!agrees_) obstacle_ = kOtherMessagesInTarget;
  return agrees_;
}

void StreamCopy::send(const Holding& stream, const Entry& entry) {
  const amqp::Properties properties = amqp::view_properties(entry.envelope.properties);
  amqp::TableBuilder headers;
  headers.add_all_except(*properties.headers, amqp::header::kStreamExchange,
                         amqp::header::kStreamPrevious, amqp::kMovingName);
  headers.add(amqp::header::kStreamExchange, entry.envelope.exchange);
  // Otherwise a copy that fails would leave a gap that no later run could fill.
  if (last_) headers.add(amqp::header::kStreamPrevious, *last_);
  last_ = entry.offset;
  ends_.forward(stream.name, entry.envelope, properties, headers,
                [this](const Outcome& outcome) { on_outcome(outcome); });
}

void StreamCopy::on_outcome(const Outcome& outcome) {
  if (outcome.confirmed()) {
    target_is_empty_ = false;
    ++copied_;
  } else if (outcome.status != Outcome::Status::nacked || outcome.code != 0) {
    ends_.give_up(outcome);
  } else if (ends_.halted()) {
    return;  // It is only behind one that has failed.
  } else if (target_is_empty_) {
    ++outlived_;
  } else {
    nacked_ = true;
  }
}

}  // namespace waybill::cli
