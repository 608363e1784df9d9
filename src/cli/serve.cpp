#include <memory>
#include <stop_token>

#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/framework/signals.h"
#include "server/server.h"

namespace waybill::cli {
namespace {

struct ServeSettings {
  server::Options server;
  HostPort amqp{"127.0.0.1", 5672};
  HostPort http{"127.0.0.1", 15672};
};

std::vector<Option> limit_options(server::Limits& limits) {
  using std::chrono::milliseconds;
  return {
      {"memory-max", byte_size(&limits.memory_bytes_max),
       "Block publishers above this much memory; by default 60% of what there is"},
      {"disk-free-min", byte_size(&limits.disk_free_bytes_min),
       "Block publishers below this much free disk"},
      {"message-size-max", byte_size(&limits.message_bytes_max, 1, 512U << 20U),
       "The largest message body"},
      {"frame-max", byte_size(&limits.frame_bytes_max, amqp::frame_max_min, 16U << 20U),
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

int serve(ServeSettings& settings) {
  const std::stop_token signalled = stop_on_signals();
  settings.server.endpoints = {{settings.amqp}};
  server::Server server(settings.server);
  server.open();
  if (server.broker().is_new()) {
    access::Users& users = server.broker().users();
    users.put("guest", access::guest_password_hash(), {"administrator"});
    users.grant("guest", "/", {".*", ".*", ".*"});
  }
  log::info("Waybill {} has opened {}", version(), settings.server.data_directory);
  const std::stop_callback on_signal(signalled, [&server] { server.stop(); });
  server.run();
  return exit_ok;
}

}  // namespace

std::vector<Command> serve_commands() {
  const auto settings = std::make_shared<ServeSettings>();
  server::Options& options = settings->server;
  options.limits.memory_bytes_max = server::available_memory() / 5 * 3;
  Command command{
      .name = "serve",
      .summary = "Run the broker",
      .examples = {"waybill serve", "waybill serve --data /var/lib/waybill --amqp 0.0.0.0:5672"},
      .options = {{"data", &options.data_directory, "The data directory", "DIR"},
                  {"amqp", &settings->amqp, "Where to listen for AMQP"},
                  {"http", &settings->http, "Where to serve the console and the HTTP API"},
                  {"product", &options.limits.product, "The product name in the AMQP handshake"},
                  {"io-threads", integer(&options.io_threads, 0, 64),
                   "Threads for sockets and TLS; by default none below four cores"},
                  {"publish-id-window", &options.broker.publish_id_window,
                   "How long an x-publish-id is remembered"}},
      .has_settings = true,
      .run = [settings] { return serve(*settings); }};
  for (Option& option : limit_options(options.limits)) command.options.push_back(std::move(option));
  return {command};
}

}  // namespace waybill::cli
