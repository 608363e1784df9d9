#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "library/client/channel.h"
#include "waybill/connection.h"

namespace waybill::client {

/// The retries that a quorum queue allows, or one with `x-delayed-retry-min`, unless it has a
/// limit.
inline constexpr std::int64_t kRetryLimitDefault = 20;

/// What consumers need to know about a queue that this connection has declared.
struct QueueTraits {
  std::vector<std::chrono::milliseconds> retry_waits;
  /// Whether the broker itself makes a returned message wait, and parks it in the end.
  bool broker_retries = false;
  /// How many retries the queue's arguments allow; negative for no limit.
  std::optional<std::int64_t> retry_limit;
  bool dead_letters = false;
  bool temporary = false;
  bool quorum = false;
  /// Whether it has groups or a breaker. Either would take the ack of a message that has been
  /// copied to another queue for a success.
  bool parks_in_place = false;
};

/// One method that the broker answers, ready to send.
struct Declaration {
  std::string frame;
  /// If not empty, sent to Waybill instead.
  std::string frame_with_extensions;
  /// If not empty, sent when the thing exists with other settings.
  std::string frame_if_different;
  std::string queue;
  QueueTraits traits;
  /// If not empty, an argument that any broker before Waybill 0.2 would ignore.
  std::string newer_argument;
};

// Each throws `std::invalid_argument` for what AMQP cannot carry.
[[nodiscard]] Declaration declaration_of(const Exchange& exchange);
[[nodiscard]] Declaration declaration_of(const Queue& queue);
[[nodiscard]] Declaration declaration_of(const Binding& binding);

/// For any other method that has an answer.
template <typename Method>
[[nodiscard]] Declaration request_of(const Method& method) {
  Buffer frame;
  amqp::write_method(frame, 1, method);
  return {.frame = std::string(frame.view())};
}

/// Channel 1, on which declarations are made one at a time, so that a refusal has one cause and
/// harms no publisher or consumer.
class Topology : public Channel {
 public:
  struct Answer {
    std::optional<Error> error;
    /// The step that failed.
    std::size_t step = 0;
    /// Of the last queue declared.
    QueueStatus status;
  };
  using OnAnswer = std::function<void(const Answer&)>;
  enum class Repeat : bool { no, after_reconnect };

  using Channel::Channel;

  /// Blocks, on any thread but the connection's. Throws `Error`.
  QueueStatus declare(Declaration declaration, Repeat repeat);

  // The rest is for the connection's thread.

  /// Makes the steps in order, up to the first that fails, and calls back once within
  /// `kAnswerTimeout`.
  void request(std::vector<Declaration> steps, OnAnswer on_answer);
  /// Repeats every remembered declaration.
  void declare_again();
  /// Whether each has been answered since `declare_again`.
  [[nodiscard]] bool restored() const { return restoring_ == 0; }
  [[nodiscard]] QueueTraits traits_of(const std::string& queue) const;

 private:
  struct Request {
    std::vector<Declaration> steps;
    OnAnswer on_answer;
    Time deadline = kNever;
    bool repeated = false;
    /// The refusal that led to sending `frame_if_different`.
    std::optional<Closure> different;
    Answer answer;
  };

  void on_open() override {}
  void on_close(const Closure& closure) override;
  void on_method(amqp::MethodId id, std::string_view payload) override;
  Time work(Time now) override;

  void repeat(const Declaration& declaration, bool first_try);
  Time expire(Time now);
  void send_current();
  void fail_current(const Error& error);
  void finish_current();

  std::deque<Request> waiting_;
  std::optional<Request> current_;
  std::vector<Declaration> remembered_;
  /// Repeats that the broker refused, such as a queue whose node is down, to try at `retry_at_`.
  std::vector<Declaration> refused_;
  Time retry_at_{};
  std::size_t restoring_ = 0;
  std::map<std::string, QueueTraits> traits_;
};

}  // namespace waybill::client
