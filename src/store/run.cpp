#include "store/run.h"

#include <algorithm>
#include <ranges>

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

void add_to_cell(std::array<std::uint32_t, 8>& cell, ListId hash) {
#pragma GCC unroll 8
  for (std::size_t word = 0; word < cell.size(); ++word) cell[word] |= filter_bit(hash, word);
}

std::string run_name(std::uint64_t number) { return FileName{FileKind::run, number}.text(); }

}  // namespace

Run::Run(Disk& disk, std::uint64_t number)
    : number_(number),
      name_(run_name(number)),
      file_(disk.open(name_)),
      footer_(read_footer<Footer>(*file_, name_)),
      file_bytes_(file_->size()),
      tables_(std::make_shared<const CheckedTable>(*file_, name_, tables_layout())) {}

CheckedTable::Layout Run::tables_layout() const {
  require_known_format(footer_.version, name_);
  if (footer_.page_rows == 0 || footer_.pages == 0) report_damage(name_, "is cut short");
  return {0, (footer_.filter_cells * sizeof(FilterCell)) + (footer_.pages * sizeof(Fence)),
          footer_.tables_checksum, second_if_any(footer_.version, footer_.tables_second_checksum)};
}

std::size_t Run::page_after(const RowKey& key) const {
  const auto fences = pages();
  const auto found = std::ranges::upper_bound(fences, key, {}, &Fence::last);
  return static_cast<std::size_t>(found - fences.begin());
}

void Run::prefetch_fence(ListId hash) const {
  __builtin_prefetch(pages().data() + share_of(hash, footer_.pages));
}

std::span<const Run::Fence> Run::pages_through(const RowKey& key) const {
  const auto fences = pages();
  // Hashes are spread evenly, so two steps of proportion come within a page or two.
  const auto size = std::ssize(fences);
  const auto place_of = [&](const RowKey& of) {
    return static_cast<std::ptrdiff_t>(share_of(of.list, fences.size()));
  };
  const auto guess = place_of(key);
  const auto near = guess + (guess - place_of(fences[guess].first));
  auto from = fences.begin() + std::clamp<std::ptrdiff_t>(near - 2, 0, size - 1);
  auto to = fences.begin() + std::clamp<std::ptrdiff_t>(near + 2, 0, size - 1);
  for (auto fence = from; fence <= to; ++fence) __builtin_prefetch(&*fence);
  if (key < from->first) from = fences.begin();
  if (to->first <= key) to = fences.end();
  return {fences.begin(), std::ranges::upper_bound(from, to, key, {}, &Fence::first)};
}

Run::Outcome Run::try_pages(std::span<const Fence> fences, Reader& reader, IfCold if_cold,
                            bool corrects, const auto& visit) const {
  std::size_t bytes = 0;
  for (const Fence& fence : fences) bytes += fence.bytes;
  const std::uint64_t position = fences.front().position;
  if (position > file_bytes_ || bytes > file_bytes_ - position) return Outcome::bad;
  Buffer packed;
  std::span room(packed.reserve(bytes + kPackedSlack), bytes);
  if (reader.read(file_, position, room, bytes, if_cold) == 0) return Outcome::deferred;
  for (std::size_t rows_before = 0; const Fence& fence : fences) {
    const auto stored = room.first(fence.bytes);
    const bool sound = corrects ? correct(stored, fence.checksum).has_value()
                                : checksum(view_of(stored)) == fence.checksum;
    const auto page = PackedPage::of(view_of(stored), footer_.version, fence.rows);
    if (!sound || !page || key_of((*page)[0]) != fence.first ||
        key_of((*page)[fence.rows - 1]) != fence.last) {
      return Outcome::bad;
    }
    visit(*page, rows_before);
    room = room.subspan(fence.bytes);
    rows_before += fence.rows;
  }
  return Outcome::read;
}

bool Run::read_pages(std::size_t page, std::size_t count, Reader& reader, IfCold if_cold,
                     const auto& visit) const {
  const Outcome outcome = try_pages(pages().subspan(page, count), reader, if_cold, false, visit);
  if (outcome != Outcome::bad) return outcome == Outcome::read;
  // A page is corrected by its fence, so that has to be right first.
  tables_->refresh();
  if (try_pages(pages().subspan(page, count), reader, IfCold::wait, true, visit) == Outcome::bad) {
    report_damage(name_, "has a page with a bad checksum");
  }
  return true;
}

bool Run::read(std::size_t page, std::size_t count, std::vector<Row>& out, Reader& reader,
               IfCold if_cold) const {
  std::size_t rows = 0;
  const bool is_read =
      read_pages(page, std::min<std::size_t>(count, footer_.pages - page), reader, if_cold,
                 [&](const PackedPage& packed, std::size_t rows_before) {
                   rows = rows_before + packed.size();
                   if (out.size() < rows) out.resize(rows);
                   packed.unpack(std::span(out).subspan(rows_before, packed.size()));
                 });
  out.resize(rows);
  return is_read;
}

LookUp<Row> Run::last_within(const RowKey& first, const RowKey& last, Reader& reader,
                             IfCold if_cold) const {
  // It is on the last page that does not start after it.
  const auto before = pages_through(last);
  if (before.empty() || before.back().last < first) return {};
  LookUp<Row> result;
  result.deferred = !read_pages(
      before.size() - 1, 1, reader, if_cold, [&](const PackedPage& page, std::size_t /*before*/) {
        const auto numbers =
            std::views::iota(std::uint32_t{1}, static_cast<std::uint32_t>(page.size()));
        const auto after = std::ranges::partition_point(
            numbers, [&](std::size_t at) { return key_of(page[at]) <= last; });
        const Row row = page[static_cast<std::size_t>(after - numbers.begin())];
        if (first <= key_of(row) && key_of(row) <= last) result.found = row;
      });
  return result;
}

Findings Run::check(std::uint64_t page) const {
  constexpr std::size_t kPagesPerRead = 64;
  Findings findings{.file = file_, .next = page};
  if (page == 0) {
    tables_->check(findings);
    findings.compare(file_bytes_ - sizeof footer_, bytes_of(footer_));
  }
  std::string bytes;
  do {
    const auto rest = pages().subspan(findings.next);
    const auto fences = rest.first(std::min(kPagesPerRead, rest.size()));
    bytes.clear();
    for (const Fence& fence : fences) bytes.resize(bytes.size() + fence.bytes);
    file_->read(fences.front().position, bytes);
    for (std::span room(bytes); const Fence& fence : fences) {
      const auto stored = room.first(fence.bytes);
      room = room.subspan(fence.bytes);
      if (checksum(view_of(stored)) == fence.checksum) continue;
      if (tables_->refresh()) return check(page);
      if (!correct(stored, fence.checksum)) report_damage(name_, "has a page with a bad checksum");
      findings.corrections.push_back({fence.position, std::string(view_of(stored))});
    }
    findings.bytes_checked += bytes.size();
    findings.next += fences.size();
    findings.done = findings.next == footer_.pages;
  } while (!findings.done && findings.bytes_checked < Findings::kStepBytes);
  return findings;
}

FileCheck check_of(std::shared_ptr<const Run> run) {
  return {run->name(), [run](std::uint64_t page) { return run->check(page); }};
}

const Run::FilterCell& Run::cell_of(ListId hash) const {
  return array_in<FilterCell>(tables_->view())[share_of(hash, footer_.filter_cells)];
}

std::uint64_t Run::filter_capacity() const { return footer_.filter_cells * kKeysPerFilterCell; }

bool Run::may_hold(ListId hash) const {
  const FilterCell& cell = cell_of(hash);
  std::uint32_t missing = 0;
#pragma GCC unroll 8
  for (std::size_t word = 0; word < cell.size(); ++word) {
    missing |= ~cell[word] & filter_bit(hash, word);
  }
  return missing == 0;
}

void Run::prefetch_filter(ListId hash) const { __builtin_prefetch(&cell_of(hash)); }

Run::Footer RunWriter::plan(IndexKind kind, std::uint64_t hashes, std::uint16_t format) {
  Run::Footer footer{.version = format, .kind = kind};
  footer.page_rows = kind == IndexKind::keys ? kKeyPageRows : kListPageRows;
  // An even number, so that each fence is one cache line.
  footer.filter_cells = hashes > 0 ? 2 * ((hashes / kKeysPerFilterCell / 2) + 1) : 0;
  return footer;
}

RunWriter::RunWriter(Disk& disk, IndexKind kind, std::uint64_t number, Size size,
                     std::uint16_t format)
    : disk_(disk),
      number_(number),
      footer_(plan(kind, size.hashes, format)),
      file_(disk.create(run_name(number))),
      filter_(*file_, 0),
      fences_(*file_, footer_.filter_cells * sizeof(Run::FilterCell)),
      rows_(*file_,
            fences_.position() + (((size.rows_max / footer_.page_rows) + 1) * sizeof(Run::Fence))),
      list_filter_(kind == IndexKind::lists ? footer_.filter_cells : 0) {}

[[gnu::flatten]] void RunWriter::add(const Row& row) {
  summarise(row);
  if (footer_.kind == IndexKind::keys) {
    advance_filter_to(share_of(row.list, footer_.filter_cells));
    add_to_cell(cell_, row.list);
  } else if (is_hashed(row.list)) {
    const ListId hash = filter_hash(row.list, row.rank);
    add_to_cell(list_filter_.at(share_of(hash, list_filter_.size())), hash);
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
  if (footer_.kind == IndexKind::keys) advance_filter_to(footer_.filter_cells);
  for (const Run::FilterCell& cell : list_filter_) filter_.append(bytes_of(cell));
  filter_.flush();
  fences_.flush();
  if (summary.timed_rows > 0) {
    summary.mean_expiry =
        static_cast<std::int64_t>(expiry_sum_ / static_cast<double>(summary.timed_rows));
  }
  const std::string_view tables = file_->map(0, fences_.position());
  footer_.tables_checksum = checksum(tables);
  footer_.tables_second_checksum = second_checksum(tables);
  footer_.checksum = own_checksum(footer_);
  rows_.append(bytes_of(footer_));
  rows_.flush();
  file_->sync();
  return std::make_shared<const Run>(disk_, number_);
}

}  // namespace waybill::store
