#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/mender.h"

namespace waybill::store {

/// Finds in this store the bytes that another node needs for mending its own.
class GoodCopies {
 public:
  /// No bytes if there are none.
  using Reply = std::function<void(Offset, std::string_view bytes)>;

  GoodCopies(Workers& workers, const Log& log, const Bodies& bodies)
      : workers_(workers), log_(log), bodies_(bodies) {}

  /// Replies, now or later, with the first part of `wanted` that this store holds undamaged. The
  /// whole file is checked first, unless this `continues` an earlier call.
  void find(Stretch wanted, std::size_t bytes_max, bool continues, Reply reply);

 private:
  struct Search;

  /// The file that was checked last. Only the worker uses it.
  struct Checked {
    FileName name;
    std::vector<Stretch> damaged;
    std::uint64_t end = 0;  ///< The position up to which it was checked.
  };

  Workers& workers_;
  const Log& log_;
  const Bodies& bodies_;
  std::shared_ptr<Checked> checked_ = std::make_shared<Checked>();
};

}  // namespace waybill::store
