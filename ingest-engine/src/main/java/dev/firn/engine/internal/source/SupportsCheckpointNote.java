package dev.firn.engine.internal.source;

/** A {@link Source} that needs more than a position in order to resume. */
public interface SupportsCheckpointNote {
  /**
   * What to store with the checkpoint that is about to be written. It comes back as {@link
   * Memory#note}.
   */
  SourceNote note(SourcePosition position);
}
