#pragma once

#include "links/federation/federation_link.h"

namespace waybill::links {

/// Consumes from the upstream queue while the one here is empty and has a consumer that waits. Its
/// low priority lets the upstream's own consumers go first.
class QueueLink final : public FederationLink {
 public:
  QueueLink(const Environment& environment, const broker::Holder& downstream, Upstream upstream)
      : FederationLink(environment, downstream, std::move(upstream)) {}

 private:
  [[nodiscard]] bool prepare_source(int round) override;
  [[nodiscard]] Subscription subscription() override;
  [[nodiscard]] bool wants_messages() const override;
  [[nodiscard]] bool edit(Draft& draft) override;

  amqp::TableBuilder entry_;
  amqp::ArrayBuilder others_;
};

}  // namespace waybill::links
