package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;

/** The exit statuses of the {@code firn} command. */
public final class ExitStatus {
  static final int DONE = 0;
  public static final int OUTSIDE_FAILURE = 1;
  static final int BAD_SETTINGS = 2;
  static final int NEEDS_DECISION = 3;
  static final int DIFFERENCES = 4;

  private ExitStatus() {}

  public static int of(FirnException failure) {
    if (failure instanceof FirnException.BadSettings) {
      return BAD_SETTINGS;
    }
    return failure instanceof FirnException.NeedsDecision ? NEEDS_DECISION : OUTSIDE_FAILURE;
  }
}
