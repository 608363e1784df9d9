package waybill.spring;

import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.beans.factory.config.BeanPostProcessor;

/** Gives every {@link RabbitTemplate} bean an {@link OutgoingDefaults}. */
final class TemplatePostProcessor implements BeanPostProcessor {
  private final TimeHeaders times;

  TemplatePostProcessor(TimeHeaders times) {
    this.times = times;
  }

  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (bean instanceof RabbitTemplate template) {
      template.addBeforePublishPostProcessors(new OutgoingDefaults(template, times));
    }
    return bean;
  }
}
