package dev.firn.events.internal.stream;

import java.time.Duration;
import java.util.List;

/** Reads decoded records in the order in which they are to be applied. One thread uses it. */
public interface EventReader extends AutoCloseable {
  /** Adds some records, waiting at most so long. Returns false once there are no more. */
  boolean poll(Duration wait, List<DecodedRecord> items);

  @Override
  void close();
}
