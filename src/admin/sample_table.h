#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "admin/exposition.h"
#include "admin/scrape.h"
#include "admin/walks.h"

/// Metrics that every object of some kind has.
namespace waybill::admin {

/// One metric of one object.
struct Cell {
  std::string_view family;
  std::string_view name;
  std::string_view help;
  std::uint64_t value = 0;
};

/// The figures of one kind of object. The format wants all samples of a metric together, so every
/// object's are kept until the last metric has been written.
class SampleTable {
 public:
  /// `columns` are the cells of an object that has counted nothing. With `sums` it has one row,
  /// which has no labels.
  SampleTable(std::vector<Cell> columns, const Scrape& scrape, bool sums)
      : columns_(std::move(columns)), sums_(sums) {
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      if (scrape.wants_family(columns_[at].family)) wanted_.push_back(at);
    }
    if (sums_) add_row("");
  }

  [[nodiscard]] bool is_wanted() const { return !wanted_.empty(); }
  [[nodiscard]] std::uint64_t objects() const { return objects_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// Over all objects. Requires that it has such a column.
  [[nodiscard]] std::uint64_t sum_of(std::string_view name) const {
    return std::ranges::find(columns_, name, &Cell::name)->value;
  }

  void add(std::span<const Cell> cells, const auto& make_labels, WorkMeter& meter) {
    ++objects_;
    if (!sums_) add_row(make_labels());
    auto value = values_.end() - std::ssize(wanted_);
    for (const std::size_t at : wanted_) {
      *value++ += cells[at].value;
      columns_[at].value += cells[at].value;
    }
    meter.add(cost::kMove + (cost::kRowScan * labels_.back().size()));
  }

  [[nodiscard]] static Writer writer(std::shared_ptr<const SampleTable> table,
                                     std::string_view prefix) {
    return [table = std::move(table), text = Exposition(prefix), column = std::size_t{0},
            row = std::size_t{0}](std::string& out) mutable {
      const std::size_t width = table->wanted_.size();
      const std::size_t height = table->labels_.size();
      if (column == width || height == 0) return false;
      const Cell& metric = table->columns_[table->wanted_[column]];
      if (row == 0) text.begin(metric.name, metric.help);
      for (const std::size_t end = std::min(height, row + kSamplesPerWrite); row < end; ++row) {
        text.sample(table->labels_[row], table->values_[(row * width) + column]);
      }
      out += text.take();
      column += row / height;
      row %= height;
      return true;
    };
  }

 private:
  void add_row(std::string labels) {
    bytes_ += sizeof(std::string) + (2 * labels.size()) + (wanted_.size() * sizeof(std::uint64_t));
    labels_.push_back(std::move(labels));
    values_.resize(values_.size() + wanted_.size());
  }

  std::vector<Cell> columns_;
  std::vector<std::size_t> wanted_;
  bool sums_;
  std::deque<std::string> labels_;
  std::deque<std::uint64_t> values_;  ///< Row by row.
  std::uint64_t objects_ = 0;
  std::uint64_t bytes_ = 0;
};

/// Gathers one scrape's tables.
class Tabulator {
 public:
  Tabulator(const Call* call, const Scrape& scrape) : call_(call), scrape_(scrape) {}

  /// Adds a table of the objects that `walk_of(call)` visits.
  /// `Figures` has `of` and `labels`, which take an object, and `cells`.
  template <typename Figures>
  const SampleTable& add(std::string_view prefix, const auto& walk_of) {
    using T = typename Figures::Object;
    const auto columns = Figures().cells();
    const auto table =
        std::make_shared<SampleTable>(std::vector(columns.begin(), columns.end()), scrape_,
                                      scrape_.detail() == Scrape::Detail::aggregated);
    writers_.push_back(SampleTable::writer(table, prefix));
    if (call_ == nullptr || !table->is_wanted()) return *table;
    const Walk<T> walk = walk_of(*call_);
    const Visit<T> visit = [&](const T& object) {
      table->add(
          Figures::of(object).cells(), [&] { return Figures::labels(object); },
          call_->broker().meter());
    };
    visit_and_charge(*call_, walk, visit, [&] { return table->bytes(); });
    return *table;
  }

  [[nodiscard]] Writer finish() { return in_sequence(std::move(writers_)); }

 private:
  const Call* call_;
  const Scrape& scrape_;
  std::vector<Writer> writers_;
};

}  // namespace waybill::admin
