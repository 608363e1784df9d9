#include "links/ends/command_channel.h"

namespace waybill::links {

void CommandChannel::write(const Find& step) {
  const broker::Declaration& wanted = step.declaration;
  const amqp::Table arguments = declares_ ? wanted.table() : amqp::Table();
  if (step.kind == Kind::queue) {
    return write_method(out_, kNumber,
                        amqp::QueueDeclare{wanted.name, !declares_, wanted.durable, false,
                                           wanted.auto_delete, false, arguments});
  }
  write_method(out_, kNumber,
               amqp::ExchangeDeclare{wanted.name, wanted.type, !declares_, wanted.durable,
                                     wanted.auto_delete, wanted.internal, false, arguments});
}

void CommandChannel::write(const Bind& step) {
  const auto write_as = [&](auto method) {
    method.routing_key = step.routing_key;
    method.arguments = amqp::Table(step.arguments);
    write_method(out_, kNumber, method);
  };
  const std::string_view to = step.destination;
  if (step.kind == Kind::queue) {
    step.unbinds ? write_as(amqp::QueueUnbind{to, step.source})
                 : write_as(amqp::QueueBind{to, step.source});
  } else {
    step.unbinds ? write_as(amqp::ExchangeUnbind{to, step.source})
                 : write_as(amqp::ExchangeBind{to, step.source});
  }
}

void CommandChannel::write(const Delete& step) {
  step.kind == Kind::queue ? write_method(out_, kNumber, amqp::QueueDelete{step.name})
                           : write_method(out_, kNumber, amqp::ExchangeDelete{step.name});
}

void CommandChannel::send() {
  if (state_ == State::closed && !steps_.empty()) {
    write_method(out_, kNumber, amqp::ChannelOpen{});
    state_ = State::opening;
  }
  // Bindings go many at a time, since each would otherwise take a round trip.
  const auto is_bind = [this](std::size_t at) { return std::holds_alternative<Bind>(steps_[at]); };
  while (state_ == State::open && sent_ < steps_.size() &&
         (sent_ == 0 || (is_bind(0) && is_bind(sent_)))) {
    std::visit([this](const auto& step) { write(step); }, steps_[sent_++]);
  }
}

void CommandChannel::end_step() {
  steps_.pop_front();
  declares_ = false;
}

Parsed<void> CommandChannel::on_closed(const amqp::ChannelClose& close) {
  write_method(out_, kNumber, amqp::ChannelCloseOk{});
  state_ = State::closed;
  const Find* find = std::exchange(sent_, 0) > 0 ? std::get_if<Find>(&steps_.front()) : nullptr;
  if (find == nullptr || declares_ || close.reply_code != amqp::ReplyCode::not_found ||
      find->if_missing == Find::IfMissing::fail) {
    return tl::unexpected(text_of(close));
  }
  found_ = {};
  declares_ = find->if_missing == Find::IfMissing::declare;
  if (!declares_) end_step();
  return {};
}

Parsed<void> CommandChannel::on_method(amqp::MethodId method, std::string_view payload) {
  if (method == amqp::ChannelClose::kId) {
    return on_closed(amqp::decode<amqp::ChannelClose>(payload).value_or(amqp::ChannelClose{}));
  }
  if (method == amqp::ChannelOpenOk::kId) {
    state_ = State::open;
    return {};
  }
  if (sent_ == 0) return tl::unexpected<std::string>("the broker has answered what was not asked");
  if (std::holds_alternative<Find>(steps_.front())) {
    const auto queue = amqp::decode<amqp::QueueDeclareOk>(payload);
    found_ = {!declares_, queue ? queue->message_count : 0};
  }
  --sent_;
  end_step();
  return {};
}

}  // namespace waybill::links
