package dev.firn.columnar.arrow;

/**
 * Lets one thread at a time hold a large value in the heap, so that more threads need no more heap.
 */
public final class LargeValues {
  /** The size from which a value is large. Buffers that grow beyond it are not kept. */
  public static final int THRESHOLD_BYTES = 4 << 20;

  /** The lock to hold while a large value is copied into or out of Arrow. */
  public static final Object LOCK = new Object();

  private LargeValues() {}
}
