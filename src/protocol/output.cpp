#include "protocol/output.h"

#include <algorithm>
#include <limits>

namespace waybill::protocol {
namespace {

constexpr std::size_t kOutputShareBytesMin = 4U << 10U;
constexpr std::size_t kOutputShareBytesMax = 128U << 10U;

/// A larger body would hold up the turn in which it is copied.
constexpr std::size_t kWholeBodyBytesMax = 4U << 20U;
/// How much of a longer one is sent at a time.
constexpr std::size_t kBodyBytesPerSend = 512U << 10U;

/// Reading stops while a client leaves this much of its answers unread.
constexpr std::size_t kUnreadAnswerBytesMax = 16U << 20U;
/// Past this much unread output, direct replies are dropped.
constexpr std::size_t kReplyOutputBytesMax = 64U << 20U;

constexpr std::size_t kSpareBuffersMax = 8;
constexpr std::size_t kSpareBufferBytesMax = 512U << 10U;

}  // namespace

Output::Output(Outputs& outputs, Transport& transport, session::OctetCounts& octets,
               std::function<void()> flush)
    : outputs_(outputs),
      transport_(&transport),
      octets_(octets),
      flush_(std::move(flush)),
      charge_(outputs.sessions_.ledger().charge(Account::output, 0)) {
  ++outputs_.count_;
}

Output::~Output() { --outputs_.count_; }

void Output::note_changed() {
  if (is_linked()) return;
  outputs_.changed_.push_back(*this);
  // Whoever writes pays for the sending, so a turn writes to no more clients than it can send to.
  outputs_.meter_.add(cost::kSystemCall);
  if (frames_.capacity() == 0) frames_ = outputs_.take_buffer();
}

void Output::update_charge() {
  charge_.resize(frames_.capacity() + pending_bytes_ + withheld_bytes_);
}

std::shared_ptr<const void> Output::withhold(std::size_t bytes) {
  withheld_bytes_ += bytes;
  update_charge();
  if (has_to_drain_first()) high_water_ = 0;
  return {this, [this, bytes](const void* /*unowned*/) {
            withheld_bytes_ -= bytes;
            update_charge();
            if (high_water_ == 0) note_changed();
          }};
}

/// A message may be larger than a share, so without room the last one has to leave first.
bool Output::has_to_drain_first() const {
  return !bodies_.empty() || ((clogged_ || withheld_bytes_ > outputs_.share_bytes()) &&
                              outputs_.sessions_.ledger().room(Account::output) == 0);
}

Output::Body& Output::start_body(Framing framing, std::uint64_t bytes, std::size_t buffer_bytes) {
  note_changed();
  const std::size_t answers = frames_.size() - std::exchange(delivered_bytes_, 0) + buffer_bytes;
  const std::size_t held = frames_.capacity() + buffer_bytes;
  pending_answer_bytes_ += answers;
  pending_bytes_ += held;
  high_water_ = 0;
  bodies_.push_back({std::exchange(frames_, {}), std::move(framing), bytes, held, answers});
  update_charge();
  return bodies_.back();
}

std::size_t Output::body_frame_bytes(std::size_t frame_max) const {
  return std::min(frame_max, outputs_.share_bytes());
}

void Output::add_body(Framing framing, Source body, std::uint64_t bytes) {
  start_body(std::move(framing), bytes, 0).stream = std::move(body);
}

void Output::add_body(Framing framing, store::BodyBuffer body) {
  Body& added = start_body(std::move(framing), body.view().size(), body.view().size());
  added.unsent = added.buffer.emplace(std::move(body)).view();
}

bool Output::affords(std::size_t body_bytes) const {
  return body_bytes <= outputs_.share_bytes() ||
         (body_bytes <= kWholeBodyBytesMax &&
          body_bytes <= outputs_.sessions_.ledger().room(Account::output));
}

bool Output::has_room_for_reply() const {
  const bool is_full = outputs_.sessions_.ledger().room(Account::output) == 0;
  return frames_.size() + pending_bytes_ < (is_full ? kOutputShareBytesMax : kReplyOutputBytesMax);
}

bool Output::is_backed_up() const {
  if (answer_bytes() < kOutputShareBytesMin) return false;
  return answer_bytes() >= kUnreadAnswerBytesMax ||
         (outputs_.sessions_.ledger().room(Account::output) == 0 &&
          answer_bytes() >= outputs_.share_bytes());
}

void Output::transmit(Buffer& bytes) {
  const auto before = bytes.size();
  if (before == 0) return;
  transport_->send(bytes);
  note_sent(before - bytes.size());
}

void Output::note_sent(std::size_t bytes) {
  outputs_.meter_.add(cost::kSystemCall + cost::bytes(bytes));
  octets_.add(session::Octets::sent, bytes);
  if (bytes > 0) last_progress_ = outputs_.sessions_.now();
}

void Output::write_through(std::vector<std::string_view> pieces) {
  pieces.insert(pieces.begin(), frames().view());
  std::size_t sent = 0;
  if (!clogged_ && bodies_.empty()) note_sent(sent = transport_->send_pieces(pieces));
  std::size_t bytes_left = 0;
  for (std::string_view& piece : pieces) {
    const std::size_t taken = std::min(sent, piece.size());
    piece.remove_prefix(taken);
    sent -= taken;
    bytes_left += piece.size();
  }
  const std::size_t frames_sent = frames_.size() - pieces.front().size();
  delivered_bytes_ -= std::min(delivered_bytes_, frames_sent);
  frames_.consume(frames_sent);
  frames_.reserve(bytes_left - frames_.size());
  for (const std::string_view piece : std::span(pieces).subspan(1)) frames_.append(piece);
}

bool Output::send_body(Body& body) {
  const std::size_t piece_max = body.framing.piece_bytes;
  for (std::size_t sent = 0; sent < kBodyBytesPerSend; sent += piece_max) {
    transmit(body.frames);
    if (!body.frames.empty()) return false;
    const auto piece = std::min<std::size_t>(body.bytes_left, piece_max);
    if (piece == 0) return true;
    if (sent > 0 && outputs_.meter_.slice_is_used()) return false;
    char* payload = body.framing.append(body.frames, piece, piece == body.bytes_left);
    outputs_.meter_.add(cost::kSystemCall + cost::bytes(piece));
    if (!body.stream) {
      body.unsent.remove_prefix(body.unsent.copy(payload, piece));
    } else if (!body.stream->read({payload, piece})) {
      body.frames.clear();
      return false;
    }
    body.bytes_left -= piece;
  }
  return false;
}

void Output::send() {
  if (transport_ == nullptr) return discard();
  while (!bodies_.empty() && send_body(bodies_.front())) {
    pending_bytes_ -= bodies_.front().held_bytes;
    pending_answer_bytes_ -= bodies_.front().answer_bytes;
    bodies_.pop_front();
  }
  const std::size_t before = frames_.size();
  if (bodies_.empty()) transmit(frames_);
  delivered_bytes_ -= std::min(delivered_bytes_, before - frames_.size());
  clogged_ = !empty();
  high_water_ = has_to_drain_first() ? 0 : outputs_.share_bytes();
}

void Output::discard() {
  transport_ = nullptr;
  frames_ = {};
  bodies_.clear();
  pending_bytes_ = pending_answer_bytes_ = delivered_bytes_ = high_water_ = 0;
  clogged_ = true;
  update_charge();
}

bool Output::make_room() {
  if (clogged_) return false;
  note_changed();
  send();
  return frames_.size() < high_water_;
}

void Output::end_flush() {
  if (frames_.empty() && !is_linked()) outputs_.return_buffer(std::exchange(frames_, {}));
  update_charge();
  if (frames_.size() >= high_water_) return;
  constexpr auto kAll = std::numeric_limits<std::uint64_t>::max();
  room_waits_.call_due(kAll, outputs_.meter_);
  if (room_waits_.is_due(kAll)) note_changed();
}

std::size_t Outputs::share_bytes() const {
  return std::clamp<std::size_t>(sessions_.ledger().limit(Account::output) / count_,
                                 kOutputShareBytesMin, kOutputShareBytesMax);
}

void Outputs::send_early() {
  for (Output& output : changed_) {
    if (!output.clogged_) output.send();
    meter_.add(cost::kMessage);
    if (meter_.slice_is_used()) return;
  }
}

void Outputs::flush() {
  // Those that change meanwhile have to wait for the next turn.
  decltype(changed_) due;
  due.swap(changed_);
  while (!due.empty()) {
    Output& output = due.front();
    due.pop_front();
    meter_.add(cost::kLookUp);
    output.flush_();
    output.end_flush();
    if (meter_.slice_is_used()) break;
  }
  due.splice(due.end(), changed_);
  due.swap(changed_);
}

Buffer Outputs::take_buffer() {
  if (buffers_.empty()) return {};
  Buffer buffer = std::move(buffers_.back());
  buffers_.pop_back();
  return buffer;
}

void Outputs::return_buffer(Buffer buffer) {
  if (buffers_.size() < kSpareBuffersMax && buffer.capacity() > 0 &&
      buffer.capacity() <= kSpareBufferBytesMax) {
    buffers_.push_back(std::move(buffer));
  }
}

}  // namespace waybill::protocol
