#include <cstdlib>
#include <memory>
#include <stop_token>

#include "admin/provision.h"
#include "admin/service.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/version.h"
#include "cli/built_in_relay.h"
#include "cli/cluster_settings.h"
#include "cli/commands.h"
#include "cli/framework/signals.h"
#include "cluster/process.h"
#include "net/tls/server_context.h"
#include "server/server.h"
#include "wire/amqp091/frame.h"

namespace waybill::cli {
namespace {

struct ServeSettings {
  server::Options server;
  HostPort amqp{"127.0.0.1", 5672};
  std::optional<HostPort> amqps;
  tls::Settings tls;
  admin::Options admin;
  admin::Provision provision;
  ClusterSettings cluster;
  BuiltInRelay::Settings relay;
};

Binding by_machine(Binding binding) {
  binding.default_is_local = true;
  return binding;
}

Binding test_clock(broker::Options* options) {
  return {options, "TIME", "", [options](std::string_view text) -> Parsed<broker::Options> {
            using std::chrono::milliseconds;
            broker::Options chosen = *options;
            chosen.has_test_clock = !text.empty();
            chosen.test_clock_start.reset();
            if (text.empty() || text == "now") return chosen;
            const auto latest = broker::TestClock::kLatest.time_since_epoch() / milliseconds(1);
            return parse_integer(text, 0, latest).map([&chosen](std::int64_t start) {
              chosen.test_clock_start = WallTime(milliseconds(start));
              return chosen;
            });
          }};
}

Binding login_from(tls::LoginFrom* from) {
  return {from, "PART", "", [](std::string_view text) -> Parsed<tls::LoginFrom> {
            using enum tls::LoginFrom;
            if (text.empty()) return nothing;
            if (text == "common_name") return common_name;
            if (text == "distinguished_name") return distinguished_name;
            if (text == "subject_alternative_name") return subject_alternative_name;
            return tl::unexpected(fmt::format(
                "'{}' is not common_name, distinguished_name or subject_alternative_name", text));
          }};
}

std::vector<Option> access_options(ServeSettings& settings) {
  admin::Provision& first = settings.provision;
  oauth::Settings& oauth = settings.server.oauth;
  return {
      {"amqps", &settings.amqps, "Where to listen for AMQP over TLS"},
      {"https", &settings.admin.https, "Where to serve HTTP over TLS"},
      {"tls-cert", &settings.tls.certificate, "The certificate and its chain; SIGHUP reloads",
       "FILE"},
      {"tls-key", &settings.tls.key, "The certificate's private key", "FILE"},
      {"tls-client-ca", &settings.tls.client_ca, "The authorities for client certificates", "FILE"},
      {"tls-require-client-cert", &settings.tls.require_client_certificate,
       "Refuse TLS clients that show no certificate"},
      {"tls-login-from", login_from(&settings.tls.login_from),
       "Log clients in by their certificate's common_name, distinguished_name or "
       "subject_alternative_name"},
      {"oauth-issuer", &oauth.issuer, "The OpenID issuer whose tokens serve as passwords", "URL"},
      {"oauth-audience", &oauth.audience, "The tokens' audience, and their scopes' prefix", "NAME"},
      {"oauth-ca", &oauth.ca_file, "The issuer's authority, in place of the system's", "FILE"},
      {"oauth-client-id", &oauth.client_id, "The console's client, for single sign-on", "NAME"},
      {"oauth-scopes", &oauth.scopes, "The scopes that the console asks for, with spaces", "TEXT"},
      {"http-hosts", &settings.admin.hosts, "Host names by which HTTP may be reached", "NAME"},
      {"http-body-max", byte_size(&settings.admin.body_bytes_max, 1), "The largest HTTP body"},
      {"admin-user", &first.admin_user, "The first administrator, in place of guest", "NAME"},
      {"admin-password", &first.admin_password, "Its password; give it as a variable", "TEXT"},
      {"admin-password-file", &first.admin_password_file, "Or a file that holds it", "FILE"},
      {"definitions", &first.definitions_file, "Definitions to import at each start", "FILE"},
  };
}

/// Null if no listener needs it.
std::shared_ptr<tls::ServerContext> load_tls(const ServeSettings& settings) {
  const bool wanted = settings.amqps || settings.admin.https;
  if (wanted != !settings.tls.certificate.empty() || wanted != !settings.tls.key.empty()) {
    throw Failure(kExitUsage, "TLS needs tls-cert, tls-key, and amqps or https");
  }
  if (!wanted && (!settings.tls.client_ca.empty() || settings.tls.require_client_certificate)) {
    throw Failure(kExitUsage, "tls-client-ca and tls-require-client-cert need amqps or https");
  }
  if (settings.tls.login_from != tls::LoginFrom::nothing &&
      (settings.tls.client_ca.empty() || !settings.amqps)) {
    throw Failure(kExitUsage, "tls-login-from needs tls-client-ca and amqps");
  }
  if (!wanted) return nullptr;
  auto context = tls::ServerContext::load(settings.tls);
  if (!context) throw std::runtime_error(context.error());
  return *context;
}

void reload_tls(tls::ServerContext* context) {
  if (context == nullptr) return log::info("SIGHUP: there is no TLS certificate to reload");
  const auto reloaded = context->reload();
  if (reloaded) return log::info("reloaded the TLS certificate");
  log::error("the old TLS certificate stays in use: {}", reloaded.error());
}

std::vector<Option> limit_options(server::Limits& limits) {
  using std::chrono::milliseconds;
  return {
      {"memory-max", by_machine(byte_size(&limits.memory_bytes_max)),
       "Block publishers above this much memory; by default 60% of what there is"},
      {"disk-free-min", byte_size(&limits.disk_free_bytes_min),
       "Block publishers below this much free disk"},
      {"message-size-max", byte_size(&limits.message_bytes_max, 1, 512U << 20U),
       "The largest message body"},
      {"frame-max", byte_size(&limits.frame_bytes_max, amqp::kFrameMaxMin, 16U << 20U),
       "The largest AMQP frame"},
      {"table-nesting-max", integer(&limits.table_nesting_max, 1, 1024),
       "How deep field tables may nest"},
      {"channel-max", integer(&limits.channels_max, 1), "The most channels on one connection"},
      {"unacked-max", integer(&limits.unacked_max, 1),
       "The most unacknowledged deliveries on one channel"},
      {"heartbeat", &limits.heartbeat, "The heartbeat interval proposed to clients; 0 for none"},
      {"handshake-timeout", duration(&limits.handshake_timeout, milliseconds(1)),
       "How long a client may take to open its connection"},
      {"consumer-timeout", duration(&limits.consumer_timeout, milliseconds(1)),
       "How long a delivery may stay unacknowledged, unless its queue says otherwise"},
  };
}

/// The relay goes first, so that it gets its last confirms.
void stop_in_order(BuiltInRelay& relay, server::Server& server) {
  std::ignore = relay.stop();
  server.stop();
}

/// False if it has to start again.
bool serve_in_cluster(ServeSettings& settings, const cluster::Options& options,
                      const admin::Provisioner& provisioner, BuiltInRelay& relay,
                      const std::stop_token& signalled) {
  settings.server.limits.cluster_name = options.etcd.cluster;
  server::Server server(settings.server);
  cluster::Process process(server, options);
  settings.admin.node_name = process.name();
  settings.admin.forwarder = std::bind_front(&cluster::Forwarder::answer, &process.forwarder());
  admin::Service service(server, settings.admin);
  const std::stop_callback on_signal(signalled, [&] { stop_in_order(relay, server); });
  log::info("Waybill {} is node {} of the cluster '{}'", version(), process.name(),
            options.etcd.cluster);
  service.announce();
  relay.start();
  BuiltInRelay::Attachment attachment;
  return process.run({.open =
                          [&] {
                            provisioner.provision_leader(server.broker());
                            attachment = relay.attach(server);
                            return service.open_site();
                          },
                      .close =
                          [&] {
                            attachment.reset();
                            service.close_site();
                          },
                      .report = std::bind_front(&admin::Service::report, &service)});
}

void serve_alone(const ServeSettings& settings, const admin::Provisioner& provisioner,
                 BuiltInRelay& relay, const std::stop_token& signalled) {
  server::Server server(settings.server);
  const admin::Service service(server, settings.admin);
  server.open();
  provisioner.provision(server.broker());
  log::info("Waybill {} has opened {}", version(), settings.server.data_directory);
  service.announce();
  const BuiltInRelay::Attachment attachment = relay.attach(server);
  relay.start();
  const std::stop_callback on_signal(signalled, [&] { stop_in_order(relay, server); });
  server.run();
}

enum class Goal : std::uint8_t { serve, check };

/// A check is a start that ends before it touches the data directory or the network.
int start(ServeSettings& settings, Goal goal) {
  if (settings.server.broker.has_test_clock && settings.cluster.is_given()) {
    throw Failure(kExitUsage, "test-clock is for a single node, not for a cluster");
  }
  if (const auto valid = settings.server.oauth.check(); !valid) {
    throw Failure(kExitUsage, valid.error());
  }
  const std::shared_ptr<tls::ServerContext> tls = load_tls(settings);
  const std::stop_token signalled = stop_on_signals([tls] { reload_tls(tls.get()); });
  settings.server.endpoints = {{settings.amqp}};
  if (settings.amqps) settings.server.endpoints.push_back({*settings.amqps, tls});
  settings.admin.tls = tls;
  const admin::Provisioner provisioner(settings.provision);
  BuiltInRelay relay(settings.relay, settings.server.limits.memory_bytes_max);
  settings.admin.more_metrics = [&relay] { return relay.metrics(); };
  const std::optional<cluster::Options> node = settings.cluster.node();
  if (goal == Goal::check) return kExitOk;
  if (node) {
    while (!serve_in_cluster(settings, *node, provisioner, relay, signalled) &&
           !signalled.stop_requested()) {
    }
  } else {
    serve_alone(settings, provisioner, relay, signalled);
  }
  if (relay.stop()) return kExitOk;
  // All else is closed, and a relay may end at any moment.
  log::warn("relay: the database does not answer, so the broker stops without it");
  std::_Exit(kExitOk);
}

}  // namespace

std::vector<Command> serve_commands() {
  const auto settings = std::make_shared<ServeSettings>();
  server::Options& options = settings->server;
  options.limits.memory_bytes_max = available_memory() / 5 * 3;
  Command command{
      .name = "serve",
      .summary = "Run the broker",
      .examples = {"waybill serve", "waybill serve --data /var/lib/waybill --amqp 0.0.0.0:5672"},
      .options = {{"data", &options.data_directory, "The data directory", "DIR"},
                  {"amqp", &settings->amqp, "Where to listen for AMQP"},
                  {"http", &settings->admin.http, "Where to serve the console and the HTTP API"},
                  {"metrics", &settings->admin.metrics,
                   "Where to serve this node's metrics for Prometheus, with no login"},
                  {"product", &options.limits.product, "The product name in the AMQP handshake"},
                  {"io-threads", by_machine(integer(&options.io_threads, 0, 64)),
                   "Threads for sockets and TLS; by default none below four cores"},
                  {"scrub-rate", byte_size(&options.scrub_bytes_per_second),
                   "How much of the data directory to check for damage each second; 0 for none"},
                  {"publish-id-window", &options.broker.publish_id_window,
                   "How long an x-publish-id is remembered"},
                  {"test-clock", test_clock(&options.broker),
                   "For tests: start a clock that the API can advance, at epoch ms or now"}},
      .has_settings = true,
      .run = [settings] { return start(*settings, Goal::serve); }};
  for (const auto& more :
       {access_options(*settings), limit_options(options.limits), settings->cluster.etcd_options(),
        settings->cluster.node_options(), settings->relay.all_options()}) {
    command.options.insert(command.options.end(), more.begin(), more.end());
  }
  return {
      command,
      {.name = "check-config",
       .summary = "Check the settings of serve and the files that they name, and start nothing",
       .details = "It prints nothing if all is well, and may run beside the broker. It does not "
                  "try the\naddresses, the data directory or other servers.",
       .examples = {"waybill check-config --config /etc/waybill/waybill.toml"},
       .options = command.options,
       .has_settings = true,
       .run = [settings] { return start(*settings, Goal::check); }}};
}

}  // namespace waybill::cli
