package dev.firn.benchmarks.measure;

/** A contender's result is wrong, so its time means nothing. */
public final class WrongResultException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private WrongResultException(String message) {
    super(message);
  }

  public static void unlessMet(Target target) {
    if (!target.met()) {
      throw new WrongResultException(target.toString().strip());
    }
  }

  public static void unlessEqual(String subject, Object actual, Object expected) {
    if (!actual.equals(expected)) {
      throw new WrongResultException(
          "%s: expected %s, but found %s.".formatted(subject, expected, actual));
    }
  }
}
