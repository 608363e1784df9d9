#include "admin/links.h"
#include "admin/sample_table.h"

namespace waybill::admin {
namespace {

struct LinkFigures {
  [[nodiscard]] auto cells() const {
    const bool runs = status.state == links::Link::State::running;
    return std::to_array<Cell>({
        {"", "defined", "1 for each link", 1},
        {"", "running", "1 while it is connected at both ends", runs},
        {"", "blocked", "1 while its target holds messages back", runs && !status.problem.empty()},
        {"", "pending", "Messages taken from the source and not yet acked", status.pending},
        {"", "forwarded_total", "Messages that the target has taken", status.forwarded},
        {"", "retries_total", "Times that refused messages were sent again", status.refusals},
        {"", "failures_total", "Times that it stopped or could not start", status.failures},
    });
  }

  links::Link::Status status;
};

struct ShovelFigures : LinkFigures {
  using Object = LinkIn<links::Shovel>;

  static ShovelFigures of(const Object& one) { return {{one.link.status()}}; }
  static std::string labels(const Object& one) {
    return fmt::format(R"({{vhost="{}",shovel="{}"}})", label_value(one.vhost),
                       label_value(one.link.name()));
  }
};

struct FederationFigures : LinkFigures {
  using Object = LinkIn<links::FederationLink>;

  static FederationFigures of(const Object& one) { return {{one.link.status()}}; }
  static std::string labels(const Object& one) {
    return fmt::format(R"({{vhost="{}",upstream="{}",{}="{}",id="{}"}})", label_value(one.vhost),
                       label_value(one.link.upstream().name), name_of(one.link.kind()),
                       label_value(one.link.name()), one.link.id());
  }
};

}  // namespace

Writer link_metrics(const Call& call, bool per_link) {
  const Scrape scrape(per_link ? Scrape::Detail::per_object : Scrape::Detail::aggregated);
  Tabulator tables(&call, scrape);
  tables.add<ShovelFigures>("waybill_shovel_", shovels_of);
  tables.add<FederationFigures>("waybill_federation_link_", federation_links_of);
  return tables.finish();
}

}  // namespace waybill::admin
