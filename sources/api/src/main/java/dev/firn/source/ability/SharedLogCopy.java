package dev.firn.source.ability;

import dev.firn.catalog.FirnException;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import java.time.Duration;
import java.util.List;
import java.util.function.BiFunction;

/**
 * For a log that many can read at once: nothing is copied, and a further stream reads it.
 *
 * @param streams opens a stream for some tables that are to be read up to a position
 */
public record SharedLogCopy(
    SourcePosition start, BiFunction<List<TableSubscription>, SourcePosition, ChangeStream> streams)
    implements LogCopy {
  @Override
  public void replay(List<TableSubscription> tables, SourcePosition until) {
    try (ChangeStream stream = streams.apply(tables, until)) {
      stream.stopAt(until);
      ChangeStream.ReadState place = ChangeStream.ReadState.BETWEEN_TRANSACTIONS;
      while (place != ChangeStream.ReadState.AT_LIMIT) {
        place = stream.advance(Duration.ofSeconds(1));
        if (place == ChangeStream.ReadState.BEFORE_SCHEMA_CHANGE) {
          throw new FirnException.OutsideFailure(
              "The lake cannot be compared now, because a table's columns have changed. Run firn"
                  + " sync first.");
        }
      }
      stream.flush();
    }
  }

  @Override
  public void close() {}
}
