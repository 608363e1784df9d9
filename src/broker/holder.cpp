#include "broker/holder.h"

#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {

Holder::Holder(Vhost& vhost, Kind kind, ObjectId id, Declaration declaration)
    : broker_(vhost.broker()),
      store_(broker_.store()),
      vhost_(vhost),
      statistics_(broker_.statistics()),
      sampler_(broker_.sampler()),
      kind_(kind),
      id_(id),
      settings_(resolve_settings(kind, declaration.table(), {})),
      declaration_(std::move(declaration)) {
  key_owner_ = Definitions::key_owner(*this);
}

std::string Holder::label() const { return vhost_.label(kind_, name()); }

void Holder::note_released() { broker_.registry().note_released(id_); }

void Holder::on_settings_changed() { vhost_.timers().ask_again(*this); }

void Holder::on_deleted() {
  sampler_.on_deleted(*this);
  deleted_ = true;
  policies_ = {};
  vhost_.timers().forget(*this);
  scheduled_.close();
  parked_.close();
}

Due Holder::next_due() {
  Due due;
  scheduled_.consider(due);
  parked_.consider(due);
  return due;
}

bool Holder::fire(const Due& due) {
  return due.what == Due::What::discard ? parked_.expire(due.row) : scheduled_.release(due.row);
}

}  // namespace waybill::broker
