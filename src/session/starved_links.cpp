#include "session/starved_links.h"

namespace waybill::session {
namespace {

constexpr int kResumedAtOnce = 32;

}  // namespace

void StarvedLinks::add(ConsumerLink& link) {
  if (link.among_starved_.is_linked()) return;
  link.starved_after_ = link.last_tag_;
  links_.insert(link);
  ++added_;
  broker_.meter().add(cost::kMessage);
}

void StarvedLinks::start() {
  left_to_resume_ = added_;
  if (is_scheduled()) return;
  resume_some();
  if (!links_.empty()) broker_.scheduler().wake(*this, broker::Scheduler::Size::lengthy);
}

void StarvedLinks::resume_some() {
  for (int count = 0; count < kResumedAtOnce && left_to_resume_ > 0 && !links_.empty(); ++count) {
    ConsumerLink& link = *links_.begin();
    link.among_starved_.unlink();
    --added_;
    --left_to_resume_;
    broker_.meter().add(cost::kMessage);
    link.queue_->dispatcher().resume(link);
  }
  if (links_.empty()) added_ = left_to_resume_ = 0;
}

/// Those that were resumed before have had their turn by now, and may have taken all the room.
Progress StarvedLinks::run() {
  if (!has_room_()) return Progress::done;
  resume_some();
  return left_to_resume_ > 0 ? Progress::more : Progress::done;
}

}  // namespace waybill::session
