package waybill.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a listener once for each message id. The id is recorded in the listener's transaction, or in
 * a new one if it has none, so its SQL takes effect exactly once. A message with no id is parked.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Inbox {
  /** Keeps this listener's ids apart from those of others that get the same messages. */
  String value();

  /** How long an id is remembered. Make it longer than any retry, replay or resend. */
  String keep() default "30d";
}
