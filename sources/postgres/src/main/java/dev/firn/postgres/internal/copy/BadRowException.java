package dev.firn.postgres.internal.copy;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Ends a read at a row that cannot be stored, so that {@link BadRowFinder} can name the row. */
final class BadRowException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Takes a sentence about the row, with the fix. */
  BadRowException(@Nullable String problem) {
    super(problem);
  }

  /** The server could not convert a value to UTF-8, and does not say which. */
  static BadRowException ofServer() {
    return new BadRowException(null);
  }

  Optional<String> problem() {
    return Optional.ofNullable(getMessage());
  }
}
