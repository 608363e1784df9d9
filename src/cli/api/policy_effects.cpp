#include "cli/api/policy_effects.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

constexpr std::size_t kNamesShownMax = 10;

/// The start of the sentence for one queue or exchange.
std::string effect_of(std::string_view policy, const boost::json::value& item) {
  const std::string effect = text_at(item, "effect");
  if (effect == "shadowed") {
    return fmt::format("It is shadowed by the policy '{}', and does nothing, on",
                       text_at(item, "after"));
  }
  if (effect == "passed_over") {
    return fmt::format("It is passed over, as '{}' is for another type of queue, by",
                       text_at(item, "key"));
  }
  if (effect == "released") {
    return "It no longer applies to";
  }
  if (item.at("before").is_null() || text_at(item, "before") == policy) {
    return "It applies to";
  }
  return fmt::format("It takes over from the policy '{}', whose keys no longer apply, on",
                     text_at(item, "before"));
}

std::string listed(std::string_view kind, const std::set<std::string>& names) {
  const auto shown = std::min(names.size(), kNamesShownMax);
  const auto end = std::next(names.begin(), static_cast<std::ptrdiff_t>(shown));
  return fmt::format("{} {}{}: {}{}", names.size(), kind, names.size() == 1 ? "" : "s",
                     fmt::join(names.begin(), end, ", "), shown < names.size() ? ", ..." : "");
}

}  // namespace

std::vector<std::string> describe_effects(std::string_view policy,
                                          const boost::json::value& preview) {
  std::map<std::pair<std::string, std::string_view>, std::set<std::string>> groups;
  for (const boost::json::value& item : preview.at("items").as_array()) {
    const std::string_view kind = item.as_object().contains("queue") ? "queue" : "exchange";
    groups[{effect_of(policy, item), kind}].insert(text_at(item, kind));
  }
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const auto& [group, names] : groups) {
    lines.push_back(fmt::format("{} {}", group.first, listed(group.second, names)));
  }
  if (lines.empty()) {
    lines.emplace_back("Its pattern matches nothing yet.");
    for (const boost::json::value& rival : preview.at("same_pattern").as_array()) {
      lines.push_back(fmt::format(
          "It has the same pattern as the policy '{}', and will {}. Put their keys in one policy.",
          text_at(rival, "name"),
          rival.at("wins").as_bool() ? "be shadowed by it" : "take over from it"));
    }
  }
  for (const boost::json::value& key : preview.at("without_effect").as_array()) {
    lines.push_back(
        fmt::format("The key '{}' is kept, and has no effect.", key.as_string().c_str()));
  }
  return lines;
}

}  // namespace waybill::cli
