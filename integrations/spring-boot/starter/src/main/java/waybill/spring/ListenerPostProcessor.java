package waybill.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.amqp.rabbit.annotation.RabbitHandler;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.aop.framework.autoproxy.AbstractBeanFactoryAwareAdvisingPostProcessor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.annotation.AnnotationMatchingPointcut;
import org.springframework.core.KotlinDetector;
import org.springframework.core.Ordered;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/** Puts an interceptor on the listener methods that bear one annotation. */
final class ListenerPostProcessor extends AbstractBeanFactoryAwareAdvisingPostProcessor {
  /** Where the interceptor stands, relative to the method's own {@code @Transactional}. */
  enum Layer {
    INSIDE_TRANSACTION,
    OUTSIDE_TRANSACTION,
    OUTERMOST
  }

  private final Class<? extends Annotation> annotation;
  private final Consumer<Method> onFound;

  ListenerPostProcessor(
      Class<? extends Annotation> annotation,
      MethodInterceptor interceptor,
      Layer layer,
      Consumer<Method> onFound) {
    this.annotation = annotation;
    this.onFound = onFound;
    advisor =
        new DefaultPointcutAdvisor(
            new AnnotationMatchingPointcut(null, annotation, true), interceptor);
    setProxyTargetClass(true);
    setBeforeExistingAdvisors(layer != Layer.INSIDE_TRANSACTION);
    // Spring AMQP comes last, and must find the proxy and not the bare bean.
    setOrder(Ordered.LOWEST_PRECEDENCE - Layer.values().length + layer.ordinal());
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    Class<?> type = AopUtils.getTargetClass(bean);
    if (isEligible(type)) {
      ReflectionUtils.doWithMethods(
          type, this::accept, method -> AnnotatedElementUtils.hasAnnotation(method, annotation));
    }
    return super.postProcessAfterInitialization(bean, name);
  }

  /** Refuses a method on which the annotation would silently do nothing, or the wrong thing. */
  private void accept(Method method) {
    String subject = "@" + annotation.getSimpleName() + " on " + method;
    Assert.state(
        (method.getModifiers() & (Modifier.PRIVATE | Modifier.FINAL | Modifier.STATIC)) == 0,
        subject + ": the method may not be private, final or static");
    Assert.state(
        !AnnotatedElementUtils.findMergedRepeatableAnnotations(method, RabbitListener.class)
                .isEmpty()
            || AnnotatedElementUtils.hasAnnotation(method, RabbitHandler.class),
        subject + ": the method needs @RabbitListener or @RabbitHandler");
    Assert.state(
        !isAsynchronous(method), subject + ": the method must finish its work before it returns");
    onFound.accept(method);
  }

  private static boolean isAsynchronous(Method method) {
    Class<?> result = method.getReturnType();
    return Future.class.isAssignableFrom(result)
        || CompletionStage.class.isAssignableFrom(result)
        || ReactiveAdapterRegistry.getSharedInstance().getAdapter(result) != null
        || KotlinDetector.isSuspendingFunction(method)
        || AnnotatedElementUtils.hasAnnotation(method, Async.class);
  }
}
