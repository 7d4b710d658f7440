package dev.firn.engine.internal.apply;

/**
 * Why a table has stopped taking changes although nothing is wrong with it: its next change takes
 * long to apply. It leaves the stream, and reads that change again on a reader of its own.
 */
public final class LongWorkException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  LongWorkException(String work) {
    super(work);
  }
}
