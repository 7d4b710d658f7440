package dev.firn.source.ability;

import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;

/** A {@code Source} that needs more than a position in order to resume. */
public interface SupportsCheckpointNote {
  /**
   * What to store with the checkpoint that is about to be written. It comes back as {@code
   * SourceState#note}.
   */
  SourceNote note(SourcePosition position);
}
