package waybill.spring;

import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.amqp.support.converter.SimpleMessageConverter;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.context.annotation.Role;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.function.SingletonSupplier;

/** Adds Waybill's beans, and fits the application's own templates and listeners to the broker. */
@AutoConfiguration
@EnableConfigurationProperties(WaybillProperties.class)
public class WaybillAutoConfiguration {
  @Bean
  static BeanPostProcessor waybillTemplates(ListableBeanFactory beans) {
    return new TemplatePostProcessor(new TimeHeaders(beans));
  }

  @Bean
  static BeanPostProcessor waybillContainers() {
    return new ContainerPostProcessor();
  }

  @Bean
  static ListenerPostProcessor waybillReceipts(ObjectProvider<Publisher> publisher) {
    var receipts = new ReceiptInterceptor(SingletonSupplier.of(publisher::getObject));
    return new ListenerPostProcessor(
        Receipts.class, receipts, ListenerPostProcessor.Layer.OUTERMOST, method -> {});
  }

  /** Converts as the application's template does, or else with its converter bean. */
  @Bean
  @Lazy
  MessageFactory waybillMessageFactory(
      ObjectProvider<RabbitTemplate> template,
      ObjectProvider<MessageConverter> converter,
      ListableBeanFactory beans) {
    RabbitTemplate unique = template.getIfUnique();
    return new MessageFactory(
        unique != null
            ? unique.getMessageConverter()
            : converter.getIfAvailable(SimpleMessageConverter::new),
        new TimeHeaders(beans));
  }

  @Bean
  @Lazy
  Publisher waybillPublisher(
      ConnectionFactory connections, MessageFactory messages, WaybillProperties properties) {
    return new Publisher(connections, messages, properties.confirmTimeout());
  }

  @Bean
  @ConditionalOnMissingClass("org.springframework.jdbc.core.JdbcTemplate")
  static ListenerPostProcessor waybillInboxRefusal() {
    return new ListenerPostProcessor(
        Inbox.class,
        MethodInvocation::proceed,
        ListenerPostProcessor.Layer.OUTERMOST,
        method -> {
          throw new IllegalStateException(
              "@Inbox on " + method + " needs spring-boot-starter-jdbc");
        });
  }

  /** Lazy, so that only an application which uses the outbox or the inbox needs a data source. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(JdbcTemplate.class)
  static class WithDatabase {
    @Bean
    @Lazy
    Database waybillDatabase(
        DataSource dataSource, ObjectProvider<PlatformTransactionManager> managers) {
      return new Database(dataSource, managers);
    }

    @Bean
    static BeanPostProcessor waybillCommitMarks() {
      return new CommitMarks();
    }

    @Bean
    @Lazy
    Outbox waybillOutbox(Database database, MessageFactory messages) {
      return new Outbox(database, messages, null);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static Inboxes waybillInboxes(ApplicationContext context) {
      return new Inboxes(context);
    }

    @Bean
    static ListenerPostProcessor waybillInboxGate(Inboxes inboxes) {
      return new ListenerPostProcessor(
          Inbox.class,
          new InboxGate(inboxes),
          ListenerPostProcessor.Layer.OUTSIDE_TRANSACTION,
          inboxes::register);
    }

    @Bean
    static ListenerPostProcessor waybillInboxTransaction(
        Inboxes inboxes, ObjectProvider<PlatformTransactionManager> manager) {
      return new ListenerPostProcessor(
          Inbox.class,
          new InboxTransaction(inboxes, manager),
          ListenerPostProcessor.Layer.INSIDE_TRANSACTION,
          method -> {});
    }
  }
}
