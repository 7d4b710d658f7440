package dev.firn.cli.internal.process;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/**
 * Turns SIGTERM and SIGINT into a request to stop. A shutdown hook will not do: it runs while
 * libraries close their thread pools, and cannot choose the exit status. A second signal ends the
 * process at once.
 */
public final class TerminationSignals {
  private static final int KILLED_EXIT_STATUS = 130;

  private TerminationSignals() {}

  public static void onTermination(Runnable stop) {
    AtomicBoolean asked = new AtomicBoolean();
    Runnable handle =
        () -> {
          if (asked.getAndSet(true)) {
            Runtime.getRuntime().halt(KILLED_EXIT_STATUS);
          }
          stop.run();
        };
    try {
      // The JDK has no other API for signals. sun.misc.Signal is supported, but naming it gives a
      // compiler warning that cannot be suppressed, so it is called by reflection.
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
      Method install = signal.getMethod("handle", signal, handlerType);
      MethodHandle run =
          MethodHandles.publicLookup()
              .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
              .bindTo(handle);
      Object handler =
          MethodHandleProxies.asInterfaceInstance(
              handlerType, MethodHandles.dropArguments(run, 0, signal));
      for (String name : List.of("TERM", "INT")) {
        install.invoke(null, signal.getConstructor(String.class).newInstance(name), handler);
      }
    } catch (ReflectiveOperationException e) {
      LoggerFactory.getLogger(TerminationSignals.class)
          .warn("This JVM does not pass on signals, so a stop will not commit first.");
    }
  }
}
