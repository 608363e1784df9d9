#include "admin/service.h"

#include <array>
#include <boost/json/serialize.hpp>

#include "admin/console_files.h"
#include "admin/node_reports.h"
#include "admin/origin.h"
#include "admin/rabbitmq_metrics.h"
#include "admin/site.h"
#include "base/log.h"
#include "net/http/server.h"

namespace waybill::admin {
namespace {

constexpr std::string_view kMetricsProtocol = "http/prometheus";

/// Each kind of request has threads of its own, so that slow ones hold up no other kind.
enum class Pool : std::uint8_t { ordinary, probes, freeing, uploads, issuer };
// An ordinary handler waits through a replay or a sync, and up to six may wait for a password
// check.
constexpr std::array<std::size_t, 4> kPoolThreads{16, 2, 8, 4};
/// They exist only if there is an issuer.
constexpr std::size_t kIssuerThreads = 8;
constexpr std::size_t kScrapeThreads = 2;

Pool pool_for(const http::Request& request, const oauth::Issuer* issuer) {
  const std::string_view last = request.path.empty() ? std::string_view() : request.path.back();
  if (request.path.size() == 1 && (last == "healthz" || last == "readyz" || last == "syncz")) {
    return Pool::probes;
  }
  if (issuer != nullptr && Logins::may_await(*issuer, request)) return Pool::issuer;
  if (request.method == "DELETE" ||
      (request.method == "POST" && (last == "discard" || last == "settle"))) {
    return Pool::freeing;
  }
  // These may wait for memory.
  return request.body.size() > http::Reservation::kAssuredBytes / 4 ? Pool::uploads
                                                                    : Pool::ordinary;
}

/// Each listener has a share, since it can close only its own idle sockets.
std::size_t scrapers_afforded(const Ledger& ledger) {
  return std::clamp<std::size_t>(http::connections_afforded(ledger) / 8, 2, 64);
}

std::size_t callers_afforded(const Ledger& ledger, const Options& options) {
  const std::size_t scrapers = options.metrics ? scrapers_afforded(ledger) : 0;
  return (http::connections_afforded(ledger) - scrapers) / (options.https ? 2 : 1);
}

}  // namespace

Service::Service(server::Server& server, const Options& options)
    : node_{server, options.node_name, options.tls, options.more_metrics},
      hosts_(options.hosts),
      answer_(options.forwarder ? options.forwarder : open_site()) {
  for (const auto& [address, tls] : server.endpoints()) {
    node_.listeners.push_back({tls ? "amqp/ssl" : "amqp", address});
  }
  try {
    listen(options, options.http, false);
    if (options.https) {
      listen(options, *options.https, true);
    }
    if (options.metrics) listen_for_scrapes(*options.metrics);
  } catch (...) {
    close_site();  // The first listener may already have a request that waits for the broker.
    throw;
  }
}

Service::~Service() { close_site(); }

void Service::announce() const {
  for (const auto& [protocol, address] : node_.listeners) {
    if (protocol == kMetricsProtocol) {
      log::info("serving metrics on http://{}", to_string(address));
    } else if (protocol.starts_with("http")) {
      log::info("serving the console and the API on {}://{}", protocol, to_string(address));
    }
  }
}

Answerer Service::open_site() {
  const std::lock_guard lock(mutex_);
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
  const std::lock_guard lock(mutex_);
  if (site_) {
    std::exchange(site_, nullptr)->stop();
  }
}

std::string Service::report(const server::Resources::Figures& used, std::size_t sockets) {
  std::string text = serialize(own_report(node_, used, sockets));
  const std::lock_guard lock(mutex_);
  reported_ = used;
  return text;
}

void Service::listen(const Options& options, const HostPort& address, bool over_tls) {
  Ledger& ledger = node_.server.ledger();
  const oauth::Issuer* issuer = node_.server.issuer();
  std::vector<std::size_t> threads(kPoolThreads.begin(), kPoolThreads.end());
  if (issuer != nullptr) threads.push_back(kIssuerThreads);
  add_listener(over_tls ? "https" : "http",
               {.address = address,
                .tls = over_tls ? options.tls : nullptr,
                .body_bytes_max = options.body_bytes_max,
                .ledger = &ledger,
                .connections_max = callers_afforded(ledger, options),
                .pool_threads = threads,
                .pool_of =
                    [issuer](const http::Request& request) {
                      return static_cast<std::size_t>(pool_for(request, issuer));
                    },
                .screen = [this](const http::Request& request) { return answer_(request, true); }},
               [this](const http::Request& request) {
                 // Each node serves the console itself, so that it loads during an election too.
                 return is_for_console_file(request) ? console_file(request, hosts_)
                                                     : answer_(request, false).value();
               });
}

void Service::listen_for_scrapes(const HostPort& address) {
  Ledger& ledger = node_.server.ledger();
  add_listener(std::string(kMetricsProtocol),
               {.address = address,
                .body_bytes_max = 0,
                .ledger = &ledger,
                .connections_max = scrapers_afforded(ledger),
                .pool_threads = {kScrapeThreads},
                .send_timeout = session::kStallTimeout},
               [this](const http::Request& request) { return scrape(request); });
}

http::Response Service::scrape(const http::Request& request) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Site> site = site_;
  const server::Resources::Figures used = reported_;
  lock.unlock();
  try {
    // A web page must not read them through a name that it has pointed at this machine.
    if (request.from_loopback) check_host(request, hosts_);
    return site ? site->scrape(request) : scrape_follower(node_, used, request);
  } catch (const Refusal& refusal) {
    return http::error_response(refusal);
  }
}

void Service::add_listener(std::string protocol, http::Options options, http::Handler handler) {
  auto server = http::Server::start(std::move(options), std::move(handler));
  if (!server) {
    throw std::runtime_error(server.error());
  }
  node_.listeners.push_back({std::move(protocol), (*server)->address()});
  servers_.push_back(std::move(*server));
}

}  // namespace waybill::admin
