package waybill.spring;

import com.rabbitmq.client.Connection;
import java.util.Map;

/** Tells Waybill from RabbitMQ, on which an application may still run while it moves. */
final class Capabilities {
  private Capabilities() {}

  static boolean isWaybill(Connection connection) {
    return connection.getServerProperties().get("capabilities") instanceof Map<?, ?> capabilities
        && Boolean.TRUE.equals(capabilities.get("waybill_failure_notes"));
  }
}
