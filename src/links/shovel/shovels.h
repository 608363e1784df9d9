#pragma once

#include <map>
#include <memory>
#include <string>

#include "links/leaving_links.h"
#include "links/shovel/shovel.h"

namespace waybill::links {

/// Runs one shovel for each `shovel` parameter.
class Shovels {
 public:
  using ByName = std::map<std::string, std::unique_ptr<Shovel>, std::less<>>;

  Shovels(const Environment& environment, LeavingLinks& leaving);
  Shovels(const Shovels&) = delete;
  Shovels& operator=(const Shovels&) = delete;
  ~Shovels();

  [[nodiscard]] const ByName& in(const broker::Vhost& vhost) const;
  /// False if there is no such shovel.
  bool restart(broker::Vhost& vhost, const std::string& name);
  /// For a clean stop. Otherwise the next start would send a stream's last messages again.
  void close_bookmarks();

 private:
  /// Without a parameter, it only stops what runs.
  void replace(broker::Vhost& vhost, const std::string& name, const broker::Parameter* parameter);

  Environment environment_;
  LeavingLinks& leaving_;
  std::map<broker::ObjectId, ByName> by_vhost_;
};

}  // namespace waybill::links
