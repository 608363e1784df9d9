#pragma once

#include <string>

#include "broker/queues/link_id.h"
#include "session/sessions.h"

namespace waybill::links {

/// How far a shovel has read its source, should that be a stream, which keeps no reader's place. It
/// is stored a moment after each change, as a parameter that the API does not show.
class Bookmark {
 public:
  /// Goes on from the stored one, if that is for the same `source`.
  Bookmark(session::Sessions& sessions, broker::Vhost& vhost, std::string shovel,
           std::string source);

  static void erase(broker::Vhost& vhost, std::string_view shovel);

  [[nodiscard]] const broker::StreamPlace& place() const { return place_; }
  /// Says that a message has come, and has not got through yet.
  void note_delivery(const broker::StreamArrival& arrival, std::int64_t offset);
  /// For a source that has been made anew.
  void rewind();
  void move_past(std::int64_t offset);
  /// Stores it now, and never again.
  void close();

 private:
  void save();
  void save_soon();

  session::Sessions& sessions_;
  std::shared_ptr<broker::Vhost> vhost_;  ///< Null once it is closed.
  std::string shovel_;
  std::string source_;
  broker::StreamPlace place_;
  session::Deadline next_save_{[this] { save(); }};
};

}  // namespace waybill::links
