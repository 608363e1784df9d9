#pragma once

#include "admin/listing.h"
#include "admin/samples.h"

namespace waybill::admin {

/// What a request wants of each queue or exchange, beside RabbitMQ's members.
struct HolderQuery {
  [[nodiscard]] static HolderQuery of(const Call& call);

  SampleQuery samples;
  bool explain = false;  ///< Where each setting comes from, and whether dead letters get anywhere.
};

/// On the core.
[[nodiscard]] ItemCopy copy_holder(const Call& call, const HolderQuery& query,
                                   const broker::Holder& holder);

}  // namespace waybill::admin
