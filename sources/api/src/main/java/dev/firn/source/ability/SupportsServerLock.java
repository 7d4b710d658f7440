package dev.firn.source.ability;

/**
 * A {@code Source} whose lock is in its server, so that it holds for every machine and ends with
 * its holder's connection. For other sources, the engine keeps writers on other machines out
 * through the lake. Neither method needs the lock.
 */
public interface SupportsServerLock {
  /** Whether any command has the pipeline's lock. It does not wait. */
  boolean isLocked();

  /**
   * Ends the connections that keep a successor out, if the lock is held by this very process. The
   * engine calls it for a service that no longer answers. If the server refuses, it only logs that.
   *
   * @param host as {@code Hosts.localName()} has given it to that process
   */
  void breakLock(long pid, String host);
}
