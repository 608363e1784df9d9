package example;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Instant;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import waybill.junit.WaybillExtension;

@SpringBootTest
class CampaignsTest {
  private static final String DATABASE =
      Path.of("target", UUID.randomUUID() + ".db").toAbsolutePath().toString();

  @RegisterExtension
  static final WaybillExtension WAYBILL =
      WaybillExtension.start().relay(() -> "sqlite:" + DATABASE);

  @Autowired Campaigns campaigns;

  @DynamicPropertySource
  static void database(DynamicPropertyRegistry properties) {
    properties.add("database", () -> DATABASE);
  }

  @Test
  void aCampaignRunsForExactlyItsWeek() {
    Instant starts = WAYBILL.now().plus(ofDays(1));
    campaigns.plan("winter", starts, starts.plus(ofDays(7)));

    WAYBILL.advance(ofDays(1).minusMinutes(1));
    assertThat(campaigns.state("winter")).hasValue("planned");
    WAYBILL.advance(ofMinutes(1));
    assertThat(campaigns.state("winter")).hasValue("running");
    WAYBILL.advance(ofDays(7).minusMinutes(1));
    assertThat(campaigns.state("winter")).hasValue("running");
    WAYBILL.advance(ofMinutes(1));
    assertThat(campaigns.state("winter")).hasValue("ended");
  }

  @Test
  void planningAgainMovesTheEndAndDoesNotRestartIt() {
    Instant starts = WAYBILL.now();
    campaigns.plan("spring", starts, starts.plus(ofDays(1)));
    campaigns.plan("spring", starts, starts.plus(ofDays(3)));
    WAYBILL.advance(ofDays(2));
    assertThat(campaigns.state("spring")).hasValue("running");

    WAYBILL.advance(ofDays(1));
    campaigns.plan("spring", starts, starts.plus(ofDays(9)));
    WAYBILL.settle();
    assertThat(campaigns.state("spring")).hasValue("ended");
  }
}
