// Giving a vhost's messages and keys to `waybill migrate`, which publishes them to another broker.

#include <algorithm>
#include <deque>
#include <memory>

#include "admin/peeked_batch.h"
#include "admin/walks.h"
#include "broker/handover/carried_keys.h"
#include "broker/handover/loan.h"
#include "broker/handover/parcel.h"
#include "broker/inspection/actions.h"
#include "wire/amqp091/handover.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::admin {
namespace {

using broker::State;

constexpr std::string_view kHandoverType = "application/octet-stream";
constexpr std::int64_t kLentMessagesMax = 65'535;

broker::Holder& holder_to_lend(const Call& call) {
  call.require(access::Access::write);
  return call.kind() == broker::Kind::queue ? call.consumable_queue() : call.readable_holder();
}

/// The first messages of one holder, fetched from the core as the client reads.
class LentMessages {
 public:
  LentMessages(const Call& call, std::size_t limit) : call_(call), left_(limit), batch_(call) {
    call.core.look([&] {
      const std::vector<State> states = broker::states_to_lend(holder_to_lend(call));
      states_.assign(states.begin(), states.end());
      started_at_ = ticks(call.broker().started_at());
    });
  }

  bool operator()(std::string& out) {
    if (body_) {
      if (!body_(out)) body_ = nullptr;
      return true;
    }
    if (!batch_.empty()) {
      write(batch_.take_peeked(), out);
      return true;
    }
    if (!next_) {
      states_.pop_front();
      next_.emplace();
    }
    if (states_.empty() || left_ == 0 || batch_.bytes_taken() >= kAnswerBodyBytesMax) return false;
    fetch();
    return true;
  }

 private:
  void fetch() {
    const auto find_holder = [this] {
      broker::Holder& holder = holder_to_lend(call_);
      broker::lend(holder);
      return &holder;
    };
    next_ = batch_.fetch(find_holder, {states_.front(), *next_, left_}).next;
    // What a crash could still undo must not get out: its id might be given to another message.
    if (!batch_.empty()) call_.core.change([] {}, Core::Change::frees_space);
  }

  void write(broker::Peeked message, std::string& out) {
    --left_;
    if (message.reason == broker::Reason::damaged) {
      message.parcel = broker::Parcel::as_damaged(amqp::Table(message.parcel));
    }
    // A receipt has a cursor's three numbers: the state, the broker's start and the id.
    const std::string receipt =
        broker::Cursor{static_cast<std::size_t>(states_.front()), {started_at_, message.id}}.text();
    const std::size_t body_bytes = message.body_stream ? message.body_bytes : message.body.size();
    amqp::HandoverRecord{receipt, name_, amqp::Table(message.parcel)}.write_head(out, body_bytes);
    body_ = body_writer(call_.core, std::move(message));
  }

  const Call& call_;
  const std::string name_ = call_.name();
  std::size_t left_;
  PeekedBatch batch_;
  std::deque<State> states_;
  std::optional<broker::Cursor> next_{std::in_place};
  std::int64_t started_at_ = 0;
  Writer body_;
};

http::Response lend_messages(const Call& call) {
  const json::object body = call.body_with_only({"limit"});
  const auto lent =
      std::make_shared<LentMessages>(call, Fields(body).integer("limit", 1, kLentMessagesMax, 1));
  return written_response([lent](std::string& out) { return (*lent)(out); },
                          std::string(kHandoverType));
}

/// Removes the messages that have arrived elsewhere, and ends the loan.
http::Response settle_loan(const Call& call) {
  const json::object body = call.body_with_only({"receipts"});
  std::int64_t started_at = 0;
  call.core.look([&] { started_at = ticks(holder_to_lend(call).broker().started_at()); });
  std::map<State, broker::MessageIds> ids;
  for (const json::value& text : Fields(body).list("receipts")) {
    const auto receipt = broker::Cursor::parse(text.is_string() ? text.get_string().subview() : "");
    if (!receipt || receipt->lane > static_cast<std::size_t>(State::retrying)) {
      throw bad_request("'receipts' must be those of a handover");
    }
    // A restart may have given the id of a transient message to another.
    if (receipt->after.rank != started_at) continue;
    ids[static_cast<State>(receipt->lane)].push_back(receipt->after.id);
  }
  std::uint64_t count = 0;
  for (auto& [state, chosen] : ids) {
    std::ranges::sort(chosen);
    const broker::ActionRequest request{
        broker::Action::hand_over, state, {std::make_shared<const broker::MessageIds>(chosen)}};
    const auto start = [&](const Core::Done& done) {
      broker::Holder& holder = holder_to_lend(call);
      if (state == State::ready && holder.settings().stream) {
        throw bad_request("a stream's messages are copied, and never removed");
      }
      broker::act(holder, request, [&count, done](const broker::Acted& acted) {
        count += acted.count;
        done();
      });
    };
    call.core.await_change(start, Core::Change::frees_space);
  }
  call.core.look([&] { broker::end_loan(holder_to_lend(call)); });
  return json_response(json::object{{"count", count}});
}

/// The keys of a vhost in batches, and then their lineages. Each receipt is the `since` to ask for
/// next time.
class ExportedKeys {
 public:
  ExportedKeys(const Call& call, std::uint64_t since) : call_(call) {
    call.core.change([&] { keys_.emplace(call.vhost(), since); }, Core::Change::frees_space);
    visit_all(call, holders_of(call, Reach::seen, broker::Kind::queue),
              [&](const broker::Holder& queue) {
                if (queue.declaration().exclusive_to == 0 &&
                    call.may(access::Access::read, broker::Kind::queue, queue.name())) {
                  keys_->include(static_cast<const broker::Queue&>(queue));
                }
              });
  }

  bool operator()(std::string& out) {
    if (!all_read_ && read_.size() - written_ < broker::kKeyBatchBytesMax) {
      read_more();
      return true;
    }
    const auto batch = std::string_view(read_).substr(written_, broker::kKeyBatchBytesMax);
    written_ += batch.size();
    write(amqp::kHandoverOfKeys, "", batch, out);
    if (!all_read_ || written_ < read_.size()) return true;
    for (const auto& [name, lineages] : keys_->lineages()) {
      write(amqp::kHandoverOfLineages, name, lineages.encoded(), out);
    }
    return false;
  }

 private:
  void read_more() {
    read_.erase(0, std::exchange(written_, 0));
    call_.core.look_in_slices([&] {
      const broker::Progress progress = keys_->read(call_.broker(), read_);
      all_read_ = progress == broker::Progress::done;
      return read_.size() >= broker::kKeyBatchBytesMax ? broker::Progress::done : progress;
    });
    if (read_.size() > charged_) call_.memory.grow(read_.size() - charged_);
    charged_ = std::max(charged_, read_.size());
  }

  void write(std::string_view what, std::string_view name, std::string_view body,
             std::string& out) const {
    amqp::TableBuilder headers;
    headers.add(amqp::header::kHandover, what);
    const std::string receipt = std::to_string(keys_->serial());
    amqp::HandoverRecord{receipt, name, headers.view()}.write_head(out, body.size());
    out += body;
  }

  const Call& call_;
  std::optional<broker::KeyExport> keys_;
  std::string read_;
  std::size_t written_ = 0;
  std::size_t charged_ = 0;
  bool all_read_ = false;
};

http::Response export_keys(const Call& call) {
  const json::object body = call.body_with_only({"since"});
  const auto keys =
      std::make_shared<ExportedKeys>(call, Fields(body).integer("since", 0, INT64_MAX, 0));
  return written_response([keys](std::string& out) { return (*keys)(out); },
                          std::string(kHandoverType));
}

}  // namespace

Endpoints handover_endpoints() {
  using enum Role;
  return {{"POST", "queues/{vhost}/{queue}/handover", management, lend_messages},
          {"POST", "queues/{vhost}/{queue}/handover/settle", management, settle_loan},
          {"POST", "exchanges/{vhost}/{exchange}/handover", management, lend_messages},
          {"POST", "exchanges/{vhost}/{exchange}/handover/settle", management, settle_loan},
          {"POST", "vhosts/{vhost}/handover", management, export_keys}};
}

}  // namespace waybill::admin
