#include "admin/selection.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cctype>

namespace waybill::admin {
namespace {

constexpr std::size_t kBatchBytes = 96U << 10U;
constexpr Work kNameByteWork = 10;

}  // namespace

const json::value* member_at(const json::object& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  const json::value* member = object.if_contains(path.substr(0, dot));
  if (member == nullptr || dot == std::string_view::npos) {
    return member;
  }
  return member->is_object() ? member_at(member->get_object(), path.substr(dot + 1)) : nullptr;
}

bool has_part(std::string_view name, std::string_view part, WorkMeter& meter) {
  if (part.empty()) return true;
  meter.add(name.size() * kNameByteWork);
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, part, {}, lower, lower).empty();
}

std::optional<json::object> Selection::next() {
  if (!walked_ && batch_.empty()) query_.sorts ? sort_all() : fetch_batch();
  if (batch_.empty()) return std::nullopt;
  json::object object = batch_.front().copy.render();
  call_.memory.shrink(batch_.front().bytes());
  batch_.pop_front();
  return object;
}

void Selection::fetch_batch() {
  const Visit<Item> visit = [this](const Item& item) { consider(item); };
  batch_bytes_ = 0;
  call_.memory.grow(kBatchBytes);
  call_.core.look_in_steps([&] {
    walked_ = !listing_(visit);
    return !walked_ && batch_bytes_ < kBatchBytes;
  });
  batch_bytes_ < kBatchBytes ? call_.memory.shrink(kBatchBytes - batch_bytes_)
                             : call_.memory.grow(batch_bytes_ - kBatchBytes);
}

bool Selection::matches(std::string_view name) const {
  WorkMeter& meter = call_.broker().meter();
  return query_.pattern ? query_.pattern->matches(name, &meter)
                        : has_part(name, query_.name_part, meter);
}

void Selection::consider(const Item& item) {
  ++total_;
  if (!matches(item.name) && (item.other_name.empty() || !matches(item.other_name))) return;
  Selected one{{.rank = item.rank, .position = matched_++}};
  if (!query_.sorts) {
    if (one.key.position < query_.first || one.key.position >= query_.end) return;
  } else if (query_.sort_member == "name") {
    one.key.text = item.name;
  } else if (const auto count = item.count ? item.count(query_.sort_member) : std::nullopt) {
    one.key.number = *count;
  } else {
    one.lacks_key = !query_.sort_member.empty();
  }
  if (!one.lacks_key && earliest_.size() == query_.end &&
      !is_before(one.key, earliest_.front().key)) {
    return;
  }
  one.copy = item.copy();
  call_.broker().meter().add(cost::kMove + one.bytes());
  batch_bytes_ += one.bytes();
  batch_.push_back(std::move(one));
}

bool Selection::is_before(const SortKey& left, const SortKey& right) const {
  // Equals keep their order. Otherwise each idle queue would displace the last, and need a copy.
  const bool is_tie = !query_.sort_member.empty() &&
                      std::tie(left.number, left.text) == std::tie(right.number, right.text);
  return query_.reverse && !is_tie ? right < left : left < right;
}

void Selection::sort_all() {
  while (!walked_) {
    fetch_batch();
    for (Selected& one : batch_) keep_if_early(std::move(one));
    batch_.clear();
  }
  std::ranges::sort(earliest_, std::bind_front(&Selection::is_before, this), &Selected::key);
  batch_.swap(earliest_);
  for (std::uint64_t skipped = 0; skipped < query_.first && !batch_.empty(); ++skipped) {
    call_.memory.shrink(batch_.front().bytes());
    batch_.pop_front();
  }
}

void Selection::keep_if_early(Selected one) {
  if (one.lacks_key) {
    const json::object object = one.copy.render();
    if (const json::value* value = member_at(object, query_.sort_member); value == nullptr) {
      one.key.number = -1;
    } else if (value->is_number()) {
      one.key.number = value->to_number<double>();
    } else {
      one.key.text = serialize(*value);
      call_.memory.grow(one.key.text.size());
    }
  }
  const auto order = std::bind_front(&Selection::is_before, this);
  earliest_.push_back(std::move(one));
  std::ranges::push_heap(earliest_, order, &Selected::key);
  if (earliest_.size() > query_.end) {
    std::ranges::pop_heap(earliest_, order, &Selected::key);
    call_.memory.shrink(earliest_.back().bytes());
    earliest_.pop_back();
  }
}

}  // namespace waybill::admin
