#include "broker/routing/federation_router.h"

#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

class FederationRouter final : public Router {
 public:
  explicit FederationRouter(const amqp::Value& arguments)
      : max_hops_(field_in(arguments, amqp::federation::kMaxHops).as_integer().value_or(1)),
        cluster_(field_in(arguments, amqp::federation::kDownstreamName).raw),
        vhost_(field_in(arguments, amqp::federation::kDownstreamVhost).raw) {}

  void add(const Binding& binding) override { all_.add(binding); }
  void remove(const Binding& binding) override { all_.remove(binding); }

  Work match(std::string_view /*routing_key*/, amqp::Table headers, Matches& found) override {
    const auto entries =
        headers.find(amqp::federation::kReceivedFrom).value_or(amqp::Value()).as_array();
    if (!entries || may_travel_on(*entries, max_hops_, cluster_, vhost_)) all_.append_to(found);
    return headers.raw().size();
  }

 private:
  std::int64_t max_hops_;
  std::string cluster_;
  std::string vhost_;
  Destinations all_;
};

}  // namespace

bool has_been_at(amqp::Array entries, std::string_view cluster, std::string_view vhost) {
  for (const amqp::Value entry : entries) {
    if (field_in(entry, amqp::federation::kClusterName).as_string() == cluster &&
        field_in(entry, amqp::federation::kVhost).as_string() == vhost) {
      return true;
    }
  }
  return false;
}

bool may_travel_on(amqp::Array entries, std::int64_t max_hops, std::string_view to_cluster,
                   std::string_view to_vhost) {
  std::int64_t hops = 0;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) ++hops;
  return hops < max_hops && !has_been_at(entries, to_cluster, to_vhost);
}

Result<> check_federation_arguments(amqp::Table arguments) {
  if (arguments.find(amqp::federation::kMaxHops).value_or(amqp::Value()).as_integer()) return {};
  return fail(Fault::invalid, "invalid arg '{}': expected an integer", amqp::federation::kMaxHops);
}

std::unique_ptr<Router> make_federation_router(amqp::Table arguments) {
  return std::make_unique<FederationRouter>(amqp::Value{amqp::FieldType::table, arguments.raw()});
}

}  // namespace waybill::broker
