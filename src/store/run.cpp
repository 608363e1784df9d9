#include "store/run.h"

#include <algorithm>

#include "store/file_names.h"
#include "store/packed_rows.h"
#include "store/records.h"

namespace waybill::store {
namespace {

constexpr std::uint64_t kKeysPerFilterCell = 16;  // About one false positive in a thousand.
constexpr std::uint32_t kListPageRows = 256;
constexpr std::uint32_t kKeyPageRows = 32;

/// Which of `count` equal shares a hash falls in. It grows with the hash, so that the filter can be
/// written in the order of the rows.
std::uint64_t share_of(ListId hash, std::uint64_t count) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(raw(hash)) * count) >> 64U);
}

std::uint32_t filter_bit(ListId hash, std::size_t word) {
  return 1U << ((raw(hash) >> (5 * word)) & 31U);
}

std::string run_name(std::uint64_t number) { return FileName{FileKind::run, number}.text(); }

}  // namespace

Run::Run(Disk& disk, std::uint64_t number)
    : number_(number),
      name_(run_name(number)),
      file_(disk.open(name_)),
      footer_(read_footer<Footer>(*file_, name_)) {
  require_known_format(footer_.version, name_);
  const auto filter_bytes = footer_.filter_cells * sizeof(FilterCell);
  const auto tables_bytes = filter_bytes + (footer_.pages * sizeof(Fence));
  if (footer_.page_rows == 0 || footer_.pages == 0 || tables_bytes > file_->size())
    report_damage(name_, "is cut short");
  const auto tables = file_->map(0, tables_bytes);
  if (checksum(tables) != footer_.tables_checksum) report_damage(name_, "has a bad checksum");
  filter_ = array_in<FilterCell>(tables.substr(0, filter_bytes));
  fences_ = array_in<Fence>(tables.substr(filter_bytes));
}

std::size_t Run::page_after(const RowKey& key) const {
  const auto found = std::ranges::upper_bound(fences_, key, {}, &Fence::last);
  return static_cast<std::size_t>(found - fences_.begin());
}

std::span<const Run::Fence> Run::pages_through(const RowKey& key) const {
  // Hashes are spread evenly, so two steps of proportion come within a page or two.
  const auto size = std::ssize(fences_);
  const auto place_of = [&](const RowKey& of) {
    return static_cast<std::ptrdiff_t>(share_of(of.list, fences_.size()));
  };
  const auto guess = place_of(key);
  const auto near = guess + (guess - place_of(fences_[guess].first));
  auto from = fences_.begin() + std::clamp<std::ptrdiff_t>(near - 2, 0, size - 1);
  auto to = fences_.begin() + std::clamp<std::ptrdiff_t>(near + 2, 0, size - 1);
  for (auto fence = from; fence <= to; ++fence) __builtin_prefetch(&*fence);
  if (key < from->first) from = fences_.begin();
  if (to->first <= key) to = fences_.end();
  return {fences_.begin(), std::ranges::upper_bound(from, to, key, {}, &Fence::first)};
}

bool Run::read(std::size_t page, std::size_t count, std::vector<Row>& out, Reader& reader,
               IfCold if_cold) const {
  const auto fences = fences_.subspan(page, std::min(count, fences_.size() - page));
  std::size_t bytes = 0;
  std::size_t rows = 0;
  for (const Fence& fence : fences) {
    bytes += fence.bytes;
    rows += fence.rows;
  }
  Buffer packed;
  const std::span room(packed.reserve(bytes + kPackedSlack), bytes);
  if (reader.read(file_, fences.front().position, room, bytes, if_cold) == 0) {
    out.clear();
    return false;
  }
  out.resize(rows);
  Decoder in(view_of(room), name_);
  for (std::span rest(out); const Fence& fence : fences) {
    const auto stored = in.take(fence.bytes);
    if (checksum(stored) != fence.checksum ||
        !unpack_rows(stored, footer_.version, rest.first(fence.rows))) {
      report_damage(name_, "has a page with a bad checksum");
    }
    rest = rest.subspan(fence.rows);
  }
  return true;
}

bool Run::may_hold(ListId hash) const {
  const FilterCell& cell = filter_[share_of(hash, filter_.size())];
  std::uint32_t missing = 0;
#pragma GCC unroll 8
  for (std::size_t word = 0; word < cell.size(); ++word) {
    missing |= ~cell[word] & filter_bit(hash, word);
  }
  return missing == 0;
}

void Run::prefetch_filter(ListId hash) const {
  __builtin_prefetch(&filter_[share_of(hash, filter_.size())]);
}

Run::Footer RunWriter::plan(IndexKind kind, std::uint64_t rows_max) {
  Run::Footer footer{.version = kFormatVersion, .kind = kind};
  const bool keys = kind == IndexKind::keys;
  footer.page_rows = keys ? kKeyPageRows : kListPageRows;
  // An even number, so that each fence is one cache line.
  footer.filter_cells = keys ? 2 * ((rows_max / kKeysPerFilterCell / 2) + 1) : 0;
  return footer;
}

RunWriter::RunWriter(Disk& disk, IndexKind kind, std::uint64_t number, std::uint64_t rows_max)
    : disk_(disk),
      number_(number),
      footer_(plan(kind, rows_max)),
      file_(disk.create(run_name(number))),
      filter_(*file_, 0),
      fences_(*file_, footer_.filter_cells * sizeof(Run::FilterCell)),
      rows_(*file_,
            fences_.position() + (((rows_max / footer_.page_rows) + 1) * sizeof(Run::Fence))) {}

[[gnu::flatten]] void RunWriter::add(const Row& row) {
  summarise(row);
  if (footer_.kind == IndexKind::keys) {
    advance_filter_to(share_of(row.list, footer_.filter_cells));
#pragma GCC unroll 8
    for (std::size_t word = 0; word < cell_.size(); ++word) {
      cell_[word] |= filter_bit(row.list, word);
    }
  }
  page_.push_back(row);
  if (page_.size() == footer_.page_rows) end_page();
}

void RunWriter::summarise(const Row& row) {
  RunSummary& summary = footer_.summary;
  ++summary.rows;
  if (footer_.kind == IndexKind::keys && row.stamp != 0) {
    ++summary.timed_rows;
    expiry_sum_ += static_cast<double>(row.stamp);
    summary.last_expiry = std::max(summary.last_expiry, row.stamp);
  } else {
    summary.first_id = std::min(summary.first_id, row.id);
    summary.last_id = std::max(summary.last_id, row.id);
  }
}

void RunWriter::advance_filter_to(std::uint64_t cell) {
  for (; cells_written_ < cell; ++cells_written_) {
    filter_.append(bytes_of(cell_));
    cell_ = {};
  }
}

[[gnu::noinline]] void RunWriter::end_page() {
  packed_.clear();
  pack_rows(page_, packed_);
  const Run::Fence fence{key_of(page_.front()),
                         key_of(page_.back()),
                         rows_.position(),
                         static_cast<std::uint16_t>(page_.size()),
                         static_cast<std::uint16_t>(packed_.size()),
                         checksum(packed_.view())};
  fences_.append(bytes_of(fence));
  rows_.append(packed_.view());
  ++footer_.pages;
  page_.clear();
}

std::shared_ptr<const Run> RunWriter::finish() {
  RunSummary& summary = footer_.summary;
  if (summary.rows == 0) {
    disk_.remove(run_name(number_));
    return nullptr;
  }
  if (!page_.empty()) end_page();
  advance_filter_to(footer_.filter_cells);
  filter_.flush();
  fences_.flush();
  if (summary.timed_rows > 0) {
    summary.mean_expiry =
        static_cast<std::int64_t>(expiry_sum_ / static_cast<double>(summary.timed_rows));
  }
  footer_.tables_checksum = checksum(file_->map(0, fences_.position()));
  footer_.checksum = own_checksum(footer_);
  rows_.append(bytes_of(footer_));
  rows_.flush();
  file_->sync();
  return std::make_shared<const Run>(disk_, number_);
}

}  // namespace waybill::store
