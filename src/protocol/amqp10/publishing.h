#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "protocol/amqp10/address.h"
#include "protocol/amqp10/gathering.h"
#include "protocol/amqp10/link.h"
#include "protocol/amqp10/outcomes.h"

namespace waybill::protocol::amqp10 {

class Management;

/// A link on which the client sends.
struct IncomingLink : Link {
  /// Of the anonymous terminus: where the last message went.
  std::string last_to;
  Address target;
  std::unique_ptr<Gathering> gathering;
};

/// Takes the transfers of a session's incoming links to the session layer, and gives them credit.
class Publishing final : private session::Reviewed, private broker::Task {
 public:
  using All = std::map<std::uint32_t, IncomingLink>;

  Publishing(Channel& channel, Windows& windows, Detacher& detacher,
             const session::LinkOwner& owner, Management& management);

  [[nodiscard]] session::PublisherLink& link() { return link_; }
  [[nodiscard]] const session::PublisherLink& link() const { return link_; }
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] bool has(std::uint32_t handle) const { return all_.contains(handle); }
  [[nodiscard]] IncomingLink* find(std::uint32_t handle) {
    const auto found = all_.find(handle);
    return found != all_.end() ? &found->second : nullptr;
  }

  /// Sends `answer` unless it refuses.
  [[nodiscard]] Result<> attach(Link link, const wire::Attach& answer);
  void forget(std::uint32_t handle) { all_.erase(handle); }
  void clear() { all_.clear(); }

  void on(IncomingLink& link, const wire::Flow& flow);
  /// The channel may have to retry it. It fails only for an error that ends more than the link.
  [[nodiscard]] Result<> on(IncomingLink& link, const wire::Transfer& transfer,
                            std::string_view payload);

 private:
  struct Delivery {
    std::uint32_t id = 0;
    bool settled = false;
  };

  void review() override;
  /// Detaches the links whose target the user may no longer write to.
  [[nodiscard]] Progress run() override;

  [[nodiscard]] broker::Result<> check_right(const Address& target) const;
  [[nodiscard]] Result<> check_target(const Address& target) const;
  [[gnu::noinline]] void end(const IncomingLink& link, const Error& error);
  [[gnu::noinline]] void send_flow(const IncomingLink& link);
  /// These return false if the transfer has to be tried again.
  [[nodiscard]] Result<bool> take(IncomingLink& link, const wire::Transfer& transfer,
                                  std::string_view payload);
  [[nodiscard, gnu::noinline]] Result<bool> take_piece(IncomingLink& link,
                                                       const wire::Transfer& transfer,
                                                       std::string_view payload);
  [[nodiscard]] Result<bool> publish(IncomingLink& link, Delivery delivery,
                                     store::BodyBuffer* buffer);
  [[nodiscard, gnu::noinline]] Result<bool> manage(const IncomingLink& link, Delivery delivery);
  [[nodiscard]] bool is_admitted() { return channel_.proceeds(link_.admit()); }
  [[nodiscard, gnu::noinline]] Result<> follow_to(IncomingLink& link);
  [[nodiscard, gnu::noinline]] Result<bool> on_refused(const IncomingLink& link, Delivery delivery,
                                                       const broker::Error& error);
  [[nodiscard, gnu::noinline]] Result<bool> reject(Delivery delivery, Error error);
  [[nodiscard, gnu::noinline]] Result<bool> on_unrouted(const IncomingLink& link,
                                                        Delivery delivery);

  Channel& channel_;
  session::Session& session_;
  const session::Limits& limits_;
  Windows& windows_;
  Detacher& detacher_;
  const session::LinkOwner& owner_;
  Management& management_;
  wire::Incoming& incoming_;
  Outcomes outcomes_;
  session::PublisherLink link_;
  All all_;
  std::uint64_t rights_version_;
  std::uint32_t review_from_ = 0;  ///< A handle.
};

}  // namespace waybill::protocol::amqp10
