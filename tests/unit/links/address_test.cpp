#include "links/address.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace waybill::links {
namespace {

Address address_of(std::string_view uri) { return parse_address(uri, Query::checked).value(); }

TEST(LinkAddress, OnlyAUriWithoutAHostMeansThisBroker) {
  EXPECT_TRUE(address_of("amqp://").is_local());
  EXPECT_TRUE(address_of("amqp://user@/shop").is_local());
  EXPECT_EQ(address_of("amqp:///%2F").url.vhost, "/");
  EXPECT_FALSE(address_of("amqp://localhost").is_local());
}

TEST(LinkAddress, ItIsShownWithoutItsLoginAndQuery) {
  EXPECT_EQ(address_of("amqps://u:p%40x@[::1]:9/a@b?keyfile=k&certfile=c").shown,
            "amqps://[::1]:9/a@b");
}

TEST(LinkAddress, AnErrorQuotesNoSecret) {
  for (const char* uri :
       {"amqp://u:secret@:5672", "amqp://u:se/cret@h", "amqp://h?password=secret",
        "amqp://h?verify=secret", "amqp://h?cacertfile=secret", "amqps://h?keyfile=secret"}) {
    const auto address = parse_address(uri, Query::checked);
    ASSERT_FALSE(address) << uri;
    EXPECT_THAT(address.error(), testing::Not(testing::HasSubstr("cret")));
  }
}

TEST(LinkAddress, ANewPasswordOrTlsLeadsToTheSamePlace) {
  const Addresses before{address_of("amqp://u:old@east/shop")};
  EXPECT_TRUE(overlap(before, {address_of("amqp://west"), address_of("amqps://u:new@east/shop")}));
  EXPECT_FALSE(overlap(before, {address_of("amqp://east:1/shop"), address_of("amqp://east")}));
}

}  // namespace
}  // namespace waybill::links
