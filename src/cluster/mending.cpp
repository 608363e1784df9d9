#include "cluster/mending.h"

#include <algorithm>

namespace waybill::cluster {

void Mending::step(std::span<const Source> sources, Time now) {
  constexpr int kMovesPerStep = 64;
  for (int moves = 0; moves < kMovesPerStep && advance(sources, now); ++moves) {
  }
}

bool Mending::advance(std::span<const Source> sources, Time now) {
  store::Mender& mender = store_.mender();
  if (mender.writing()) return false;
  if (!round_) {
    const auto stretch = mender.next_awaited();
    if (!stretch) return false;
    round_ = {.stretch = *stretch, .missing = {*stretch}};
  }
  Round& round = *round_;
  if (round.to_ask.empty()) return choose_source(sources);

  const auto source = std::ranges::find(sources, round.source, &Source::id);
  if (source == sources.end() || !source->connection ||
      (round.asked_at && now - *round.asked_at > kFetchTimeout)) {
    round.missing.insert(round.missing.end(), round.to_ask.begin(), round.to_ask.end());
    round.to_ask.clear();
    round.asked_at.reset();
    // One that has only lost its connection is asked again when it is back.
    if (source != sources.end() && !source->connection) round.asked.erase(round.source);
    return true;
  }
  if (round.asked_at) return false;
  round.asked_at = now;
  FrameWriter(source->connection->output, Kind::fetch)
      .value(++serial_)
      .value(round.to_ask.back())
      .value<std::uint8_t>(std::exchange(round.continues, true));
  return false;
}

bool Mending::choose_source(std::span<const Source> sources) {
  Round& round = *round_;
  bool expects_more = false;
  for (const Source& source : sources) {
    if (round.missing.empty() || round.asked.contains(source.id)) continue;
    expects_more = true;
    if (!source.connection) continue;
    round.asked.insert(round.source = source.id);
    round.to_ask = std::exchange(round.missing, {});
    round.continues = false;
    return true;
  }
  if (expects_more) return false;
  store_.mender().settle(round.stretch, round.missing.empty());
  round_.reset();
  return true;
}

bool Mending::on_frame(Frame frame, const std::shared_ptr<PeerConnection>& from) {
  if (frame.kind() == Kind::fetched) {
    on_fetched(frame);
    return true;
  }
  if (frame.kind() != Kind::fetch) return false;
  const auto serial = frame.value<std::uint64_t>();
  const auto wanted = frame.value<store::Stretch>();
  if (wanted.end() < wanted.offset) throw PeerError("it asks for bytes past the end of any log");
  store_.mirror().good_copies().find(
      wanted, kPieceBytes, frame.value<std::uint8_t>() != 0,
      [serial, asker = std::weak_ptr(from)](store::Offset offset, std::string_view bytes) {
        const auto connection = asker.lock();
        if (!connection) return;
        FrameWriter(connection->output, Kind::fetched).value(serial).value(offset).checked(bytes);
      });
  return true;
}

void Mending::on_fetched(Frame frame) {
  if (frame.value<std::uint64_t>() != serial_ || !round_ || !round_->asked_at) return;
  const auto offset = frame.value<store::Offset>();
  const std::string_view bytes = frame.checked();
  Round& round = *round_;
  const store::Stretch asked = round.to_ask.back();
  if (!bytes.empty() &&
      (offset < asked.offset || offset > asked.end() || bytes.size() > asked.end() - offset)) {
    throw PeerError("it sent bytes that it was not asked for");
  }
  round.asked_at.reset();
  round.to_ask.pop_back();
  if (bytes.empty()) return round.missing.push_back(asked);
  store_.mender().write(offset, std::string(bytes));
  if (offset > asked.offset) round.missing.push_back({asked.offset, offset - asked.offset});
  if (offset + bytes.size() < asked.end())
    round.to_ask.push_back(asked.from(offset + bytes.size()));
}

}  // namespace waybill::cluster
