#include "links/shovel/shovels.h"

#include "base/log.h"
#include "links/keys.h"

namespace waybill::links {

Shovels::Shovels(const Environment& environment, LeavingLinks& leaving)
    : environment_(environment), leaving_(leaving) {
  broker::Broker& broker = environment.sessions.broker();
  broker.parameter_watchers().watch(
      kShovelComponent, [this](broker::Vhost& vhost, const std::string& name, const auto& now) {
        replace(vhost, name, now.get());
      });
  for (const auto& [vhost_name, vhost] : broker.vhosts()) {
    for (const auto& [name, parameter] : vhost->parameters().of(kShovelComponent)) {
      replace(*vhost, name, parameter.get());
    }
  }
}

Shovels::~Shovels() {
  environment_.sessions.broker().parameter_watchers().watch(kShovelComponent, nullptr);
}

const Shovels::ByName& Shovels::in(const broker::Vhost& vhost) const {
  static const ByName kNone;
  const auto found = by_vhost_.find(vhost.id());
  return found != by_vhost_.end() ? found->second : kNone;
}

bool Shovels::restart(broker::Vhost& vhost, const std::string& name) {
  const auto parameter = vhost.parameters().find(kShovelComponent, name);
  if (parameter) replace(vhost, name, parameter.get());
  return parameter != nullptr;
}

void Shovels::close_bookmarks() {
  for (auto& [vhost, shovels] : by_vhost_) {
    for (auto& [name, shovel] : shovels) shovel->bookmark().close();
  }
}

void Shovels::replace(broker::Vhost& vhost, const std::string& name,
                      const broker::Parameter* parameter) {
  vhost.broker().meter().add(20 * cost::kObject);
  ByName& shovels = by_vhost_[vhost.id()];
  auto old = shovels.extract(name);
  if (old) old.mapped()->bookmark().close();
  Shovel* shovel = nullptr;
  if (parameter == nullptr) {
    Bookmark::erase(vhost, name);
  } else if (auto definition = ShovelDefinition::parse(parse_stored(parameter->value))) {
    shovel = (shovels[name] =
                  std::make_unique<Shovel>(environment_, vhost, *parameter, std::move(*definition)))
                 .get();
  } else {
    log::error("shovel '{}' in vhost '{}' cannot run: {}", name, vhost.name(), definition.error());
  }
  if (old) leaving_.stop(std::move(old.mapped()), shovel);
  if (shovel != nullptr) leaving_.start(*shovel);
  if (shovels.empty()) by_vhost_.erase(vhost.id());
}

}  // namespace waybill::links
