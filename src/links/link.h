#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "links/forwarder.h"

namespace waybill::links {

/// Keeps a `Forwarder` connected to a source and a target, again whenever either fails. A subclass
/// says what to declare, what to consume and how to address each message.
///
/// It consumes only while the target is there.
class Link : private broker::Task, protected Route {
 public:
  struct Side {
    Addresses addresses;
    Owner owner;
  };
  struct Plan {
    Forwarder::Options forwarding;
    Side source;
    Side target;
    std::chrono::milliseconds reconnect_delay{};  ///< 0 for never.
    std::string obstacle;                         ///< Why it can never run, if that is so.
  };
  /// A queue that a link keeps at its source, and which goes with it.
  struct OwnQueue {
    std::string name;
    std::string arguments;
    bool is_deleted_with_link = true;
  };

  enum class State : std::uint8_t { starting, running, failed };
  struct Status : Forwarder::Figures {
    State state = State::starting;
    WallTime since;
    std::string problem;  ///< Why it has failed, or while it runs, why the target takes nothing.
    std::string source_uri;
    std::string target_uri;
    std::uint64_t failures = 0;
    std::uint64_t pending = 0;
  };

  Link(const Environment& environment, broker::ObjectId vhost, Plan plan);
  /// The ends go first, as the forwarder is their listener.
  ~Link() override { ends_ = {}; }

  [[nodiscard]] const std::string& label() const { return plan_.forwarding.label; }
  [[nodiscard]] Status status() const;
  [[nodiscard]] bool has_ended() const { return phase_ == Phase::ended; }
  [[nodiscard]] bool shares_queue_with(const Link& other) const;

  /// Connects after at most `delay`, unless it has begun already.
  void start(std::chrono::milliseconds delay = {});
  /// Lets what is under way be confirmed, and then ends. Its own queue is deleted, unless
  /// `successor` takes that over. `on_ended` must not destroy it.
  void stop(const Link* successor, std::function<void()> on_ended);

  void wake() final;

 protected:
  [[nodiscard]] broker::Broker& broker() const { return environment_.sessions.broker(); }
  [[nodiscard]] session::Sessions& sessions() const { return environment_.sessions; }
  /// Require that it is connected.
  [[nodiscard]] End& source() const { return *ends_.source; }
  [[nodiscard]] const std::string& target_uri() const { return status_.target_uri; }
  [[nodiscard]] std::size_t pending() const { return forwarder_.window().size(); }
  /// Has it forward that many more, and then call `on_limit_reached`. Only the first call counts.
  void set_limit(std::uint64_t messages);

  /// Called with a source that is ready, first with round 0, until it returns true.
  [[nodiscard]] virtual bool prepare_source(int round) = 0;
  [[nodiscard]] virtual Subscription subscription() = 0;
  [[nodiscard]] virtual bool wants_messages() const { return true; }
  /// Called in each slice while the source is ready.
  virtual void tend_source() {}
  /// Returns whether it has found a way around the failure, so that a new try need not wait.
  [[nodiscard]] virtual bool on_source_failed(std::string_view /*why*/) { return false; }
  virtual void on_limit_reached() {}
  [[nodiscard]] virtual std::optional<OwnQueue> own_queue() const { return std::nullopt; }

 private:
  enum class Phase : std::uint8_t {
    resting,
    opening_source,
    opening_target,
    running,
    draining,  ///< It awaits the last confirms.
    cleaning,  ///< It deletes its own queue.
    closing,
    ended,
  };

  [[nodiscard]] Progress run() final;
  /// False if it has to wait in the phase that it is in.
  [[nodiscard]] bool advance();
  [[nodiscard]] bool open_source();
  [[nodiscard]] bool open_target();
  [[nodiscard]] bool keep_running();
  [[nodiscard]] bool drain();
  [[nodiscard]] bool clean_up();
  [[nodiscard]] bool close_ends();
  void enter(Phase phase, std::optional<std::chrono::milliseconds> timeout = std::nullopt);
  [[nodiscard]] bool is_timed_out() const { return sessions().now() >= timeout_at_; }
  [[nodiscard]] std::unique_ptr<End> open(const Side& side, std::size_t tries);
  [[nodiscard]] bool recover_from_failure();
  void report(State state, std::string problem);
  void subscribe();

  Environment environment_;
  Plan plan_;
  Status status_;
  Forwarder::Ends ends_;
  Forwarder forwarder_;
  Phase phase_ = Phase::resting;
  session::SteadyTime timeout_at_ = session::SteadyTime::max();
  session::Deadline timeout_{[this] { wake(); }};
  std::function<void()> on_ended_;

  /// How often each side has failed, which picks its next address.
  std::size_t source_failures_ = 0;
  std::size_t target_failures_ = 0;
  std::size_t failures_in_a_row_ = 0;
  int source_round_ = 0;
  bool cleans_up_ = false;
};

/// 16 hexadecimal digits, the same for one text in every process.
[[nodiscard]] std::string hex_digest(std::string_view text);

}  // namespace waybill::links
