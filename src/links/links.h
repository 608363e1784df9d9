#pragma once

#include "links/federation/federation.h"
#include "links/shovel/shovels.h"

namespace waybill::links {

/// The shovels and federation links of one broker, which run for as long as this lives.
///
/// Destroying it is as abrupt as a crash. The broker must not take another turn after that.
class Links {
 public:
  explicit Links(const Environment& environment)
      : leaving_(environment.sessions.broker().scheduler()),
        shovels_(environment, leaving_),
        federation_(environment, leaving_) {}

  [[nodiscard]] Shovels& shovels() { return shovels_; }
  [[nodiscard]] Federation& federation() { return federation_; }

 private:
  LeavingLinks leaving_;
  Shovels shovels_;
  Federation federation_;
};

}  // namespace waybill::links
