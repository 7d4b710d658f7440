package dev.firn.benchmarks;

/** A contender's result is wrong, so its time means nothing. */
final class WrongResult extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private WrongResult(String message) {
    super(message);
  }

  static void unlessEqual(String subject, Object actual, Object expected) {
    if (!actual.equals(expected)) {
      throw new WrongResult("%s: expected %s, but found %s.".formatted(subject, expected, actual));
    }
  }
}
