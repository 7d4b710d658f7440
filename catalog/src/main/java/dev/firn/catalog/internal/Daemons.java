package dev.firn.catalog.internal;

/** Threads that do not keep the JVM alive. */
public final class Daemons {
  private Daemons() {}

  /** Creates a daemon thread, and does not start it. */
  public static Thread thread(String name, Runnable task) {
    Thread thread = new Thread(task, name);
    thread.setDaemon(true);
    return thread;
  }
}
