package dev.firn.catalog.internal;

import dev.firn.catalog.FirnException;
import java.nio.file.FileSystemException;

/** Words for failures that come from libraries. */
public final class Failures {
  private Failures() {}

  /** The innermost cause on one line, which is where libraries put what really happened. */
  public static String describe(Throwable failure) {
    Throwable root = failure;
    while (root.getCause() != null && !(root instanceof FirnException)) {
      root = root.getCause();
    }
    String message = root.getMessage();
    if (message == null || root instanceof FileSystemException) {
      // These carry only a path; the class name is the reason.
      message = root.getClass().getSimpleName() + (message == null ? "" : " " + message);
    }
    return message.strip().replaceAll("\\s+", " ").replaceAll("\\.$", "");
  }
}
