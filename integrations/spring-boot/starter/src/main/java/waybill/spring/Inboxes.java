package waybill.spring;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.context.ApplicationContext;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** The application's {@link Inbox} listeners, and the keys of each. */
final class Inboxes implements SmartInitializingSingleton {
  private static final Log LOG = LogFactory.getLog(Inboxes.class);

  private final ApplicationContext context;
  private final Map<String, Duration> keepByName = new ConcurrentHashMap<>();
  private final Map<String, InboxKeys> keysByName = new ConcurrentHashMap<>();
  private final Map<Method, InboxKeys> keysByMethod = new ConcurrentHashMap<>();

  Inboxes(ApplicationContext context) {
    this.context = context;
  }

  /** Checks a listener's settings, and returns its inbox's name. */
  String register(Method listener) {
    Inbox inbox = AnnotatedElementUtils.findMergedAnnotation(listener, Inbox.class);
    String name = context.getEnvironment().resolveRequiredPlaceholders(inbox.value());
    Assert.hasLength(name, () -> "@Inbox on " + listener + " needs a name");
    Duration keep =
        DurationStyle.detectAndParse(
            context.getEnvironment().resolveRequiredPlaceholders(inbox.keep()));
    Millis.positive("The keep of inbox '" + name + "'", keep);
    Duration other = keepByName.putIfAbsent(name, keep);
    Assert.state(
        other == null || other.equals(keep),
        () -> "The listeners of inbox '" + name + "' differ in keep");
    return name;
  }

  InboxKeys keysOf(MethodInvocation call) {
    Method listener =
        AopUtils.getMostSpecificMethod(call.getMethod(), AopUtils.getTargetClass(call.getThis()));
    return keysByMethod.computeIfAbsent(listener, method -> keysOf(register(method)));
  }

  private InboxKeys keysOf(String inbox) {
    return keysByName.computeIfAbsent(
        inbox,
        name ->
            new InboxKeys(
                name,
                keepByName.get(name),
                context.getBean(Database.class),
                context.getBean(PlatformTransactionManager.class)));
  }

  /** Shows a mistake at the start. After an outage, the first message does this instead. */
  @Override
  public void afterSingletonsInstantiated() {
    try {
      keepByName.keySet().forEach(name -> keysOf(name).prepare());
    } catch (RuntimeException e) {
      if (!Outages.explain(e)) {
        throw e;
      }
      LOG.warn("The inbox cannot reach its database yet: " + e);
    }
  }
}
