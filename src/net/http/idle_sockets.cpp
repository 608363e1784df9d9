#include "net/http/idle_sockets.h"

namespace waybill::http {
namespace {

constexpr auto kIdleGrace = std::chrono::milliseconds(500);

}  // namespace

IdleSockets::Entry::Entry(IdleSockets& all, Awaiting awaiting, Time now,
                          std::function<void()> close)
    : all_(all), awaiting_(awaiting), since_(now), close_(std::move(close)) {
  all_.line_of(awaiting_).push_back(*this);
}

IdleSockets::Entry::~Entry() {
  if (is_linked()) all_.line_of(awaiting_).erase(Line::s_iterator_to(*this));
}

bool IdleSockets::close_oldest(Time now) {
  for (Line& line : lines_) {
    if (line.empty()) continue;
    Entry& oldest = line.front();
    if (line.size() > connections_max_ / 8 || now - oldest.since_ >= kIdleGrace) {
      line.pop_front();
      oldest.close_();
      return true;
    }
  }
  return false;
}

}  // namespace waybill::http
