package dev.firn.cli.internal.output;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;
import org.slf4j.helpers.NOPMDCAdapter;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/**
 * Firn's log as a JSON object a line. Libraries stay quiet, as in the plain log. Public because
 * SLF4J creates it.
 */
public final class JsonLogProvider implements SLF4JServiceProvider {
  private static final String PROVIDER = "slf4j.provider";

  /** Works only before the first logger is made. */
  public static void enable() {
    System.setProperty(PROVIDER, JsonLogProvider.class.getName());
    System.setProperty("slf4j.internal.verbosity", "WARN");
    System.setProperty("firn.terminal", "false");
  }

  public static boolean isEnabled() {
    return JsonLogProvider.class.getName().equals(System.getProperty(PROVIDER));
  }

  @Override
  public ILoggerFactory getLoggerFactory() {
    return name ->
        name.startsWith("dev.firn.")
            ? new JsonLineLogger(name)
            : org.slf4j.helpers.NOPLogger.NOP_LOGGER;
  }

  @Override
  public IMarkerFactory getMarkerFactory() {
    return new BasicMarkerFactory();
  }

  @Override
  public MDCAdapter getMDCAdapter() {
    return new NOPMDCAdapter();
  }

  @Override
  public String getRequestedApiVersion() {
    return "2.0";
  }

  @Override
  public void initialize() {}

  private static final class JsonLineLogger extends LegacyAbstractLogger {
    private static final long serialVersionUID = 1L;

    JsonLineLogger(String name) {
      this.name = name;
    }

    @Override
    public boolean isTraceEnabled() {
      return false;
    }

    @Override
    public boolean isDebugEnabled() {
      return false;
    }

    @Override
    public boolean isInfoEnabled() {
      return true;
    }

    @Override
    public boolean isWarnEnabled() {
      return true;
    }

    @Override
    public boolean isErrorEnabled() {
      return true;
    }

    @Override
    protected String getFullyQualifiedCallerName() {
      return JsonLineLogger.class.getName();
    }

    @Override
    protected void handleNormalizedLoggingCall(
        Level level,
        @Nullable Marker marker,
        String pattern,
        Object @Nullable [] arguments,
        @Nullable Throwable failure) {
      ObjectNode line =
          JsonNodeFactory.instance
              .objectNode()
              .put("time", Instant.now().toString())
              .put("level", level.name())
              .put("logger", name)
              .put("message", MessageFormatter.basicArrayFormat(pattern, arguments));
      if (failure != null) {
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        line.put("stack_trace", trace.toString());
      }
      System.err.println(line);
    }
  }
}
