package dev.firn.engine.internal.source;

/**
 * One result of {@code firn check}.
 *
 * @param subject what was tested, in a word or two
 * @param text what was found and, unless all is well, the SQL or setting that mends it
 */
public record Finding(Level level, String subject, String text) {
  /** How a finding bears on a sync. */
  public enum Level {
    OK,
    WARNING,
    FAILURE
  }

  public static Finding ok(String subject, String text) {
    return new Finding(Level.OK, subject, text);
  }

  public static Finding warning(String subject, String text) {
    return new Finding(Level.WARNING, subject, text);
  }

  public static Finding failure(String subject, String text) {
    return new Finding(Level.FAILURE, subject, text);
  }

  public boolean isFailure() {
    return level == Level.FAILURE;
  }
}
