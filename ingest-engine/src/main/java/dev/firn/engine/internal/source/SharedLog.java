package dev.firn.engine.internal.source;

import dev.firn.catalog.FirnException;
import java.time.Duration;
import java.util.List;
import java.util.function.BiFunction;

/**
 * Stands in for a copy of a log that any number of readers can have at once.
 *
 * @param streams opens a stream for some tables that are to be read up to a position
 */
public record SharedLog(
    SourcePosition start, BiFunction<List<Subscription>, SourcePosition, ChangeStream> streams)
    implements LogCopy {
  @Override
  public void replay(List<Subscription> tables, SourcePosition until) {
    try (ChangeStream stream = streams.apply(tables, until)) {
      stream.stopAt(until);
      ChangeStream.Place place = ChangeStream.Place.BETWEEN_TRANSACTIONS;
      while (place != ChangeStream.Place.AT_LIMIT) {
        place = stream.advance(Duration.ofSeconds(1));
        if (place == ChangeStream.Place.BEFORE_NEW_SHAPE) {
          throw new FirnException.OutsideFailure(
              "The lake cannot be compared now, because documents have new fields. Run firn"
                  + " sync first.");
        }
      }
      stream.flush();
    }
  }

  @Override
  public void close() {}
}
