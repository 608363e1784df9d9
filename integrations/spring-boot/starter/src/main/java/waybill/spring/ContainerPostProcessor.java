package waybill.spring;

import java.util.stream.Stream;
import org.aopalliance.aop.Advice;
import org.springframework.amqp.rabbit.config.AbstractRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;

/** Puts a {@link DeliveryAdvice} around the advice of each listener container and factory bean. */
final class ContainerPostProcessor implements BeanPostProcessor {
  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (bean instanceof AbstractRabbitListenerContainerFactory<?> factory) {
      factory.setAdviceChain(around(factory.getAdviceChain()));
    } else if (bean instanceof AbstractMessageListenerContainer container) {
      // A container has no public getter for it.
      container.setAdviceChain(
          around((Advice[]) new DirectFieldAccessor(container).getPropertyValue("adviceChain")));
    }
    return bean;
  }

  private static Advice[] around(Advice[] chain) {
    // A container that a factory made has one already.
    Stream<Advice> others =
        Stream.ofNullable(chain)
            .flatMap(Stream::of)
            .filter(advice -> !(advice instanceof DeliveryAdvice));
    return Stream.concat(Stream.of(new DeliveryAdvice()), others).toArray(Advice[]::new);
  }
}
