package dev.firn.catalog.remote;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.ParallelTasks;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Intercepts every call to one of Iceberg's public interfaces, through a JDK proxy. Iceberg has no
 * hook around a catalog's calls or a REST request, and a hand-written wrapper would silently miss
 * each default method that a new release adds.
 */
@FunctionalInterface
interface CallInterceptor {
  /** One call, whose arguments may be changed before it goes on. */
  record Call(Object target, Method method, List<@Nullable Object> arguments) {
    boolean is(String name) {
      return method.getName().equals(name);
    }

    @Nullable Object proceed() {
      try {
        return method.invoke(target, arguments.toArray());
      } catch (InvocationTargetException e) {
        throw ParallelTasks.unchecked(requireNonNull(e.getCause()));
      } catch (IllegalAccessException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  @Nullable Object handle(Call call);

  static <T> T proxy(Object target, Class<T> type, CallInterceptor handler) {
    return type.cast(
        Proxy.newProxyInstance(
            CallInterceptor.class.getClassLoader(),
            new Class<?>[] {type},
            (proxy, method, arguments) ->
                switch (method.getName()) {
                  case "equals" -> proxy == arguments[0];
                  case "hashCode" -> System.identityHashCode(proxy);
                  // The target's text may hold its properties, and so its secrets.
                  case "toString" -> type.getSimpleName();
                  default ->
                      handler.handle(
                          new Call(
                              target,
                              method,
                              arguments == null ? List.of() : Arrays.asList(arguments)));
                }));
  }
}
