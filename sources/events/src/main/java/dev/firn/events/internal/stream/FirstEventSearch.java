package dev.firn.events.internal.stream;

import dev.firn.source.SourcePosition;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The tables without a schema for whose first event a stream has gone back: those that a rule
 * matches only now, and those whose first event was bad. The stream stops at such an event. If it
 * gets back to the checkpoint instead, the events have become dead letters, or the log has lost
 * them.
 */
final class FirstEventSearch {
  private final EventLogSource source;
  private final InferredTables tables;
  private final SourcePosition checkpoint;
  private final List<TableName> retried;
  private final List<TableName> sought;

  FirstEventSearch(
      EventLogSource source,
      InferredTables tables,
      SourcePosition from,
      SourcePosition checkpoint) {
    this.source = source;
    this.tables = tables;
    this.checkpoint = checkpoint;
    this.retried =
        tables.dueForRetry().stream()
            .filter(table -> source.isAtOrAfter(source.startOf(table), from))
            .toList();
    this.sought = Stream.concat(tables.newlyWanted().stream(), retried.stream()).toList();
  }

  /** The tables whose bad first event the stream reads again. */
  List<TableName> retried() {
    return retried;
  }

  /**
   * Ends the search for the tables whose events the stream would have met by now, and returns
   * whether there were any. One that has lost events stays parked, or its next event would start it
   * without those.
   */
  boolean giveUpAt(SourcePosition position) {
    if (sought.isEmpty()
        || !source.isAtOrAfter(position, checkpoint)
        || !source.unreadableTopics().isEmpty()) {
      return false;
    }
    boolean any = false;
    for (TableName table : sought) {
      Optional<SourcePosition> start = tables.unstarted().startOf(table);
      if (source.hasLostStart(table)) {
        tables.unstarted().addLost(table);
        any = true;
      } else if (start.filter(first -> source.isAtOrAfter(first, position)).isEmpty()) {
        tables.forget(table);
        any = true;
      }
    }
    return any;
  }
}
