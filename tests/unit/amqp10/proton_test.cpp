// Our codec against Qpid Proton's, on random values and messages.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <proton/codec.h>
#include <proton/message.h>

#include <array>
#include <functional>
#include <map>
#include <memory>

#include "sim/random.h"
#include "wire/amqp10/incoming.h"
#include "wire/amqp10/outgoing.h"

namespace waybill::amqp10 {
namespace {

using Data = std::unique_ptr<pn_data_t, decltype(&pn_data_free)>;

Data new_data() { return {pn_data(16), pn_data_free}; }
pn_bytes_t for_proton(std::string_view bytes) { return {bytes.size(), bytes.data()}; }

std::string encoded(pn_data_t* data) {
  std::string bytes(pn_data_encoded_size(data), '\0');
  bytes.resize(pn_data_encode(data, bytes.data(), bytes.size()));
  return bytes;
}

/// One value as Proton would encode it.
std::string through_proton(std::string_view bytes) {
  const Data data = new_data();
  EXPECT_EQ(pn_data_decode(data.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  return encoded(data.get());
}

void inside(pn_data_t* data, const auto& put_items) {
  pn_data_enter(data);
  put_items();
  pn_data_exit(data);
}

/// Gives the same random values to both encoders.
class BothWriters {
 public:
  explicit BothWriters(std::uint64_t seed) : random(seed) {}

  sim::Random random;
  Data theirs = new_data();
  Buffer ours;

  void any(int levels) {
    const std::uint64_t kind = random.below(levels > 0 ? 10 : 5);
    if (kind < 5) return simple();
    if (kind == 5) return list(random.below(9), [&] { any(levels - 1); });
    if (kind == 6) return list(random.between(250, 260), [&] { number(); });
    if (kind == 7) return map("key", levels - 1);
    if (kind == 8) return symbols();
    described(static_cast<std::uint8_t>(random.next()), [&] { simple(); });
  }

  void message() {
    const auto maybe = [this](Section section, const auto& write) {
      if (random.percent(60)) described(number_of(section), write);
    };
    maybe(Section::message_annotations, [&] { map("x-key", 2); });
    maybe(Section::properties, [&] { list(1, [&] { string(text()); }); });
    maybe(Section::application_properties, [&] { map("key", 0); });
    if (random.percent(50)) {
      described(number_of(Section::value), [&] { list(2, [&] { any(2); }); });
    } else {
      for (auto left = random.between(1, 3); left > 0; --left) {
        described(number_of(Section::data), [&] { binary(text()); });
      }
    }
    maybe(Section::footer, [&] { map("x-key", 1); });
  }

 private:
  /// Often near the limits of the short encodings.
  std::string text() {
    std::string text(random.percent(20) ? random.between(250, 260) : random.below(9), '\0');
    for (char& letter : text) letter = static_cast<char>(random.between('a', 'z'));
    return text;
  }
  std::uint64_t bits() {
    const std::uint64_t size = random.next() >> random.below(64);
    const std::uint64_t near_edge = random.below(3) + (127 * random.below(3));
    return (random.percent(50) ? size : near_edge) * (random.percent(25) ? UINT64_MAX : 1);
  }

  template <typename Number>
  void both(Writer& (Writer::*write)(Number), int (*put)(pn_data_t*, Number)) {
    const auto value = static_cast<Number>(bits());
    (writer_.*write)(value);
    put(theirs.get(), value);
  }
  void number() {
    const std::array<std::function<void()>, 9> kinds{
        [&] { both(&Writer::boolean, pn_data_put_bool); },
        [&] { both(&Writer::ubyte, pn_data_put_ubyte); },
        [&] { both(&Writer::ushort, pn_data_put_ushort); },
        [&] { both(&Writer::uint, pn_data_put_uint); },
        [&] { both(&Writer::ulong, pn_data_put_ulong); },
        [&] { both(&Writer::int32, pn_data_put_int); },
        [&] { both(&Writer::int64, pn_data_put_long); },
        [&] { both(&Writer::float64, pn_data_put_double); },
        [&] { both(&Writer::timestamp, pn_data_put_timestamp); }};
    random.pick(kinds)();
  }
  /// One that the writer only copies.
  void rare() {
    constexpr std::array<std::pair<Code, std::size_t>, 9> kWidths{{{Code::null, 0},
                                                                   {Code::byte, 1},
                                                                   {Code::short16, 2},
                                                                   {Code::float32, 4},
                                                                   {Code::character, 4},
                                                                   {Code::decimal32, 4},
                                                                   {Code::decimal64, 8},
                                                                   {Code::decimal128, 16},
                                                                   {Code::uuid, 16}}};
    const auto [code, width] = random.pick(kWidths);
    const std::string raw(width, static_cast<char>(random.below(100)));
    const std::string bytes = static_cast<char>(code) + raw;
    writer_.value({code, raw});
    const Data one = new_data();
    pn_data_decode(one.get(), bytes.data(), bytes.size());
    pn_data_put_atom(theirs.get(), pn_data_get_atom(one.get()));
  }
  void simple() {
    const std::uint64_t kind = random.below(8);
    if (kind == 0) return string(text());
    if (kind == 1) return binary(text());
    if (kind == 2) return symbol(text());
    kind == 3 ? rare() : number();
  }
  void string(const std::string& text) {
    writer_.string(text);
    pn_data_put_string(theirs.get(), for_proton(text));
  }
  void binary(const std::string& text) {
    writer_.binary(text);
    pn_data_put_binary(theirs.get(), for_proton(text));
  }
  void symbol(const std::string& text) {
    writer_.symbol(text);
    pn_data_put_symbol(theirs.get(), for_proton(text));
  }

  void list(std::uint64_t count, const std::function<void()>& item) {
    pn_data_put_list(theirs.get());
    inside(theirs.get(), [&] {
      writer_.list([&] {
        for (; count > 0; --count) item();
      });
    });
  }
  void map(std::string_view key, int levels) {
    pn_data_put_map(theirs.get());
    inside(theirs.get(), [&] {
      writer_.map([&] {
        for (auto left = random.below(5); left > 0; --left) {
          symbol(fmt::format("{}{}", key, left));
          any(levels);
        }
      });
    });
  }
  void symbols() {
    pn_data_put_array(theirs.get(), false, PN_SYMBOL);
    inside(theirs.get(), [&] {
      writer_.array(Code::symbol32, [&] {
        for (auto left = random.between(1, 4); left > 0; --left) symbol(text());
      });
    });
  }
  void described(std::uint8_t number, const std::function<void()>& value) {
    writer_.descriptor(number);
    pn_data_put_described(theirs.get());
    inside(theirs.get(), [&] {
      pn_data_put_ulong(theirs.get(), number);
      value();
    });
  }

  Writer writer_{ours};
};

/// Compares what we read with the next node that Proton has.
void expect_same(Value value, pn_data_t* data) {
  ASSERT_TRUE(pn_data_next(data));
  if (value.is_described()) {
    ASSERT_EQ(pn_data_type(data), PN_DESCRIBED);
    return inside(data, [&] {
      expect_same(value.descriptor(), data);
      expect_same({value.code, value.raw}, data);
    });
  }
  const pn_atom_t atom = pn_data_get_atom(data);
  std::string type = pn_type_name(pn_data_type(data)) + 3;
  for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
  ASSERT_EQ(name_of(value.code), type == "bool" ? "boolean" : type);
  const auto& as = atom.u;
  const std::map<std::string_view, std::int64_t> whole{
      {"ubyte", as.as_ubyte}, {"ushort", as.as_ushort}, {"uint", as.as_uint}, {"byte", as.as_byte},
      {"short", as.as_short}, {"int", as.as_int},       {"long", as.as_long}};
  if (whole.contains(type)) {
    EXPECT_EQ(value.as_integer(), whole.at(type));
  } else if (type == "ulong") {
    EXPECT_EQ(value.as_unsigned(), as.as_ulong);
  } else if (type == "bool") {
    EXPECT_EQ(value.as_bool(), as.as_bool);
  } else if (type == "timestamp") {
    EXPECT_EQ(value.as_timestamp(), as.as_timestamp);
  } else if (value.as_real()) {
    EXPECT_EQ(value.as_real(), type == "float" ? as.as_float : as.as_double);
  } else if (value.as_text() || value.as_binary()) {
    EXPECT_EQ(value.raw, std::string_view(as.as_bytes.start, as.as_bytes.size));
  } else if (value.as_list() || value.as_map() || value.as_array()) {
    inside(data, [&] {
      for (const Value item : Items(value)) expect_same(item, data);
      EXPECT_FALSE(pn_data_next(data));
    });
  }
}

void for_each_seed(const std::function<void(BothWriters&)>& run) {
  const sim::Seeds seeds = sim::seeds(500);
  for (auto seed = seeds.first; seed < seeds.end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    BothWriters writers(seed);
    run(writers);
  }
}

TEST(AgainstProton, ItReadsWhatWeWrite) {
  for_each_seed([](BothWriters& writers) {
    writers.any(3);
    EXPECT_EQ(through_proton(writers.ours.view()), encoded(writers.theirs.get()));
  });
}

TEST(AgainstProton, WeReadWhatEitherWritesAndNothingShorter) {
  for_each_seed([](BothWriters& writers) {
    writers.any(3);
    for (const std::string& bytes :
         {encoded(writers.theirs.get()), std::string(writers.ours.view())}) {
      const Data data = new_data();
      pn_data_decode(data.get(), bytes.data(), bytes.size());
      pn_data_rewind(data.get());
      Reader reader(bytes);
      const Value value = reader.next();
      ASSERT_TRUE(reader.ok() && reader.at_end() && validate(value));
      expect_same(value, data.get());

      Reader cut(std::string_view(bytes).substr(0, writers.random.below(bytes.size())));
      EXPECT_TRUE(cut.next().is_null() && !cut.ok());
    }
  });
}

TEST(AgainstProton, ItReadsOurDeliveryOfItsMessageWithTheBareBytesKept) {
  for_each_seed([](BothWriters& writers) {
    writers.message();
    const std::string sent = encoded(writers.theirs.get());
    Incoming incoming;
    ASSERT_TRUE(incoming.read(sent));
    Outgoing outgoing{"x",
                      "k",
                      incoming.raw_properties(),
                      incoming.envelope(),
                      static_cast<std::uint32_t>(incoming.payload().size()),
                      incoming.payload()};
    Buffer delivered;
    outgoing.write(delivered);
    Reader sections(sent);
    const bool is_annotated = section_of(sections.next()) == Section::message_annotations;
    EXPECT_TRUE(delivered.view().ends_with(is_annotated ? sections.rest() : sent));

    // The same after a way through AMQP 0-9-1.
    Buffer converted;
    outgoing.envelope.reset();
    outgoing.write(converted);
    for (const std::string_view bytes : {delivered.view(), converted.view()}) {
      const std::unique_ptr<pn_message_t, decltype(&pn_message_free)> message(pn_message(),
                                                                              pn_message_free);
      EXPECT_EQ(pn_message_decode(message.get(), bytes.data(), bytes.size()), 0);
      EXPECT_GE(pn_data_size(pn_message_annotations(message.get())), 5);
    }
  });
}

TEST(Validate, RefusesDeepNestingAndCountsThatTheBytesCannotHold) {
  const auto is_valid = [](std::string_view bytes) {
    Reader reader(bytes);
    const Value value = reader.next();
    return reader.ok() && validate(value, 3);
  };
  using namespace std::string_view_literals;
  EXPECT_TRUE(is_valid("\xC0\x07\x01\xC0\x04\x01\xC0\x01\x00"sv));
  EXPECT_FALSE(is_valid("\xC0\x0A\x01\xC0\x07\x01\xC0\x04\x01\xC0\x01\x00"sv));
  EXPECT_FALSE(is_valid("\xF0\x00\x00\x00\x05\xFF\xFF\xFF\xFF\x40"sv)) << "4 billion nulls";
  EXPECT_FALSE(is_valid("\xC1\x02\x01\x40"sv)) << "a key without a value";
  EXPECT_FALSE(is_valid("\xC0\x03\x01\x40\x40"sv)) << "bytes left over";
  EXPECT_FALSE(is_valid("\x46"sv)) << "an unknown code";
}

}  // namespace
}  // namespace waybill::amqp10
