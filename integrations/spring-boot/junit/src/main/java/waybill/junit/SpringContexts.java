package waybill.junit;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.Map;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextManager;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/** Points a Spring test's context at the {@link WaybillExtension} of its class. */
final class SpringContexts implements ContextCustomizerFactory {
  @Override
  public ContextCustomizer createContextCustomizer(
      Class<?> testClass, List<ContextConfigurationAttributes> attributes) {
    for (Class<?> type = testClass; type != null; type = type.getEnclosingClass()) {
      Field field = ReflectionUtils.findField(type, null, WaybillExtension.class);
      if (field != null) {
        Assert.state(Modifier.isStatic(field.getModifiers()), () -> field + " must be static");
        ReflectionUtils.makeAccessible(field);
        return new Customizer((WaybillExtension) ReflectionUtils.getField(field, null), type);
      }
    }
    return null;
  }

  /** Spring caches contexts by the equality of this, so each broker gets its own. */
  private record Customizer(WaybillExtension waybill, Class<?> testClass)
      implements ContextCustomizer {
    @Override
    public void customizeContext(
        ConfigurableApplicationContext context, MergedContextConfiguration configuration) {
      Map<String, Object> address = Map.of("spring.rabbitmq.addresses", waybill.amqpUrl());
      context
          .getEnvironment()
          .getPropertySources()
          .addFirst(new MapPropertySource("waybill", address));
      // A cached context would outlive its broker, and try to reconnect for ever.
      waybill.beforeStop(
          () ->
              new TestContextManager(configuration.getTestClass())
                  .getTestContext()
                  .markApplicationContextDirty(DirtiesContext.HierarchyMode.EXHAUSTIVE));
    }
  }
}
