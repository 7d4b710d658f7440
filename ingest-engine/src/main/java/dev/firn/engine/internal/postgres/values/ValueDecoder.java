package dev.firn.engine.internal.postgres.values;

import org.apache.arrow.vector.FieldVector;

/** Reads one form of one type into a vector. Not thread-safe. */
@FunctionalInterface
interface ValueDecoder {
  /**
   * Sets the row to the value, or to the nearest that the vector can hold, or leaves it null.
   *
   * @return whether the value is held exactly
   * @throws IllegalArgumentException if the bytes are no value of the type
   */
  boolean decode(byte[] bytes, int from, int to, FieldVector vector, int row);
}
