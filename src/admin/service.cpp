#include "admin/service.h"

#include "admin/import.h"
#include "admin/site.h"
#include "base/files.h"
#include "base/log.h"
#include "http/server.h"

namespace waybill::admin {
namespace {

// A handler waits through a replay or a sync, and up to six may wait for a password check.
constexpr std::size_t handler_threads = 16;

void import_file(broker::Broker& broker, const std::string& path) {
  try {
    Import import(read_file(path), std::nullopt);
    import.apply(broker, "");
    for (const std::string& line : import.unsupported()) {
      log::warn("not imported: {}", line);
    }
  } catch (const Refusal& refusal) {
    throw std::runtime_error(fmt::format("{}: {}", path, refusal.what()));
  }
}

std::string admin_password_of(const Provision& given) {
  if (given.admin_password_file.empty()) {
    return given.admin_password;
  }
  const std::string text(without_byte_order_mark(read_file(given.admin_password_file)));
  return text.substr(0, text.find_first_of("\r\n"));
}

void add_administrator(broker::Broker& broker, const std::string& name,
                       const access::PasswordHash& password) {
  broker.users().put(name, password, {"administrator"});
  for (const auto& [vhost, contents] : broker.vhosts()) {
    broker.users().grant(name, vhost, {".*", ".*", ".*"});
  }
  log::info("made the administrator '{}'", name);
}

bool has_real_administrator(const access::Users& users) {
  return std::ranges::any_of(users.all(), [](const auto& entry) {
    return entry.second.has_tag("administrator") && !entry.second.loopback_only();
  });
}

}  // namespace

void provision(broker::Broker& broker, const Provision& given) {
  const std::string password = admin_password_of(given);
  if (given.admin_user.empty() != password.empty()) {
    throw std::runtime_error(
        "the first administrator needs admin-user, and admin-password or admin-password-file");
  }
  if (!given.definitions_file.empty()) {
    import_file(broker, given.definitions_file);
  }
  const access::Users& users = broker.users();
  if (given.admin_user.empty()) {
    if (broker.is_new() && users.all().empty()) {
      add_administrator(broker, "guest", access::guest_password_hash());
    }
  } else if (broker.is_new() ||
             (!has_real_administrator(users) && users.find(given.admin_user) == nullptr)) {
    add_administrator(broker, new_name(given.admin_user), access::hash_password(password));
  }
}

Service::Service(server::Server& server, const Options& options)
    : node_{server, options.node_name},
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
        return site->stopped() ? std::string() : piece;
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

void Service::listen(const Options& options, const HostPort& address, bool over_tls) {
  auto server = http::Server::start(
      {.address = address,
       .tls = over_tls ? options.tls : nullptr,
       .body_bytes_max = options.body_bytes_max,
       .handler_threads = handler_threads,
       .screen = [this](const http::Request& request) { return answer_(request, true); }},
      [this](const http::Request& request) { return answer_(request, false).value(); });
  if (!server) {
    throw std::runtime_error(server.error());
  }
  node_.listeners.push_back({over_tls ? "https" : "http", (*server)->address()});
  servers_.push_back(std::move(*server));
}

}  // namespace waybill::admin
