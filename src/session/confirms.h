#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <vector>

#include "session/agenda.h"
#include "session/recent_counts.h"
#include "session/types.h"
#include "store/store.h"

namespace waybill::session {

/// The confirms of one publisher, whose publishes count from 1. They are told in order, many at
/// once, and each only when all that it vouches for is safe.
class Confirms {
  using Hook = boost::intrusive::list_member_hook<
      boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  template <Hook Confirms::* kHook>
  using List =
      boost::intrusive::list<Confirms, boost::intrusive::member_hook<Confirms, Hook, kHook>,
                             boost::intrusive::constant_time_size<false>>;

  Hook among_unsealed_;
  Hook among_outstanding_;

 public:
  using Unsealed = List<&Confirms::among_unsealed_>;
  using Outstanding = List<&Confirms::among_outstanding_>;

  /// The publishes from `first` to `last` have been taken, or all been refused.
  struct Range {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    bool taken = true;
  };
  /// It must not call back.
  using Listener = std::function<void(const Range&)>;

  Confirms(Session& session, MessageCounts& counts, Listener listener);

  void add(bool taken, bool durable) {
    if (!taken) return add_refused(durable);
    ++published_;
    durable_ |= durable;
    if (!among_unsealed_.is_linked()) enlist();
  }

  /// Ties the publishes since the last call to the sync that will make them safe, and tells of all
  /// that are safe already. The turn does this by itself.
  void seal();

  [[nodiscard]] std::uint64_t outstanding() const { return published_ - confirmed_; }

 private:
  struct Group {
    store::Offset commit_offset{};
    std::uint64_t through = 0;
    bool taken = true;
  };

  [[gnu::noinline]] void enlist();
  [[gnu::noinline]] void add_refused(bool durable);
  void end_group(bool taken);
  void tell_due();

  Session& session_;
  store::Store& store_;
  MessageCounts& counts_;
  Listener listener_;
  Agenda<store::Offset>::Entry commit_wait_{[this] { tell_due(); }};
  std::vector<Group> groups_;
  std::uint64_t published_ = 0;
  std::uint64_t sealed_ = 0;
  std::uint64_t confirmed_ = 0;
  bool durable_ = false;
};

}  // namespace waybill::session
