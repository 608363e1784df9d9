#include "broker/parameters.h"

#include "broker/broker.h"
#include "broker/definitions.h"

namespace waybill::broker {

const Parameters::ByName& Parameters::of(std::string_view component) const {
  static const ByName kNone;
  const auto found = all_.find(component);
  return found != all_.end() ? found->second : kNone;
}

std::shared_ptr<const Parameter> Parameters::find(std::string_view component,
                                                  std::string_view name) const {
  const ByName& named = of(component);
  const auto found = named.find(name);
  return found != named.end() ? found->second : nullptr;
}

void Parameters::put(Parameter parameter) {
  auto& kept = all_[parameter.component][parameter.name];
  if (kept && *kept == parameter) return;
  const auto now = kept = std::make_shared<const Parameter>(std::move(parameter));
  broker_.meter().add(cost::kObject + cost::bytes(now->value.size()));
  Definitions::save(broker_.store(), vhost_, *now);
  broker_.events().on_change(vhost_, *now, true);
  broker_.parameter_watchers().tell(vhost_, *now, now);
}

bool Parameters::remove(std::string_view component, std::string_view name) {
  const auto removed = find(component, name);
  if (!removed) return false;
  ByName& named = all_[removed->component];
  named.erase(removed->name);
  if (named.empty()) all_.erase(removed->component);
  broker_.meter().add(cost::kObject);
  Definitions::erase(broker_.store(), vhost_, *removed);
  broker_.events().on_change(vhost_, *removed, false);
  broker_.parameter_watchers().tell(vhost_, *removed, nullptr);
  return true;
}

void ParameterWatchers::tell(Vhost* vhost, const Parameter& changed,
                             const std::shared_ptr<const Parameter>& now) const {
  const auto found = watchers_.find(changed.component);
  if (vhost != nullptr && found != watchers_.end() && found->second) {
    found->second(*vhost, changed.name, now);
  }
}

}  // namespace waybill::broker
