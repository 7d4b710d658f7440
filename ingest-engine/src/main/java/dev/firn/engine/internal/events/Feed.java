package dev.firn.engine.internal.events;

import java.time.Duration;
import java.util.List;

/** Items in the order in which they are to be applied. One thread uses it. */
public interface Feed extends AutoCloseable {
  /** Adds some items, waiting at most so long. Returns false once there are no more. */
  boolean poll(Duration wait, List<Item> items);

  @Override
  void close();
}
