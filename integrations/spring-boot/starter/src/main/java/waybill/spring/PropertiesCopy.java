package waybill.spring;

import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;

/** Ids go on a copy: the caller's properties may serve other messages, which need their own. */
final class PropertiesCopy extends MessageProperties {
  private final MessageProperties original;

  /** Spring's own way to copy goes by reflection, which is too slow for every send. */
  @SuppressWarnings("removal") // As in TimeHeaders.
  private PropertiesCopy(MessageProperties original) {
    this.original = original;
    getHeaders().putAll(original.getHeaders());
    setAppId(original.getAppId());
    setClusterId(original.getClusterId());
    setContentEncoding(original.getContentEncoding());
    setContentLength(original.getContentLength());
    setContentType(original.getContentType());
    setCorrelationId(original.getCorrelationId());
    setDeliveryMode(original.getDeliveryMode());
    setExpiration(original.getExpiration());
    setMessageId(original.getMessageId());
    setPriority(original.getPriority());
    setReceivedDelayLong(original.getReceivedDelayLong());
    setReplyTo(original.getReplyTo());
    setRetryCount(original.getRetryCount());
    setTimestamp(original.getTimestamp());
    setType(original.getType());
  }

  static Message messageLike(Message message) {
    return new Message(message.getBody(), new PropertiesCopy(message.getMessageProperties()));
  }

  /** A template applies its userIdExpression to the original, after the copy is made. */
  @Override
  public String getUserId() {
    return super.getUserId() != null ? super.getUserId() : original.getUserId();
  }
}
