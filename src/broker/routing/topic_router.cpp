#include <algorithm>
#include <utility>

#include "broker/routing/router.h"

namespace waybill::broker {
namespace {

/// Calls `visit` with each word of a key. An empty key has none.
template <typename Visit>
void for_each_word(std::string_view key, const Visit& visit) {
  for (std::size_t start = 0; !key.empty() && start <= key.size();) {
    const auto end = std::min(key.find('.', start), key.size());
    visit(key.substr(start, end - start));
    start = end + 1;
  }
}

/// A tree of the bindings' words. A key walks all its possible paths at once, and no node is
/// entered twice for one word, so no pattern of `#` makes matching slow.
class TopicRouter final : public Router {
 public:
  void add(const Binding& binding) override {
    Node* node = &root_;
    for_each_word(binding.routing_key, [&](std::string_view word) {
      auto& child = node->child(word);
      if (!child) child = std::make_unique<Node>(Node{.repeats = word == "#"});
      node = child.get();
    });
    node->destinations.add(binding);
  }

  void remove(const Binding& binding) override {
    std::vector<std::pair<Node*, std::string_view>> path;
    Node* node = &root_;
    for_each_word(binding.routing_key, [&](std::string_view word) {
      path.emplace_back(node, word);
      node = node->child(word).get();
    });
    node->destinations.remove(binding);
    for (; !path.empty() && node->unused(); path.pop_back()) {
      node = path.back().first;
      node->child(path.back().second).reset();
      node->words.erase(std::string(path.back().second));
    }
  }

  Work match(std::string_view routing_key, amqp::Table /*headers*/, Matches& found) override {
    entered_ = 0;
    begin_step();
    enter(&root_);
    for_each_word(routing_key, [this](std::string_view word) {
      begin_step();
      for (Node* node : before_) {
        if (node->repeats) enter(node);
        enter(node->any_word.get());
        if (node->words.empty()) continue;
        if (const auto exact = node->words.find(word); exact != node->words.end()) {
          enter(exact->second.get());
        }
      }
    });
    for (Node* node : reached_) node->destinations.append_to(found);
    return entered_ * cost::kRow;
  }

 private:
  struct Node {
    bool repeats = false;  ///< It stands for `#`.
    std::uint64_t step = 0;
    std::unique_ptr<Node> any_word;
    std::unique_ptr<Node> any_words;
    StringMap<std::unique_ptr<Node>> words;
    Destinations destinations;

    std::unique_ptr<Node>& child(std::string_view word) {
      if (word == "*") return any_word;
      return word == "#" ? any_words : words[std::string(word)];
    }
    [[nodiscard]] bool unused() const {
      return !any_word && !any_words && words.empty() && destinations.empty();
    }
  };

  void begin_step() {
    ++step_;
    before_.swap(reached_);
    reached_.clear();
  }

  /// A `#` may stand for no word, so what follows a node through one is reached with it.
  void enter(Node* node) {
    for (; node != nullptr && node->step != step_; node = node->any_words.get()) {
      node->step = step_;
      ++entered_;
      reached_.push_back(node);
    }
  }

  Node root_;
  std::uint64_t step_ = 0;
  std::uint64_t entered_ = 0;
  std::vector<Node*> before_;
  std::vector<Node*> reached_;
};

}  // namespace

std::unique_ptr<Router> make_topic_router() { return std::make_unique<TopicRouter>(); }

bool topics_overlap(std::string_view one, std::string_view other) {
  std::vector<std::string_view> words;
  for_each_word(other, [&](std::string_view word) { words.push_back(word); });
  // Whether the words of `one` so far can stand for the same as the first N of `other`.
  std::vector<char> same{1};
  for (const std::string_view word : words) same.push_back(same.back() != 0 && word == "#" ? 1 : 0);
  for_each_word(one, [&](std::string_view word) {
    const std::vector<char> before = same;
    same[0] = before[0] != 0 && word == "#" ? 1 : 0;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const bool is_same =
          word == "#" || words[at] == "#"
              ? before[at + 1] != 0 || same[at] != 0
              : before[at] != 0 && (word == words[at] || word == "*" || words[at] == "*");
      same[at + 1] = is_same ? 1 : 0;
    }
  });
  return same.back() != 0;
}

}  // namespace waybill::broker
