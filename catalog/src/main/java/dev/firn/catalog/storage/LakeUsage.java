package dev.firn.catalog.storage;

/**
 * Tells a listener whenever a lake opens a file or its catalog answers. A service knows by this
 * that long work, such as a large merge, is going on. Thread-safe.
 */
public final class LakeUsage {
  private volatile Runnable listener = () -> {};

  /** Replaces the listener, which is called often and on any thread. */
  public void setListener(Runnable newListener) {
    listener = newListener;
  }

  public void record() {
    listener.run();
  }
}
