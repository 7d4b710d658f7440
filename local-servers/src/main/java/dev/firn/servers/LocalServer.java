package dev.firn.servers;

import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.Loopback;

/**
 * A throw-away server on loopback. The server and its data are gone after {@link #close}, or when
 * this JVM ends in any way.
 */
public abstract sealed class LocalServer implements AutoCloseable
    permits LocalKafka, LocalMongo, LocalMySql, LocalS3 {
  private final Daemon daemon;
  private final int port;
  private boolean running;

  LocalServer(Daemon daemon, int port) {
    this.daemon = daemon;
    this.port = port;
  }

  /** Starts a new server, which is closed if that fails. */
  static <T extends LocalServer> T started(T server) {
    try {
      server.resume();
      return server;
    } catch (RuntimeException e) {
      server.close();
      throw e;
    }
  }

  /** Whether clients can work. Asked over and over while the server starts. */
  abstract boolean isReady();

  public final int port() {
    return port;
  }

  /** As in {@code 127.0.0.1:20417}. */
  public final String address() {
    return Loopback.HOST + ":" + port;
  }

  /** Shuts the server down, and keeps its data. */
  public final synchronized void stop() {
    if (running) {
      daemon.stop();
      running = false;
    }
  }

  /** Starts a stopped server again with the same port and data, and waits until it works. */
  public final synchronized void resume() {
    if (!running) {
      running = true;
      daemon.start(() -> Loopback.listens(port) && isReady());
    }
  }

  public final synchronized void restart() {
    stop();
    resume();
  }

  @Override
  public final void close() {
    daemon.close();
  }
}
