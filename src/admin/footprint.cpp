#include "admin/footprint.h"

#include "base/units.h"

namespace waybill::admin {

bool groups_queues(const broker::Policy& policy) {
  return definition_of(&policy).find("group-by").has_value();
}

void require_room(const Call& call, std::uint64_t bytes, std::string_view outcome) {
  if (bytes == 0) return;
  session::Memory& memory = call.node.server.sessions().memory();
  if (memory.is_low()) return or_refuse(memory.admit_object("definitions", bytes));
  const std::uint64_t most = call.node.server.limits().memory_bytes_max;
  if (call.node.resources().memory_bytes + bytes > most + (most / 64)) {
    throw unavailable(
        fmt::format("{}: what is new needs about {}, and memory-max has no room for that", outcome,
                    format_bytes(bytes)));
  }
}

}  // namespace waybill::admin
