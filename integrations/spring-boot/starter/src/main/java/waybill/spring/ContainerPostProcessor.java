package waybill.spring;

import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.aopalliance.aop.Advice;
import org.springframework.amqp.rabbit.config.AbstractRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.config.ContainerCustomizer;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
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
  private static <C extends AbstractMessageListenerContainer> void advise(
      AbstractRabbitListenerContainerFactory<C> factory) {
    factory.setAdviceChain(around(factory.getAdviceChain(), () -> false));
    ContainerCustomizer<C> own = field(factory, "containerCustomizer");
    factory.setContainerCustomizer(
        container -> {
          if (own != null) {
            own.configure(container);
          }
          advise(container);
        });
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
