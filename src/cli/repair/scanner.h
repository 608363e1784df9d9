#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "store/body_file.h"
#include "store/file_names.h"
#include "store/log_reader.h"

namespace waybill::repair {

/// Adds to `damage` the wrong bytes that reading the file corrects without a word.
void note_flips(const store::FileCheck& check, std::set<std::string>& damage);

/// Finds the records of segments and packs that are whole, and steps over the rest.
///
/// Within a damaged stretch only messages can be trusted, since only they have their own checksum.
class Scanner {
 public:
  using Visit = std::function<void(store::RecordType, std::string_view record, bool amid_damage)>;

  /// `checkpoint` is a place up to which the log is known to have been synced.
  Scanner(store::Disk& disk, std::vector<store::FileName> names,
          const std::optional<store::LogEnd>& checkpoint, std::set<std::string>& damage);

  /// Offers the records from `start` on, in order. Returns the stretches that it stepped over.
  std::vector<std::string> scan(store::Offset start, const Visit& visit);

  /// A body that is kept apart. Empty unless it is whole.
  [[nodiscard]] std::optional<std::string> read_body(store::Offset offset,
                                                     std::uint32_t body_bytes);
  /// Notes it as damage unless some file covers `offset`.
  bool require_file_for(store::Offset offset);

 private:
  [[nodiscard]] std::string read(const store::FileName& name) const;
  void find_log_id();
  void find_last_segment();
  void scan_pack(const store::FileName& name, const Visit& visit);
  /// For a batch with one wrong byte. Returns where the next starts; empty if it has more.
  [[nodiscard]] std::optional<store::Offset> scan_with_flip(const store::FileName& name,
                                                            std::string_view rest,
                                                            store::Offset start,
                                                            const Visit& visit);
  void scan_segment(const store::FileName& name, store::Offset start, const Visit& visit);
  void note_gap(const store::FileName& name, std::uint64_t first, std::uint64_t end);

  store::Disk& disk_;
  std::vector<store::FileName> files_;        ///< In order.
  std::optional<store::BodyFile> body_file_;  ///< The last that a body was read from.
  std::uint64_t log_id_ = 0;
  store::Offset synced_{};
  std::uint64_t last_segment_ = 0;
  std::set<std::string>& damage_;
  std::vector<std::string> gaps_;
};

}  // namespace waybill::repair
