#include "broker/routing/router.h"

#include <algorithm>

namespace waybill::broker {
namespace {

class DirectRouter final : public Router {
 public:
  void add(const Binding& binding) override {
    by_key_[binding.routing_key].push_back(binding.destination);
  }
  void remove(const Binding& binding) override {
    const auto entry = by_key_.find(binding.routing_key);
    erase_one(entry->second, binding.destination);
    if (entry->second.empty()) by_key_.erase(entry);
  }
  void match(std::string_view routing_key, amqp::Table /*headers*/,
             std::vector<Holder*>& found) override {
    const auto entry = by_key_.find(routing_key);
    if (entry == by_key_.end()) return;
    for (Holder* destination : entry->second) found.push_back(destination);
  }

 private:
  StringMap<std::vector<Holder*>> by_key_;
};

class FanoutRouter final : public Router {
 public:
  void add(const Binding& binding) override { all_.push_back(binding.destination); }
  void remove(const Binding& binding) override { erase_one(all_, binding.destination); }
  void match(std::string_view /*routing_key*/, amqp::Table /*headers*/,
             std::vector<Holder*>& found) override {
    found.insert(found.end(), all_.begin(), all_.end());
  }

 private:
  std::vector<Holder*> all_;
};

class HeadersRouter final : public Router {
 public:
  [[nodiscard]] Result<> check(amqp::Table arguments) const override {
    const auto mode = arguments.find("x-match");
    if (!mode) return {};
    if (!mode->as_string()) {
      return fail(ReplyCode::precondition_failed, "Invalid x-match field type {}; expected longstr",
                  name_of(mode->type));
    }
    for (const std::string_view known : {"all", "any", "all-with-x", "any-with-x"}) {
      if (mode->raw == known) return {};
    }
    return fail(ReplyCode::precondition_failed,
                "Invalid x-match field value; expected all, any, all-with-x, or any-with-x");
  }

  void add(const Binding& binding) override {
    const amqp::Table arguments(binding.arguments);
    const auto mode = arguments.find("x-match").value_or(amqp::Value()).raw;
    Matcher matcher{&binding, mode.starts_with("any")};
    for (const amqp::Field field : arguments) {
      if (field.name == "x-match") continue;
      if (mode.ends_with("-with-x") || !field.name.starts_with("x-"))
        matcher.wanted.push_back(field);
    }
    matchers_.push_back(std::move(matcher));
  }

  void remove(const Binding& binding) override {
    matchers_.erase(std::ranges::find(matchers_, &binding, &Matcher::binding));
  }

  void match(std::string_view /*routing_key*/, amqp::Table headers,
             std::vector<Holder*>& found) override {
    fields_.clear();
    for (const amqp::Field field : headers) fields_.push_back(field);
    const bool sorted = fields_.size() > kUnsortedFieldsMax;
    if (sorted) std::ranges::stable_sort(fields_, {}, &amqp::Field::name);
    const auto present = [&](const amqp::Field& wanted) {
      const auto field =
          sorted ? std::ranges::lower_bound(fields_, wanted.name, {}, &amqp::Field::name)
                 : std::ranges::find(fields_, wanted.name, &amqp::Field::name);
      return field != fields_.end() && field->name == wanted.name &&
             satisfies(field->value, wanted.value);
    };
    for (const Matcher& matcher : matchers_) {
      if (matcher.any ? std::ranges::any_of(matcher.wanted, present)
                      : std::ranges::all_of(matcher.wanted, present)) {
        found.push_back(matcher.binding->destination);
      }
    }
  }

 private:
  static constexpr std::size_t kUnsortedFieldsMax = 32;

  struct Matcher {
    const Binding* binding = nullptr;
    bool any = false;
    std::vector<amqp::Field> wanted;
  };

  /// Clients choose the width of a number themselves, so only values are compared.
  static bool satisfies(const amqp::Value& value, const amqp::Value& wanted) {
    if (wanted.type == amqp::FieldType::none || value == wanted) return true;
    if (wanted.as_string()) return value.as_string() == wanted.as_string();
    if (wanted.as_integer() || value.as_integer()) return value.as_integer() == wanted.as_integer();
    return wanted.as_double() && value.as_double() == wanted.as_double();
  }

  std::vector<Matcher> matchers_;
  std::vector<amqp::Field> fields_;
};

}  // namespace

void erase_one(std::vector<Holder*>& destinations, const Holder* destination) {
  destinations.erase(std::ranges::find(destinations, destination));
}

std::unique_ptr<Router> make_router(std::string_view type) {
  if (type == "direct") return std::make_unique<DirectRouter>();
  if (type == "fanout") return std::make_unique<FanoutRouter>();
  if (type == "topic") return make_topic_router();
  if (type == "headers") return std::make_unique<HeadersRouter>();
  return nullptr;
}

}  // namespace waybill::broker
