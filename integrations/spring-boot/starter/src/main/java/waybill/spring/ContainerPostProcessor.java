package waybill.spring;

import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.amqp.rabbit.config.AbstractRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.config.ContainerCustomizer;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;

/** Puts a {@link DeliveryAdvice} around the advice of each listener container and factory bean. */
final class ContainerPostProcessor implements BeanPostProcessor {
  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (bean instanceof AbstractRabbitListenerContainerFactory<?> factory) {
      advise(factory);
    } else if (bean instanceof AbstractMessageListenerContainer container) {
      advise(container);
    }
    return bean;
  }

  /** Twice, since the application may replace the chain in a customizer, or the customizer. */
  @SuppressWarnings("unchecked")
  private static void advise(AbstractRabbitListenerContainerFactory<?> factory) {
    factory.setAdviceChain(around(factory.getAdviceChain(), () -> false));
    Object own = field(factory, "containerCustomizer");
    // A proxy, as the type of its parameter differs between Spring AMQP's releases.
    MethodInterceptor customize =
        call -> {
          if (call.getMethod().getDeclaringClass() == Object.class) {
            return call.getMethod().invoke(factory, call.getArguments());
          }
          if (own != null) {
            AopUtils.invokeJoinpointUsingReflection(own, call.getMethod(), call.getArguments());
          }
          advise((AbstractMessageListenerContainer) call.getArguments()[0]);
          return null;
        };
    factory.setContainerCustomizer(ProxyFactory.getProxy(ContainerCustomizer.class, customize));
  }

  private static void advise(AbstractMessageListenerContainer container) {
    container.setAdviceChain(
        around(field(container, "adviceChain"), () -> container.getAcknowledgeMode().isManual()));
  }

  /** For those that have no public getter. */
  @SuppressWarnings("unchecked")
  private static <T> T field(Object bean, String name) {
    return (T) new DirectFieldAccessor(bean).getPropertyValue(name);
  }

  private static Advice[] around(Advice[] chain, BooleanSupplier manualAcks) {
    // A container that a factory made has one already.
    Stream<Advice> others =
        Stream.ofNullable(chain)
            .flatMap(Stream::of)
            .filter(advice -> !(advice instanceof DeliveryAdvice));
    return Stream.concat(Stream.of(new DeliveryAdvice(manualAcks)), others).toArray(Advice[]::new);
  }
}
