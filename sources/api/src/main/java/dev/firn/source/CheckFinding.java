package dev.firn.source;

/**
 * One result of {@code firn check}.
 *
 * @param subject what was tested, in a word or two
 * @param text what was found and, unless all is well, the SQL or setting that mends it
 */
public record CheckFinding(Level level, String subject, String text) {
  /** How a finding bears on a sync. */
  public enum Level {
    OK,
    WARNING,
    FAILURE
  }

  public static CheckFinding ok(String subject, String text) {
    return new CheckFinding(Level.OK, subject, text);
  }

  public static CheckFinding warning(String subject, String text) {
    return new CheckFinding(Level.WARNING, subject, text);
  }

  public static CheckFinding failure(String subject, String text) {
    return new CheckFinding(Level.FAILURE, subject, text);
  }

  public boolean isFailure() {
    return level == Level.FAILURE;
  }
}
