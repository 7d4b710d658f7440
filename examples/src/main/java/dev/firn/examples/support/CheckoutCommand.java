package dev.firn.examples.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.io.InputStream;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import picocli.CommandLine;
import picocli.CommandLine.Option;

/** A command that exists only in a checkout, and drives the distribution from outside. */
public abstract class CheckoutCommand implements Callable<Integer> {
  private static final Duration SIGNAL_DELAY = Duration.ofMillis(500);

  private static volatile boolean shuttingDown;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Show this help.")
  boolean help;

  /** The distribution's {@code bin/firn}. */
  public static String launcher() {
    return requireNonNull(
        System.getProperty("firn.launcher"), "Start this with the firn script at the root");
  }

  /** The text of a resource beside a class. */
  public static String resource(Class<?> owner, String name) throws IOException {
    try (InputStream in = requireNonNull(owner.getResourceAsStream(name), name)) {
      return new String(in.readAllBytes(), UTF_8);
    }
  }

  /** Runs the command, and ends the JVM with its status. */
  protected final void runAndExit(String[] arguments) {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> shuttingDown = true));
    int status =
        new CommandLine(this)
            .setExecutionExceptionHandler((failure, command, parsed) -> report(failure))
            .execute(arguments);
    if (!shuttingDown) {
      System.exit(status);
    }
  }

  private static int report(Exception failure) {
    // Ctrl-C reaches the servers as soon as this JVM, and their going away is then no news.
    LockSupport.parkNanos(SIGNAL_DELAY.toNanos());
    if (!shuttingDown) {
      if (failure instanceof LocalServerException
          || failure instanceof IOException
          || failure instanceof SQLException) {
        System.err.println("firn: " + failure.getMessage());
      } else {
        failure.printStackTrace();
      }
    }
    return 1;
  }
}
