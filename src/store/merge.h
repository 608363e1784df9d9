#pragma once

#include <vector>

#include "store/reader.h"
#include "store/run.h"
#include "store/types.h"

namespace waybill::store {

/// Yields in order the rows that lie after one key and up to another, from runs and from memory.
/// A page is read only when its first row is next.
class Merge {
 public:
  Merge(Reader& reader, IfCold if_cold, RowKey after, RowKey last, std::size_t pages_per_read = 1)
      : reader_(reader),
        if_cold_(if_cold),
        after_(after),
        last_(last),
        pages_per_read_(pages_per_read) {}

  void add(const Run& run);

  /// Requires that the rows are sorted and within the range.
  void add(std::vector<Row> rows);

  /// Null at the end, and when a read was deferred. Valid until the next call.
  [[nodiscard]] const Row* next();

  [[nodiscard]] bool deferred() const { return deferred_; }
  [[nodiscard]] std::size_t reads() const { return reads_; }

 private:
  struct Source {
    const Run* run = nullptr;
    std::size_t page = 0;  ///< The next to read.
    std::vector<Row> rows;
    std::size_t at = 0;
  };

  /// No row of that source comes before `bound`.
  struct Candidate {
    RowKey bound;
    std::size_t source = 0;

    bool operator<(const Candidate& other) const { return other.bound < bound; }
  };

  void offer(std::size_t source);
  [[nodiscard]] bool load(Source& source);

  Reader& reader_;
  IfCold if_cold_;
  RowKey after_;
  RowKey last_;
  std::size_t pages_per_read_;
  std::vector<Source> sources_;
  std::vector<Candidate> heap_;
  Source* current_ = nullptr;
  std::size_t reads_ = 0;
  bool deferred_ = false;
};

}  // namespace waybill::store
