package dev.firn.events.internal.stream;

import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsSecondReader;
import dev.firn.source.table.TableName;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An event source as its streams see it. */
public interface EventLogSource extends Source, SupportsReplay, SupportsSecondReader {
  LogCursor cursor(SourcePosition position);

  SourcePosition positionOf(LogCursor cursor);

  /** Called on the thread that is to use the reader. */
  EventReader read(SourcePosition from, @Nullable SourcePosition until);

  /** Whether the log may have lost events of a table that the lake has none of. */
  boolean hasLostStart(TableName table);

  /** The tables that a topic may have events of. Empty if nothing tells. */
  Set<TableName> tablesOfTopic(String topic);

  /** See {@link RecordLog#unreadableTopics}. */
  Map<String, RecordLog.Trouble> unreadableTopics();

  /** Whether one of those can be read again, by the next stream. */
  boolean isTopicBack();
}
