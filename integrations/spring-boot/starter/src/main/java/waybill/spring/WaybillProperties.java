package waybill.spring;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The settings under {@code waybill.publisher} in the application's properties.
 *
 * @param confirmTimeout how long {@link Publisher} tries to have a message confirmed
 */
@ConfigurationProperties("waybill.publisher")
record WaybillProperties(@DefaultValue("30s") Duration confirmTimeout) {
  WaybillProperties {
    Millis.positive("waybill.publisher.confirm-timeout", confirmTimeout);
  }
}
