package dev.firn.mysql.internal.connection;

import dev.firn.source.SourceMonitor;
import dev.firn.source.jdbc.WatchedSocket;
import dev.firn.source.support.Timeouts;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The sockets of one source. When one stalls all are given up, since the source is then connected
 * anew, and each would otherwise take as long again to fail. Thread-safe.
 */
public final class SocketGroup {
  private final Set<WatchedSocket> sockets = ConcurrentHashMap.newKeySet();
  private final SourceMonitor monitor;
  private volatile boolean stalled;

  SocketGroup(SourceMonitor monitor) {
    this.monitor = monitor;
  }

  /** Says that one of them is at work on something that brings the engine no rows. */
  public void progressed() {
    monitor.progressed();
  }

  public void add(WatchedSocket socket) {
    sockets.removeIf(WatchedSocket::isClosed);
    sockets.add(socket);
    socket.onStall(this::giveUp);
  }

  /** Whether they were given up, which explains any failure that follows. */
  boolean hasStalled() {
    return stalled;
  }

  static String stallReason() {
    return "no progress for " + Timeouts.stall().toSeconds() + " s";
  }

  private void giveUp() {
    stalled = true;
    sockets.forEach(socket -> socket.giveUp(stallReason()));
  }
}
