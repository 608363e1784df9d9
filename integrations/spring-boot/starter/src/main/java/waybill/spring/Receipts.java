package waybill.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * The consumer's end of the {@link DeliveryCheck}. A message that asks for a receipt gets {@code
 * done} when this listener has returned and its transaction has committed, or {@code failed} when
 * it throws {@link ParkNow} or otherwise asks for a reject.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Receipts {}
