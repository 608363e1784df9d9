package waybill.junit;

import java.time.Instant;

/**
 * A message in a queue. Each of the last three parts is null where it does not apply.
 *
 * @param payload the body as text, or in Base64 if it is not UTF-8
 * @param reason why it is parked, such as {@code delivery_limit} or {@code rejected}
 * @param lastError what its listener last threw
 */
public record StoredMessage(
    String messageId, String payload, Instant dueAt, String reason, String lastError) {}
