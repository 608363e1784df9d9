#include "store/run.h"

#include <algorithm>

#include "store/file_names.h"
#include "store/records.h"

namespace waybill::store {
namespace {

constexpr std::uint64_t kKeysPerFilterCell = 16;  // About one false positive in a thousand.
constexpr std::uint32_t kListPageRows = 256;
constexpr std::uint32_t kKeyPageRows = 32;

/// Syncing a long merge as it goes keeps the log's own syncs from queueing behind all of it.
constexpr std::uint64_t kRowsPerSync = 1U << 17U;

/// Grows with the hash, so that the filter can be written in the order of the rows.
std::uint64_t filter_cell(ListId hash, std::uint64_t cells) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(raw(hash)) * cells) >> 64U);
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
  if (footer_.page_rows == 0 || tables_bytes > file_->size()) report_damage(name_, "is cut short");
  const auto tables = file_->map(0, tables_bytes);
  if (checksum(tables) != footer_.tables_checksum) report_damage(name_, "has a bad checksum");
  filter_ = array_in<FilterCell>(tables.substr(0, filter_bytes));
  fences_ = array_in<Fence>(tables.substr(filter_bytes));
}

std::size_t Run::page_after(const RowKey& key) const {
  const auto found = std::ranges::upper_bound(fences_, key, {}, &Fence::last);
  return static_cast<std::size_t>(found - fences_.begin());
}

bool Run::read(std::size_t page, std::size_t count, std::vector<Row>& out, Reader& reader,
               IfCold if_cold) const {
  const auto fences = fences_.subspan(page, std::min(count, fences_.size() - page));
  out.resize(((fences.size() - 1) * footer_.page_rows) + fences.back().rows);
  const auto position = footer_.rows_position + (page * footer_.page_rows * sizeof(Row));
  if (reader.read(file_, position, room_of(out), room_of(out).size(), if_cold) == 0) {
    out.clear();
    return false;
  }
  Decoder in(bytes_of(out), name_);
  for (const Fence& fence : fences) {
    if (checksum(in.take(fence.rows * sizeof(Row))) != fence.checksum) {
      report_damage(name_, "has a page with a bad checksum");
    }
  }
  return true;
}

bool Run::may_hold(ListId hash) const {
  const FilterCell& cell = filter_[filter_cell(hash, filter_.size())];
  std::uint32_t missing = 0;
  for (std::size_t word = 0; word < cell.size(); ++word) {
    missing |= ~cell[word] & filter_bit(hash, word);
  }
  return missing == 0;
}

void Run::prefetch_filter(ListId hash) const {
  __builtin_prefetch(&filter_[filter_cell(hash, filter_.size())]);
}

Run::Footer RunWriter::plan(IndexKind kind, std::uint64_t rows_max) {
  Run::Footer footer{.version = kFormatVersion, .kind = kind};
  const bool keys = kind == IndexKind::keys;
  footer.page_rows = keys ? kKeyPageRows : kListPageRows;
  footer.filter_cells = keys ? (rows_max / kKeysPerFilterCell) + 1 : 0;
  footer.rows_position = (footer.filter_cells * sizeof(Run::FilterCell)) +
                         (((rows_max / footer.page_rows) + 1) * sizeof(Run::Fence));
  return footer;
}

RunWriter::RunWriter(Disk& disk, IndexKind kind, std::uint64_t number, std::uint64_t rows_max)
    : disk_(disk),
      number_(number),
      footer_(plan(kind, rows_max)),
      file_(disk.create(run_name(number))),
      filter_(*file_, 0),
      fences_(*file_, footer_.filter_cells * sizeof(Run::FilterCell)),
      rows_(*file_, footer_.rows_position) {}

void RunWriter::add(const Row& row) {
  summarise(row);
  if (footer_.kind == IndexKind::keys) {
    advance_filter_to(filter_cell(row.list, footer_.filter_cells));
    for (std::size_t word = 0; word < cell_.size(); ++word) {
      cell_[word] |= filter_bit(row.list, word);
    }
  }
  page_.push_back(row);
  if (page_.size() == footer_.page_rows) end_page();
  if (footer_.summary.rows % kRowsPerSync == 0) file_->sync();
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

void RunWriter::end_page() {
  const Run::Fence fence{key_of(page_.front()), key_of(page_.back()),
                         static_cast<std::uint32_t>(page_.size()), checksum(bytes_of(page_))};
  fences_.append(bytes_of(fence));
  rows_.append(bytes_of(page_));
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
