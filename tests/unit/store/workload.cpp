#include "workload.h"

#include <algorithm>

#include "sim/require.h"

namespace waybill::store {
namespace {

using namespace std::chrono_literals;
using sim::require;

constexpr ListId kExpiries{0};
constexpr std::uint64_t kKeys = 200;

std::string content_of(std::uint64_t seed) {
  sim::Random random(seed);
  const auto size = random.between(1, random.percent(3) ? 3000 : random.percent(10) ? 600 : 100);
  std::string content;
  while (content.size() < size) content += bytes_of(random.next());
  return content.substr(0, size);
}

KeyHash key_hash(std::uint64_t number, bool timed) { return hash_key(bytes_of(number), timed); }

bool same(const Row& left, const Row& right) { return bytes_of(left) == bytes_of(right); }

std::string text_of(const Content& content) {
  if (content.state == Content::State::damaged) throw Damage("a message is flagged");
  return std::string(content.head).append(content.body);
}

void compare_list(Store& store, ListId id, const Model::Messages& messages) {
  const List& list = store.list(id);
  std::vector<Row> rows;
  for (Page page; !page.at_end;) {
    page = list.browse(page.reached, 50, IfCold::wait);
    rows.insert(rows.end(), page.rows.begin(), page.rows.end());
  }
  std::array<Tally, 2> tallies;
  for (const auto& [place, message] : messages) {
    const auto at = tallies[0].count;
    tallies[message.taken] += {1, message.row.body_bytes};
    require(message.taken || (at < rows.size() && same(rows[at], message.row)),
            "list {} lacks message {}", raw(id), place.id);
    require(text_of(store.contents().read(message.row, IfCold::wait)) ==
                content_of(message.content_seed),
            "message {} has the wrong content", place.id);
    require(list.is_waiting(message.row) != message.taken, "message {} stands wrong", place.id);
    require(store.attempts(place.id) == message.attempts, "message {} is miscounted", place.id);
    require(!message.ever_taken || list.was_taken(message.row), "{} passes for new", place.id);
  }
  require(rows.size() == tallies[0].count, "list {} has messages to spare", raw(id));
  require(bytes_of(std::array{list.waiting(), list.taken()}) == bytes_of(tallies),
          "list {} has the wrong totals", raw(id));
}

}  // namespace

Model::Message* Model::find(const Row& row) {
  const auto* id = std::ranges::find(ids, row.list);
  if (id == ids.end()) return nullptr;
  Messages& messages = lists[id - ids.begin()];
  const auto found = messages.find(row.place());
  return found == messages.end() ? nullptr : &found->second;
}

void Model::restart() {
  for (Messages& messages : lists) {
    std::erase_if(messages, [](const auto& entry) { return !entry.second.row.durable(); });
    for (auto& [place, message] : messages) message.taken = false;
  }
  std::erase_if(keys, [this](const auto& entry) { return !find(entry.second); });
  std::erase_if(expiries, [this](const auto& entry) { return !find(entry.second.message); });
  for (auto& [place, entry] : expiries) entry.passed = false;
}

void Model::compare(Store& store, WallTime now) const {
  for (std::size_t slot = 0; slot < ids.size(); ++slot) compare_list(store, ids[slot], lists[slot]);
  require(store.catalog() == catalog, "the catalog differs");
  for (const auto& [number, stamp] : timed_keys) {
    const auto key = store.keys().find_timed(key_hash(number, true), IfCold::wait).found;
    require(stamp <= ticks(now) || (key && key->until == time_of(stamp)), "key {} is forgotten",
            number);
  }
}

void Workload::open() {
  // A copy says where the log ends, since a start that is cut short may still add to it.
  sim::SimDisk copy(0, disk_.contents());
  const Offset end = sim::SimStore(copy, 0, options_).recovered_end;
  std::erase_if(turns_, [end](const Turn& turn) { return turn.end > end; });
  require(!turns_.empty(), "a turn that was safe is lost");

  process_.emplace(disk_, random_.next(), options_);
  model_ = turns_.back().model;
  model_.restart();
  turns_ = {{store().end(), model_}};
  compare();
}

void Workload::close() {
  disk_.faults.refusal_percent = 0;
  rest(2s);
  run(1);
  store().close(now_);
  forget_safe_turns();
  require(turns_.size() == 1, "a clean stop left a turn unsafe");
  crash();
}

void Workload::forget_safe_turns() {
  while (turns_.size() > 1 && turns_[1].end <= store().commit_offset()) turns_.pop_front();
}

void Workload::run(int turns) {
  for (; turns > 0; --turns) {
    if (random_.percent(3)) growth_percent_ = random_.between(10, 70);
    if (random_.percent(10)) {
      const auto lane = static_cast<JobKind>(random_.between(1, kJobKinds - 1));
      process_->workers.hold(lane, random_.percent(20));
    }
    for (auto changes = random_.below(12); changes > 0; --changes) change();
    turns_.push_back({store().end(), model_});
    if (random_.percent(50)) (void)store().request_sync();
    now_ += Duration(random_.below(random_.percent(10) ? 3'000'000 : 3000));
    (void)store().end_turn(now_);
    for (auto steps = random_.below(10); steps > 0 && process_->workers.step(); --steps) {
      forget_safe_turns();
    }
  }
}

void Workload::rest(Duration span) {
  turns_.push_back({store().end(), model_});
  for (const WallTime end = now_ + span; now_ <= end; now_ += 1s) {
    process_->settle(now_);
    forget_safe_turns();
  }
}

void Workload::check_backup() {
  forget_safe_turns();
  Model safe = turns_.front().model;
  safe.restart();
  const auto pinned = store().pin_files();
  run(30);
  sim::SimDisk::Contents contents;
  for (const PinnedFile& file : pinned) {
    std::string& bytes = contents[file.name] = std::string(file.bytes, '\0');
    (void)file.read(0, bytes);
  }
  sim::SimDisk copy(0, contents);
  sim::SimStore restored(copy);
  safe.compare(restored.store, now_);
}

void Workload::change() {
  const auto slot = random_.below(model_.ids.size());
  if (random_.percent(growth_percent_)) return add(slot, random_.next(), random_.percent(80));
  const auto choice = random_.below(200);
  if (choice < 90) return use_front(slot);
  if (choice < 130) return answer(slot % 2);
  if (choice < 150) return cancel_by_key();
  if (choice < 180) return use_timed_key();
  if (choice < 190) return pass_expiry_entry();
  if (choice < 197) return define();
  purge(slot, choice == 199);
}

void Workload::add(std::size_t slot, std::uint64_t content_seed, bool durable, Offset stored) {
  std::vector<Copy> copies;
  for (auto to = slot; to == slot || (to < model_.ids.size() && random_.percent(20)); ++to) {
    const auto rank = static_cast<std::int64_t>(to < 2 ? 0 : random_.below(300));
    copies.push_back({&list(to), rank, ticks(now_)});
  }
  const std::string content = content_of(content_seed);
  Body body{static_cast<std::uint32_t>(content.size() / 2), {}, stored};
  const std::size_t head_bytes = content.size() - body.size;
  if (!body.is_shared(durable)) body.bytes = std::string_view(content).substr(head_bytes);
  const auto added = store().add(copies, durable, head_bytes, body);
  content.copy(added.head, head_bytes);

  Row row = added.first;
  for (const Copy& copy : copies) {
    row.list = copy.list->id();
    row.rank = copy.rank;
    model_.lists[slot++][row.place()] = {row, content_seed};
    const auto key = random_.below(kKeys);
    if (!model_.keys.contains(key) || !model_.find(model_.keys[key])) {
      store().keys().add(key_hash(key, false), model_.keys[key] = row);
    }
    if (random_.percent(20)) {
      Row entry = row;
      entry.list = kExpiries;
      entry.rank = static_cast<std::int64_t>(random_.below(300));
      store().add_entry(store().list(kExpiries), entry);
      model_.expiries[entry.place()] = {row};
    }
    ++row.id;
  }
}

void Workload::remove(std::size_t slot, Place place) {
  const Model::Message message = model_.lists[slot].extract(place).mapped();
  store().remove(list(slot), message.row, message.taken ? Standing::taken : Standing::waiting);
  // A move, as to a dead-letter queue.
  if (!random_.percent(message.row.has_body_apart() ? 60 : 15)) return;
  add(random_.below(4), message.content_seed, message.row.durable() != random_.percent(10),
      message.row.body);
}

void Workload::use_front(std::size_t slot) {
  const Row* front = list(slot).front();
  if (front == nullptr && !list(slot).exhausted()) return;
  const auto first =
      std::ranges::find_if(model_.lists[slot], [](auto& entry) { return !entry.second.taken; });
  require((front == nullptr) == (first == model_.lists[slot].end()), "a list ends wrongly");
  if (front == nullptr) return;
  Model::Message& message = first->second;
  require(same(*front, message.row), "{} is in front of {}", front->id, message.row.id);
  const auto content = store().contents().read(*front, IfCold::defer);
  if (content.state == Content::State::deferred)
    return store().contents().read_ahead(list(slot).window(), true);
  require(text_of(content) == content_of(message.content_seed), "message {} is torn", front->id);
  if (slot >= 2 || random_.percent(50)) return remove(slot, first->first);
  list(slot).take();
  message.taken = message.ever_taken = true;
}

void Workload::answer(std::size_t slot) {
  std::vector<Model::Message*> taken;
  for (auto& [place, message] : model_.lists[slot]) {
    if (message.taken) taken.push_back(&message);
  }
  if (taken.empty()) return;
  Model::Message& message = *random_.pick(taken);
  if (random_.percent(70)) return remove(slot, message.row.place());
  list(slot).put_back(message.row);
  message.taken = false;
  store().set_attempts(message.row, message.attempts.emplace(random_.next()));
}

void Workload::cancel_by_key() {
  const auto key = random_.below(kKeys);
  const auto found = store().keys().find_message(key_hash(key, false), IfCold::defer);
  if (found.deferred || !model_.keys.contains(key)) return;
  const Row row = model_.keys[key];
  if (model_.find(row) == nullptr) {
    const List* was_in = store().find_list(row.list);
    return require(was_in == nullptr || !was_in->holds(row), "message {} is back", row.id);
  }
  require(found.found && found.found->id == row.id && found.found->offset == row.offset,
          "the key of message {} is lost", row.id);
  remove(std::ranges::find(model_.ids, row.list) - model_.ids.begin(), row.place());
}

void Workload::use_timed_key() {
  const auto key = random_.below(kKeys);
  const KeyHash hash = key_hash(key, true);
  const auto found = store().keys().find_timed(hash, IfCold::defer);
  if (found.deferred) return;
  std::int64_t& stamp = model_.timed_keys[key];
  const bool known = found.found && found.found->until > now_;
  require(known == (stamp > ticks(now_)), "key {} is {}", key, known ? "invented" : "forgotten");
  if (known) return;
  stamp = ticks(now_ + Duration(random_.between(1, 20'000'000)));
  store().keys().add(TimedKey{hash, time_of(stamp)}, true);
}

void Workload::pass_expiry_entry() {
  List& expiries = store().list(kExpiries);
  const Row* front = expiries.front();
  if (front == nullptr && !expiries.exhausted()) return;
  // The entry of a purged message is there until the sweep comes by.
  for (auto& [place, entry] : model_.expiries) {
    if (front != nullptr && place == front->place()) {
      require(!std::exchange(entry.passed, true), "the entry of {} fires twice", place.id);
    }
    if (front != nullptr && place >= front->place()) break;
    require(entry.passed || !model_.find(entry.message), "the entry of {} is lost", place.id);
  }
  if (front != nullptr) expiries.pass();
}

void Workload::purge(std::size_t slot, bool closing) {
  closing ? store().close(list(slot)) : store().purge(list(slot));
  std::erase_if(model_.lists[slot], [=](auto& entry) { return closing || !entry.second.taken; });
  if (closing) model_.ids[slot] = ListId{random_.next()};
}

void Workload::define() {
  const std::string name = std::to_string(random_.below(10));
  const std::string value = random_.percent(30) ? "" : std::to_string(random_.next());
  store().define(name, value);
  model_.catalog[name] = value;
  if (value.empty()) model_.catalog.erase(name);
}

void Workload::remove_everything() {
  for (std::size_t slot = 0; slot < model_.ids.size(); ++slot) purge(slot, true);
}

}  // namespace waybill::store
