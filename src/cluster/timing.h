#pragma once

#include <chrono>

/// How long a cluster waits. None of it matters to safety, only to how soon work resumes.
namespace waybill::cluster {

using Time = std::chrono::steady_clock::time_point;
using Milliseconds = std::chrono::milliseconds;

/// A node is stepped at least this often.
inline constexpr Milliseconds kStepEvery{50};

/// etcd looks for lapsed leases twice a second, so a dead leader is gone within 3.5 s.
inline constexpr std::chrono::seconds kLease{3};
inline constexpr Milliseconds kRenewEvery{400};

/// While the core is in one long turn, another thread renews the lease. After this long the core
/// counts as stuck, and the lease is left to lapse.
inline constexpr Milliseconds kStuckTimeout{10'000};

/// How often etcd is read while all is well, and while it is not.
inline constexpr Milliseconds kCalmReadEvery{500};
inline constexpr Milliseconds kKeenReadEvery{100};

/// How often a leader checks that etcd takes changes.
inline constexpr Milliseconds kWriteCheckEvery{1000};

/// How often a follower tells the leader its own figures.
inline constexpr Milliseconds kReportEvery{1000};

/// Leader and follower each send something this often, and are silent after several misses.
inline constexpr Milliseconds kBeatEvery{100};
inline constexpr Milliseconds kSilence{500};

/// A follower leaves the in-sync set after this long without progress. Without a connection it
/// leaves at once, or if it is the last, after the second time.
inline constexpr Milliseconds kProgressTimeout{2000};
inline constexpr Milliseconds kRedialTimeout{300};

/// A silent connection is closed after this long. A follower may be busy with reopening its store.
/// A leader that has its lease, and whose machine still answers, gets `kStuckTimeout` more.
inline constexpr Milliseconds kLeaderTimeout{5000};
inline constexpr Milliseconds kFollowerTimeout{60'000};

/// A node that has been asked for a good copy of damaged bytes has this long to answer.
inline constexpr Milliseconds kFetchTimeout{10'000};

/// A leader gives way if a follower has synced what its own disk has not for this long.
inline constexpr Milliseconds kDiskTimeout{3000};

/// It also does if enough nodes to make a cluster reach etcd but not it. This outlasts a lease, so
/// that dead nodes are not taken for those.
inline constexpr Milliseconds kRivalTimeout{3700};

/// A handover waits this long for the last confirms, and gives up on etcd after that long.
inline constexpr Milliseconds kDrainTimeout{400};
inline constexpr Milliseconds kHandoverTimeout{2000};

/// In a new cluster, an empty node leaves the first move to one that has data.
inline constexpr Milliseconds kFoundingDelay{700};

/// After giving way, or after a refusal that will not pass at once.
inline constexpr Milliseconds kRest{1000};

/// After its disk has refused a copy, a replica leaves the link alone for this long.
inline constexpr Milliseconds kReplicaRest{10'000};

}  // namespace waybill::cluster
