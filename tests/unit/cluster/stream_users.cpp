#include "cluster/stream_users.h"

#include <deque>

#include "broker/routing/bindings.h"
#include "broker/routing/directives.h"
#include "cluster/sim_client.h"
#include "sim/require.h"
#include "wire/amqp091/method_codec.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::cluster {
namespace {

constexpr const char* kWholeStream = "journal";
constexpr const char* kTrimmedStream = "recent";

}  // namespace

class StreamUsers::Instance final : public SimClient {
 public:
  Instance(std::shared_ptr<sim::SimTransport> transport, StreamUsers& owner)
      : SimClient(std::move(transport)), owner_(owner) {
    sim::Random& random = owner.random_;
    send(amqp::ConfirmSelect{});
    send(amqp::BasicQos{0, static_cast<std::uint16_t>(random.between(1, 50))});
    for (const char* stream : {kWholeStream, kTrimmedStream}) {
      amqp::TableBuilder start;
      if (random.percent(40)) {
        start.add("x-stream-offset", static_cast<std::int64_t>(random.below(300)));
      } else {
        start.add("x-stream-offset", random.percent(50) ? "last" : "2s");
      }
      send(amqp::BasicConsume{.queue = stream, .consumer_tag = stream, .arguments = start.view()});
    }
  }

  void publish(const std::string& body) {
    send(amqp::BasicPublish{"", kWholeStream});
    amqp::write_content(out(), 1, amqp::kNoProperties, body, kFrameMax);
    unconfirmed_.push_back(body);
  }

 private:
  void on_confirm(std::uint16_t /*channel*/, std::uint64_t through, bool ack) override {
    sim::require(ack, "a publish to a stream was nacked");
    for (; confirms_ < through; ++confirms_, unconfirmed_.pop_front()) {
      owner_.confirmed_.insert(unconfirmed_.front());
    }
  }

  void on_delivery(const Delivery& delivery) override {
    const amqp::Properties properties = amqp::view_properties(delivery.properties);
    const std::int64_t offset = *broker::find_header(properties, "x-stream-offset")->as_integer();
    const auto [last, is_first] = last_.emplace(delivery.consumer, offset);
    const bool follows =
        delivery.consumer == kWholeStream ? offset == last->second + 1 : offset > last->second;
    sim::require(is_first || follows, "offset {} came after {}", offset, last->second);
    last->second = offset;
    owner_.note(delivery.consumer, offset, delivery.body);
    owner_.random_.percent(80) ? send(amqp::BasicAck{delivery.tag})
                               : send(amqp::BasicNack{delivery.tag, false, true});
  }

  void on_channel_error(std::uint16_t channel, std::string_view text) override {
    text.find("memory") != std::string_view::npos ? hang_up()
                                                  : SimClient::on_channel_error(channel, text);
  }

  StreamUsers& owner_;
  std::deque<std::string> unconfirmed_;
  std::uint64_t confirms_ = 0;
  std::map<std::string, std::int64_t> last_;
};

StreamUsers::StreamUsers(sim::Random& random) : random_(random) {}

StreamUsers::~StreamUsers() = default;

void StreamUsers::declare(broker::Vhost& vhost) {
  amqp::TableBuilder arguments;
  const auto add = [&](const char* name) {
    const std::string table(arguments.view().raw());
    return vhost.declare_queue({.name = name, .durable = true, .arguments = table}).value();
  };
  arguments.add("x-queue-type", "stream");
  add(kWholeStream);
  arguments.add("x-max-age", "4s").add("x-max-length-bytes", 20'000);
  std::ignore =
      broker::Bindings::bind(*vhost.find_exchange("amq.fanout"), *add(kTrimmedStream), "", {});
}

void StreamUsers::start_instance(std::shared_ptr<sim::SimTransport> transport) {
  instance_ = std::make_unique<Instance>(std::move(transport), *this);
}

void StreamUsers::run(bool publishes) {
  if (instance_) instance_->read();
  if (instance_ && (!publishes || instance_->is_over())) instance_.reset();
  if (instance_ && instance_->unsent_bytes() < 2000 && random_.percent(40)) {
    instance_->publish(std::to_string(published_++));
  }
}

void StreamUsers::note(const std::string& stream, std::int64_t offset, const std::string& body) {
  sim::require(seen_[stream].emplace(offset, body).first->second == body,
               "offset {} of {} has named two messages", offset, stream);
}

void StreamUsers::check_and_remove(broker::Vhost& vhost) {
  broker::Queue* stream = vhost.find_queue(kWholeStream);
  if (stream == nullptr) return;
  if (!std::exchange(checked_, true)) {
    const store::List& log = *stream->lanes().front();
    std::int64_t count = 0;
    for (store::Page page; !page.at_end;) {
      page = log.browse(page.reached, 100, store::IfCold::wait);
      for (const store::Row& row : page.rows) {
        sim::require(row.rank == count++, "the stream has a gap before offset {}", row.rank);
        const std::string body(stream->store().contents().read(row, store::IfCold::wait).body);
        note(kWholeStream, row.rank, body);
        confirmed_.erase(body);
      }
    }
    sim::require(confirmed_.empty() && std::ssize(seen_[kWholeStream]) == count,
                 "the stream has lost a message that was confirmed or read");
  }
  vhost.delete_queue(*stream);
}

}  // namespace waybill::cluster
