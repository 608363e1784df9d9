#include "cluster/forwarder.h"

#include <poll.h>

#include "base/log.h"

namespace waybill::cluster {
namespace {

constexpr Milliseconds kRequestTimeout{1500};

/// A side that is sent nothing, or takes nothing, for this long has gone.
constexpr Milliseconds kTransferTimeout{120'000};

struct RequestHead {
  std::uint64_t body_bytes = 0;
  std::uint16_t screening = 0;
  std::uint16_t from_loopback = 0;
  std::uint32_t over_tls = 0;
};

struct ResponseHead {
  std::uint64_t body_bytes = 0;
  std::uint32_t status = 0;  ///< 0 for a request that has passed screening.
  std::uint32_t streamed = 0;
};

void write_fields(FrameWriter& frame, const http::Fields& fields) {
  frame.value<std::uint64_t>(fields.size());
  for (const auto& [name, value] : fields) frame.text(name).text(value);
}

http::Fields read_fields(Frame& frame) {
  http::Fields fields;
  for (auto left = frame.value<std::uint64_t>(); left > 0; --left) {
    const auto name = frame.text();
    fields.emplace_back(name, frame.text());
  }
  return fields;
}

http::Response unavailable(std::string_view reason) {
  return http::error_response(503, "service_unavailable", reason);
}

}  // namespace

/// One request and its answer on a wire, waiting as need be. It throws PeerError once the
/// connection has ended or the leader has changed.
class Forwarder::Exchange {
 public:
  Exchange(Forwarder& forwarder, LeaderAddress leader, std::unique_ptr<Wire> wire)
      : forwarder_(forwarder),
        leader_(std::move(leader)),
        wire_(std::move(wire)),
        connection_(*wire_->connection()) {}

  /// Whether the leader may have acted on the request.
  bool sent = false;

  static std::optional<http::Response> ask(const std::shared_ptr<Exchange>& self,
                                           const http::Request& request, bool screening) {
    self->send_request(request, screening);
    Frame frame = self->next(Kind::request, Time::max());
    const auto head = frame.value<ResponseHead>();
    if (head.status == 0) return std::nullopt;
    http::Response response{head.status, std::string(frame.text()), {}, read_fields(frame)};
    if (head.streamed != 0) {
      response.stream = {head.body_bytes, [self] { return std::string(self->next_piece()); }};
    } else {
      response.body = self->receive_body(head.body_bytes);
    }
    return response;
  }

  void answer(const Site& site) {
    Frame frame = next(Kind::request, after(kTransferTimeout));
    const auto head = frame.value<RequestHead>();
    http::Request request{.method = std::string(frame.text()),
                          .query = read_fields(frame),
                          .headers = read_fields(frame),
                          .peer = std::string(frame.text()),
                          .from_loopback = head.from_loopback != 0,
                          .over_tls = head.over_tls != 0};
    while (!frame.rest().empty()) request.path.emplace_back(frame.text());
    request.body = receive_body(head.body_bytes);

    const auto response = site(request, head.screening != 0).value_or(http::Response{.status = 0});
    const auto bytes = response.stream ? response.stream->total_bytes : response.body.size();
    {
      FrameWriter out(connection_.output, Kind::request);
      out.value(ResponseHead{bytes, response.status, response.stream.has_value()});
      write_fields(out.text(response.content_type), response.headers);
    }
    send_body(response.body);
    for (auto left = response.stream ? bytes : 0; left > 0;) {
      const std::string piece = response.stream->next();
      if (piece.empty() && bytes == http::Stream::kUnknownBytes) return send_end();
      if (piece.empty() || piece.size() > left) return;
      send_body(piece);
      left -= piece.size();
    }
  }

 private:
  static Time after(Milliseconds timeout) { return std::chrono::steady_clock::now() + timeout; }

  void send_request(const http::Request& request, bool screening) {
    for (const Time deadline = after(kRequestTimeout); !connection_.open;) wait(deadline);
    {
      FrameWriter frame(connection_.output, Kind::request);
      frame.value(
          RequestHead{request.body.size(), screening, request.from_loopback, request.over_tls});
      write_fields(frame.text(request.method), request.query);
      http::Fields headers = request.headers;
      headers.emplace_back(server::kForwardedByHeader, forwarder_.node_name_);
      write_fields(frame, headers);
      frame.text(request.peer);
      for (const std::string& segment : request.path) frame.text(segment);
    }
    sent = true;
    send_body(request.body);
  }

  void send_body(std::string_view body) {
    do {
      const auto piece = body.substr(0, kPieceBytes);
      if (!piece.empty()) FrameWriter(connection_.output, Kind::body).rest(piece);
      body.remove_prefix(piece.size());
      wire_->send();
      for (const Time deadline = after(kTransferTimeout); !connection_.output.empty();)
        wait(deadline);
    } while (!body.empty());
  }

  /// An empty piece tells the end of a stream of unknown size from a cut connection.
  void send_end() {
    FrameWriter(connection_.output, Kind::body).rest({});
    send_body({});
  }

  std::string_view next_piece() { return next(Kind::body, after(kTransferTimeout)).rest(); }

  std::string receive_body(std::uint64_t bytes) {
    std::string body;
    while (body.size() < bytes) body += next_piece();
    return body;
  }

  Frame next(Kind kind, Time deadline) {
    while (true) {
      if (const auto frame = Frame::take(connection_.input)) {
        frame->expect(kind);
        return *frame;
      }
      wait(deadline);
    }
  }

  void wait(Time deadline) {
    if (connection_.ended)
      throw PeerError(connection_.refusal.empty() ? "it hung up" : connection_.refusal);
    if (std::chrono::steady_clock::now() > deadline) throw PeerError("it does not answer");
    wire_->send();
    pollfd watched{wire_->stream().fd(), static_cast<short>(wire_->wanted(2 * kFrameBytesMax)), 0};
    const bool ready = connection_.ended || ::poll(&watched, 1, kStepEvery.count()) > 0;
    if (!ready && !forwarder_.holds(leader_)) throw PeerError("it no longer leads");
    wire_->receive(2 * kFrameBytesMax);
    wire_->send();
  }

  Forwarder& forwarder_;
  LeaderAddress leader_;
  std::unique_ptr<Wire> wire_;
  PeerConnection& connection_;
};

bool Forwarder::holds(const LeaderAddress& leader) {
  const std::lock_guard lock(mutex_);
  return leader_ == leader;
}

std::optional<http::Response> Forwarder::answer(const http::Request& request, bool screening) {
  // A node without a leader is not one to restart.
  if (request.path == std::vector<std::string>{"healthz"}) return {{200, "text/plain", "ok\n"}};
  if (request.path == std::vector<std::string>{"syncz"}) {
    if (std::chrono::steady_clock::now() < in_sync_until_.load())
      return {{200, "text/plain", "ok\n"}};
    return {{503, "text/plain", "this node is not in sync\n"}};
  }
  const Time deadline = std::chrono::steady_clock::now() + kRequestTimeout;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return leader_ || stopped_; });
    if (!leader_) return unavailable("this node has no leader; its log says why");
    const LeaderAddress leader = *leader_;
    const Site site = site_;
    lock.unlock();
    if (leader.address.empty()) return site(request, screening);

    const auto exchange = std::make_shared<Exchange>(
        *this, leader, std::make_unique<Wire>(leader.address, security_));
    try {
      return Exchange::ask(exchange, request, screening);
    } catch (const PeerError& error) {
      const bool repeatable = !exchange->sent || screening || request.method == "GET";
      if (!repeatable || std::chrono::steady_clock::now() > deadline) {
        return unavailable(fmt::format("no answer from the leader: {}", error.what()));
      }
    }
    std::this_thread::sleep_for(kStepEvery);
  }
}

void Forwarder::set_leader(const std::optional<LeaderAddress>& leader, const Site& site) {
  if (leader == leader_ || stopped_) return;
  const std::lock_guard lock(mutex_);
  leader_ = leader;
  site_ = site;
  changed_.notify_all();
}

void Forwarder::serve(std::unique_ptr<Wire> wire) {
  workers_.remove_if([](const Worker& worker) { return worker.done.load(); });
  if (!leader_ || !leader_->address.empty()) return;
  Worker& worker = workers_.emplace_back();
  auto exchange = std::make_unique<Exchange>(*this, *leader_, std::move(wire));
  worker.thread = std::jthread([&worker, site = site_, exchange = std::move(exchange)]() mutable {
    try {
      exchange->answer(site);
    } catch (const PeerError& error) {
      log::debug("a forwarded HTTP request was cut short: {}", error.what());
    } catch (const std::exception& error) {
      log::error("an HTTP request failed: {}", error.what());
    }
    exchange.reset();
    worker.done = true;
  });
}

void Forwarder::stop() {
  set_leader(std::nullopt, nullptr);
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_all();
  workers_.clear();
}

}  // namespace waybill::cluster
