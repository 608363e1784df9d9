#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "sim_broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using amqp::TableBuilder;

using Words = std::vector<std::string_view>;

bool fits(std::span<const std::string_view> pattern, std::span<const std::string_view> key) {
  if (pattern.empty()) return key.empty();
  if (pattern[0] == "#") {
    return fits(pattern.subspan(1), key) || (!key.empty() && fits(pattern, key.subspan(1)));
  }
  return !key.empty() && (pattern[0] == "*" || pattern[0] == key[0]) &&
         fits(pattern.subspan(1), key.subspan(1));
}

std::pair<std::string, Words> random_key(sim::Random& random) {
  static constexpr std::array<std::string_view, 6> kWords{"a", "b", "a*", "", "*", "#"};
  std::string text;
  Words words(random.below(5));
  for (auto& word : words) text.append(".").append(word = random.pick(kWords));
  // One empty word cannot be told from none.
  return text.size() <= 1 ? std::pair(std::string(), Words()) : std::pair(text.substr(1), words);
}

TEST(TopicPatterns, OverlapJustIfSomeKeyFitsBoth) {
  std::vector<Words> keys{{}};
  for (std::size_t at = 0; keys[at].size() < 6; ++at) {
    for (const std::string_view word : {"a", "b", "a*", ""}) {
      keys.push_back(keys[at]);
      keys.back().push_back(word);
    }
  }
  sim::Random random(1);
  for (int round = 0; round < 300; ++round) {
    const auto one = random_key(random);
    const auto other = random_key(random);
    const auto fits_both = [&](const Words& key) {
      return fits(one.second, key) && fits(other.second, key);
    };
    ASSERT_EQ(topics_overlap(one.first, other.first), std::ranges::any_of(keys, fits_both))
        << one.first << " and " << other.first;
  }
}

TEST(TopicRouter, AgreesWithMatchingEachPatternInTurn) {
  SimBroker sim;
  const std::array destinations{&sim.holder("amq.direct"), &sim.holder("amq.fanout"),
                                &sim.holder("amq.topic"), &sim.holder("amq.match")};
  const auto router = make_topic_router();
  std::list<std::pair<Binding, Words>> bindings;
  sim::Random random(1);
  for (int round = 0; round < 5000; ++round) {
    if (random.below(12) < bindings.size()) {
      const auto chosen =
          std::next(bindings.begin(), static_cast<long>(random.below(bindings.size())));
      router->remove(chosen->first);
      bindings.erase(chosen);
    } else {
      const auto [pattern, words] = random_key(random);
      bindings.push_back({{nullptr, random.pick(destinations), pattern}, words});
      router->add(bindings.back().first);
    }
    const auto [key, words] = random_key(random);
    std::set<Holder*> expected;
    for (const auto& [binding, pattern] : bindings) {
      if (fits(pattern, words)) expected.insert(binding.destination);
    }
    Matches found{static_cast<std::uint64_t>(round) + 1};
    router->match(key, {}, found);
    ASSERT_EQ(std::set(found.holders.begin(), found.holders.end()), expected)
        << "key '" << key << "'";
  }
}

TEST(HeadersRouter, AgreesWithMatchingEachBindingInTurn) {
  SimBroker sim;
  const std::array destinations{&sim.holder("amq.direct"), &sim.holder("amq.fanout"),
                                &sim.holder("amq.topic"), &sim.holder("amq.match")};
  sim::Random random(1);
  // 0 stands for a void value, which any other satisfies.
  using Headers = std::map<std::string, int>;
  const auto random_headers = [&random](TableBuilder& table, int lowest) {
    Headers headers;
    for (const char* name : {"a", "b", "c"}) {
      if (random.percent(45)) continue;
      const int value = headers[name] = static_cast<int>(random.between(lowest, 3));
      if (value == 0) table.add(name, amqp::Value());
      if (value == 3) table.add(name, "1");
      if (value == 1 || value == 2)
        random.percent(50) ? table.add(name, value) : table.add(name, std::int64_t{value});
    }
    return headers;
  };
  const auto router = make_headers_router();
  std::list<std::tuple<Binding, Headers, bool>> bindings;
  for (std::uint64_t round = 1; round < 5000; ++round) {
    if (random.below(8) < bindings.size()) {
      const auto chosen =
          std::next(bindings.begin(), static_cast<long>(random.below(bindings.size())));
      router->remove(std::get<0>(*chosen));
      bindings.erase(chosen);
    } else {
      TableBuilder arguments;
      const Headers wanted = random_headers(arguments, 0);
      const bool any = random.percent(40);
      arguments.add("x-match", any ? "any" : "all");
      bindings.emplace_back(Binding{nullptr, random.pick(destinations), "", arguments.release()},
                            wanted, any);
      router->add(std::get<0>(bindings.back()));
    }
    TableBuilder table;
    const Headers headers = random_headers(table, 1);
    const auto present = [&](const auto& one) {
      return headers.contains(one.first) &&
             (one.second == 0 || headers.at(one.first) == one.second);
    };
    std::set<Holder*> expected;
    for (const auto& [binding, wanted, any] : bindings) {
      if (any ? std::ranges::any_of(wanted, present) : std::ranges::all_of(wanted, present))
        expected.insert(binding.destination);
    }
    Matches found{round};
    router->match("", table.view(), found);
    ASSERT_EQ(std::set(found.holders.begin(), found.holders.end()), expected) << "round " << round;
  }
}

}  // namespace
}  // namespace waybill::broker
