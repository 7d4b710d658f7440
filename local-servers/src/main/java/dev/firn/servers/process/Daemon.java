package dev.firn.servers.process;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** A server that can be stopped, and started again with the same ports and data. */
public interface Daemon extends AutoCloseable {
  Duration START_LIMIT = Duration.ofMinutes(3);

  /** Starts the server, and waits until the condition holds. */
  void start(BooleanSupplier ready);

  void stop();

  /** Ends the server and deletes its data. */
  @Override
  void close();
}
