#include "store/checked_table.h"

#include "store/correction.h"

namespace waybill::store {

CheckedTable::CheckedTable(File& file, std::string file_name, const Layout& layout)
    : file_name_(std::move(file_name)), layout_(layout) {
  const auto size = file.size();
  if (layout.position > size || layout.bytes > size - layout.position) {
    report_damage(file_name_, "is cut short");
  }
  if (is_short_span(layout.bytes)) {
    std::vector<char> copy(layout.bytes);
    file.read(layout.position, copy);
    use_copy(std::move(copy));
  } else {
    data_ = file.map(layout.position, layout.bytes).data();
    refresh();
  }
}

void CheckedTable::use_copy(std::vector<char> copy) const {
  if (!correct(copy, layout_.checksum, layout_.second_checksum)) {
    report_damage(file_name_, "has a bad checksum");
  }
  copy_ = std::move(copy);
  data_.store(copy_.data(), std::memory_order_release);
}

bool CheckedTable::refresh() const {
  const std::string_view table = view();
  if (checksum(table) == layout_.checksum) return false;
  const std::lock_guard lock(mutex_);
  if (table.data() == copy_.data()) report_damage(file_name_, "has a table that changed in memory");
  if (copy_.empty()) use_copy({table.begin(), table.end()});
  return true;
}

void CheckedTable::check(Findings& findings) const {
  refresh();
  findings.compare(layout_.position, view());
}

}  // namespace waybill::store
