#include "admin/service.h"

#include <array>
#include <boost/json/serialize.hpp>

#include "admin/node_reports.h"
#include "admin/site.h"
#include "base/log.h"
#include "net/http/server.h"

namespace waybill::admin {
namespace {

/// Each kind of request has threads of its own, so that slow ones hold up no other kind.
enum class Pool : std::uint8_t { ordinary, probes, freeing, uploads };
// An ordinary handler waits through a replay or a sync, and up to six may wait for a password
// check.
constexpr std::array<std::size_t, 4> kPoolThreads{16, 2, 8, 4};

Pool pool_for(const http::Request& request) {
  const std::string_view last = request.path.empty() ? std::string_view() : request.path.back();
  if (request.path.size() == 1 && (last == "healthz" || last == "readyz" || last == "syncz")) {
    return Pool::probes;
  }
  if (request.method == "DELETE" ||
      (request.method == "POST" && (last == "discard" || last == "settle"))) {
    return Pool::freeing;
  }
  // These may wait for memory.
  return request.body.size() > http::Reservation::kAssuredBytes / 4 ? Pool::uploads
                                                                    : Pool::ordinary;
}

}  // namespace

Service::Service(server::Server& server, const Options& options)
    : node_{server, options.node_name, options.tls},
      hosts_(options.hosts),
      answer_(options.relay ? options.relay : open_site()) {
  for (const auto& [address, tls] : server.endpoints()) {
    node_.listeners.push_back({tls ? "amqp/ssl" : "amqp", address});
  }
  try {
    listen(options, options.http, false);
    if (options.https) {
      listen(options, *options.https, true);
    }
  } catch (...) {
    close_site();  // The first listener may already have a request that waits for the broker.
    throw;
  }
}

Service::~Service() { close_site(); }

void Service::announce() const {
  for (const auto& [protocol, address] : node_.listeners) {
    if (protocol.starts_with("http")) {
      log::info("serving the console and the API on {}://{}", protocol, to_string(address));
    }
  }
}

Answerer Service::open_site() {
  site_ = std::make_shared<Site>(node_, hosts_);
  return [site = site_](const http::Request& request, bool screening) {
    std::optional response = screening ? site->screen(request) : site->handle(request);
    if (response && response->stream) {
      // Files are pinned only for as long as their store is open.
      response->stream->next = [site, next = std::move(response->stream->next)] {
        std::string piece = next();
        if (site->stopped()) throw unavailable("the broker stopped during an answer");
        return piece;
      };
    }
    return response;
  };
}

void Service::close_site() {
  if (site_) {
    std::exchange(site_, nullptr)->stop();
  }
}

std::string Service::report(const server::Resources::Figures& used, std::size_t sockets) const {
  return serialize(own_report(node_, used, sockets));
}

void Service::listen(const Options& options, const HostPort& address, bool over_tls) {
  Ledger& ledger = node_.server.ledger();
  auto server = http::Server::start(
      {.address = address,
       .tls = over_tls ? options.tls : nullptr,
       .body_bytes_max = options.body_bytes_max,
       .ledger = &ledger,
       // Each listener has a share, since it can close only its own idle sockets.
       .connections_max = http::connections_afforded(ledger) / (options.https ? 2 : 1),
       .pool_threads = {kPoolThreads.begin(), kPoolThreads.end()},
       .pool_of =
           [](const http::Request& request) { return static_cast<std::size_t>(pool_for(request)); },
       .screen = [this](const http::Request& request) { return answer_(request, true); }},
      [this](const http::Request& request) { return answer_(request, false).value(); });
  if (!server) {
    throw std::runtime_error(server.error());
  }
  node_.listeners.push_back({over_tls ? "https" : "http", (*server)->address()});
  servers_.push_back(std::move(*server));
}

}  // namespace waybill::admin
