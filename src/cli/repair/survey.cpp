#include "cli/repair/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/repair/inline_workers.h"
#include "store/recovery.h"

namespace waybill::repair {

using namespace store;

Survey::Survey(Disk& disk, Report& report) : report_(report) {
  const auto start = read_checkpoint(disk);
  if (start) {
    restore();
  } else {
    report_.damage.insert("no checkpoint is whole");
    report_.losses.emplace_back(
        "declarations, users, acknowledgements and keys from before the oldest segment");
  }
  scanner_.emplace(disk, list_files(disk), start, report_.damage);
  const auto visit = [this](auto... record) { apply(record...); };
  for (const std::string& gap : scanner_->scan(checkpoint_.header.offset, visit)) {
    report_.losses.push_back(
        fmt::format("the declarations, acknowledgements, keys and damaged messages in {}", gap));
  }
}

/// Takes the newest that is whole, and looks at the others too.
std::optional<LogEnd> Survey::read_checkpoint(Disk& disk) {
  const auto names = list_files(disk);
  const auto open_run = [&](std::uint64_t number) -> std::shared_ptr<const Run> {
    try {
      auto run = open_named_run(disk, names, number);
      note_flips(check_of(run), report_.damage);
      return run;
    } catch (const Damage& error) {
      report_.damage.insert(error.finding());
      return nullptr;
    }
  };
  for (const auto number : newest_checkpoints(names)) {
    try {
      Checkpoint read = Checkpoint::read(disk, number, open_run);
      note_flips(check_of_checkpoint(read.name(), disk.open(read.name())), report_.damage);
      if (checkpoint_.number == 0) checkpoint_ = std::move(read);
    } catch (const Damage& error) {
      report_.damage.insert(error.finding());
    }
  }
  if (checkpoint_.number == 0) return std::nullopt;
  return LogEnd{checkpoint_.header.log_id, checkpoint_.header.epoch, checkpoint_.header.offset};
}

void Survey::restore() {
  for (Decoder in(*checkpoint_.catalog, "a checkpoint"); !in.done();) {
    const auto name = in.text();
    catalog.emplace(name, in.text());
  }
  for (Decoder in(checkpoint_.lists, "a checkpoint"); !in.done();) {
    const auto saved = in.value<SavedList>();
    if (Purges purges = read_purges(saved, in); !purges.empty())
      purges_[saved.id] = std::move(purges);
  }
  for (const Attempts& entry : checkpoint_.attempts) attempts_[entry.id] = entry.count;
  live_ = checkpoint_.live->durable;
  next_id_ = checkpoint_.header.next_id;
}

void Survey::apply(RecordType type, std::string_view record, bool amid_damage) {
  Decoder in(record, "the log");
  if (!is_of_message(type)) (void)in.value<RecordHeader>();
  if (type == RecordType::message || type == RecordType::head) {
    // Earlier ids are what a recycled segment held before.
    const auto header = in.value<MessageHeader>();
    for (auto id = std::max(header.first_id, next_id_); id < header.first_id + header.copies;
         ++id) {
      amid_damage ? (void)found_amid_damage_.insert(id) : live_.add(id);
      if (!amid_damage) next_id_ = id + 1;
    }
  } else if (type == RecordType::removal) {
    const auto removal = read_trimmed<Removal>(in);
    for (std::uint32_t at = 0; at < removal.count; ++at) strike_off(removal.first_id + at);
  } else if (type == RecordType::key) {
    if (const auto row = read_trimmed<Row>(in); row.stamp != 0) logged_keys_.push_back(row);
  } else if (type == RecordType::attempts) {
    const auto entry = in.value<Attempts>();
    attempts_[entry.id] = entry.count;
  } else if (type == RecordType::purge) {
    const auto purge = in.value<Purge>();
    purges_[purge.list].begin({purge.first_id, purge.end_id}, read_spared(in));
  } else if (type == RecordType::define) {
    const std::string name(in.text());
    if ((catalog[name] = in.text()).empty()) catalog.erase(name);
  }
}

bool Survey::strike_off(MessageId id) { return live_.remove(id) || found_amid_damage_.erase(id); }

bool Survey::is_purged(ListId list, MessageId id) const {
  const auto found = purges_.find(list);
  return found != purges_.end() && found->second.hides(id);
}

std::map<ListId, std::uint64_t> Survey::find_messages(const std::set<broker::ObjectId>& deleted,
                                                      const Found& found) {
  const auto is_gone = [&](ListId list, MessageId id) {
    return !strike_off(id) || is_purged(list, id) || deleted.contains(broker::owner_of(list));
  };
  std::map<ListId, std::uint64_t> lost;
  std::vector<Copy> copies;
  scanner_->scan({}, [&](RecordType type, std::string_view record, bool /*amid_damage*/) {
    if (type != RecordType::message && type != RecordType::head) return;
    Decoder in(record, "the log");
    const auto header = in.value<MessageHeader>();
    copies.clear();
    for (MessageId id = header.first_id; id < header.first_id + header.copies; ++id) {
      const auto target = in.value<Target>();
      if (is_gone(target.list, id)) continue;
      copies.push_back({target, id});
      if (attempts_.contains(id)) copies.back().attempts = attempts_[id];
    }
    if (copies.empty()) return;
    if (type == RecordType::message) {
      const auto head = in.take(in.rest().size() - header.body_bytes);
      return found(copies, {head, in.rest()});
    }
    const auto body_at = in.value<Offset>();
    if (const auto body = scanner_->read_body(body_at, header.body_bytes)) {
      return found(copies, {in.rest(), *body, body_at});
    }
    for (const Copy& copy : copies) ++lost[copy.target.list];
  });

  for (const auto& run : checkpoint_.list_runs) {
    for_each_row(run.get(), [&](const Row& row) {
      const bool is_entry =
          is_hashed(row.list) || broker::area_of(row.list) == broker::Area::expiries;
      if (!row.durable() || is_entry || is_gone(row.list, row.id)) return;
      scanner_->require_file_for(row.offset);
      ++lost[row.list];
    });
  }
  if (const auto others = live_.count({}, next_id_)) lost[ListId{}] = others;
  return lost;
}

bool Survey::for_each_row(const Run* run, const std::function<void(const Row&)>& visit) {
  InlineWorkers workers;
  Reader reader(workers);
  std::vector<Row> rows;
  bool whole = run != nullptr;
  for (std::size_t page = 0; run != nullptr && page < run->pages().size(); ++page) {
    try {
      (void)run->read(page, 1, rows, reader, IfCold::wait);
    } catch (const Damage& error) {
      report_.damage.insert(error.finding());
      rows.clear();
      whole = false;
    }
    std::ranges::for_each(rows, visit);
  }
  return whole;
}

void Survey::find_timed_keys(WallTime now, const std::function<void(const Row&)>& found) {
  const auto add = [&](const Row& row) {
    if (row.stamp > ticks(now)) found(row);
  };
  bool whole = true;
  for (const auto& run : checkpoint_.key_runs) whole &= for_each_row(run.get(), add);
  std::ranges::for_each(logged_keys_, add);
  if (!whole) report_.losses.emplace_back("some dedupe keys, publish ids and trace events");
}

}  // namespace waybill::repair
