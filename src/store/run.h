#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "store/appender.h"
#include "store/checked_table.h"
#include "store/formats.h"
#include "store/reader.h"
#include "store/types.h"

namespace waybill::store {

/// Which index a run belongs to.
enum class IndexKind : std::uint16_t {
  lists,  ///< Read in order. A row lasts as long as its message.
  keys,   ///< Read by hash. A row lasts until its stamp, or with a stamp of 0 as its message.
};

/// What a run holds, from which the share of it that is garbage can be judged without reading it.
struct RunSummary {
  std::uint64_t rows = 0;
  std::uint64_t timed_rows = 0;
  MessageId first_id = kLastPlace.id;  ///< Of the rows that are not timed.
  MessageId last_id{};
  std::int64_t mean_expiry = 0;
  std::int64_t last_expiry = 0;
};

/// What stands for one rank of a hashed list in a run's filter.
constexpr ListId filter_hash(ListId list, std::int64_t rank) {
  return ListId{static_cast<std::uint64_t>(rank) ^ raw(list)};
}

/// An immutable file of sorted rows, in checksummed pages. Any thread may read it.
class Run {
 public:
  struct Fence {
    RowKey first;
    RowKey last;
    std::uint64_t position = 0;
    std::uint16_t rows = 0;
    std::uint16_t bytes = 0;
    std::uint32_t checksum = 0;
  };

  Run(Disk& disk, std::uint64_t number);

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::shared_ptr<File>& file() const { return file_; }
  [[nodiscard]] const RunSummary& summary() const { return footer_.summary; }
  [[nodiscard]] std::span<const Fence> pages() const {
    return array_in<Fence>(tables_->view().substr(footer_.filter_cells * sizeof(FilterCell)));
  }
  [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }
  [[nodiscard]] std::size_t page_rows() const { return footer_.page_rows; }

  /// The first page with a row after `key`, or the number of pages.
  [[nodiscard]] std::size_t page_after(const RowKey& key) const;

  /// For a run of keys: the last row from `first` to `last`.
  [[nodiscard]] LookUp<Row> last_within(const RowKey& first, const RowKey& last, Reader& reader,
                                        IfCold if_cold) const;

  /// Replaces `out` by up to `count` pages. False if the read was deferred.
  [[nodiscard]] bool read(std::size_t page, std::size_t count, std::vector<Row>& out,
                          Reader& reader, IfCold if_cold) const;

  /// How many hashes its filter was made for. A run of lists has one only for those that are
  /// hashed.
  [[nodiscard]] std::uint64_t filter_capacity() const;
  [[nodiscard]] bool has_filter() const { return footer_.filter_cells > 0; }
  /// False if no key has this hash as its list, or no rank this `filter_hash`. Requires a filter.
  [[nodiscard]] bool may_hold(ListId hash) const;
  void prefetch_filter(ListId hash) const;
  /// What `last_within` reads first.
  void prefetch_fence(ListId hash) const;

  /// One step of a FileCheck, which counts in pages.
  [[nodiscard]] Findings check(std::uint64_t page) const;

 private:
  friend class RunWriter;

  /// One cell of a split-block Bloom filter: a look-up touches one cache line.
  using FilterCell = std::array<std::uint32_t, 8>;

  struct Footer {
    RunSummary summary;
    std::uint64_t filter_cells = 0;
    std::uint32_t pages = 0;
    std::uint32_t tables_second_checksum = 0;
    std::uint32_t page_rows = 0;
    std::uint16_t version = 0;
    IndexKind kind{};
    std::uint32_t tables_checksum = 0;
    std::uint32_t checksum = 0;
  };

  enum class Outcome : std::uint8_t { read, deferred, bad };

  [[nodiscard]] CheckedTable::Layout tables_layout() const;
  [[nodiscard]] const FilterCell& cell_of(ListId hash) const;
  /// The pages that start at or before `key`.
  [[nodiscard]] std::span<const Fence> pages_through(const RowKey& key) const;
  /// These call `visit` with each page, and how many rows came before it. A page may
  /// come twice.
  [[nodiscard]] bool read_pages(std::size_t page, std::size_t count, Reader& reader, IfCold if_cold,
                                const auto& visit) const;
  [[nodiscard]] Outcome try_pages(std::span<const Fence> fences, Reader& reader, IfCold if_cold,
                                  bool corrects, const auto& visit) const;

  std::uint64_t number_;
  std::string name_;
  std::shared_ptr<File> file_;
  Footer footer_;
  std::uint64_t file_bytes_;
  std::shared_ptr<const CheckedTable> tables_;  ///< The filter, and then the fences.
};

[[nodiscard]] FileCheck check_of(std::shared_ptr<const Run> run);

using RunList = std::vector<std::shared_ptr<const Run>>;

/// Writes a run from rows that come in order. It keeps only the filter of hashed lists in memory.
class RunWriter {
 public:
  struct Size {
    std::uint64_t rows_max = 0;
    std::uint64_t hashes = 0;  ///< What the filter is made for. Keys and hashed lists need one.
  };

  RunWriter(Disk& disk, IndexKind kind, std::uint64_t number, Size size,
            std::uint16_t format = newest_format());

  void add(const Row& row);

  /// Syncs the file. Null if no row was added, and then the file is gone.
  [[nodiscard]] std::shared_ptr<const Run> finish();

 private:
  static Run::Footer plan(IndexKind kind, std::uint64_t hashes, std::uint16_t format);
  void summarise(const Row& row);
  void advance_filter_to(std::uint64_t cell);
  void end_page();

  Disk& disk_;
  std::uint64_t number_;
  Run::Footer footer_;
  std::shared_ptr<File> file_;
  Appender filter_;
  Appender fences_;
  Appender rows_;
  Run::FilterCell cell_{};
  std::uint64_t cells_written_ = 0;
  std::vector<Run::FilterCell> list_filter_;  ///< The hashes of several lists come in no order.
  std::vector<Row> page_;
  Buffer packed_;
  double expiry_sum_ = 0;
};

}  // namespace waybill::store
