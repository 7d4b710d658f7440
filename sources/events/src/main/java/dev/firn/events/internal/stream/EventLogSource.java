package dev.firn.events.internal.stream;

import dev.firn.events.log.LogCursor;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import org.jspecify.annotations.Nullable;

/** An event source as its streams see it. */
public interface EventLogSource extends Source, SupportsReplay {
  LogCursor cursor(SourcePosition position);

  SourcePosition positionOf(LogCursor cursor);

  /** Called on the thread that is to use the reader. */
  EventReader read(SourcePosition from, @Nullable SourcePosition until);
}
