package dev.firn.engine.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.source.ChangeStream;
import dev.firn.source.ChangeStream.ReadState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsSecondReader;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Reads the log for a job, on a connection of its own, so that the session's stream need not go
 * back. It takes no lock and acknowledges nothing.
 */
public final class SecondReader {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(200);

  /**
   * What a connection that was lent some tables has read.
   *
   * @param tables as the changes up to that position have left them
   * @param failure why it has ended short of its limit, if it has
   * @param full whether that is only because it has read enough for one commit
   */
  public record Pass(
      SourcePosition reached,
      Map<TableName, SourceTable> tables,
      Optional<RuntimeException> failure,
      boolean full) {}

  private final PipelineContext context;
  private volatile boolean cancelled;
  private volatile @Nullable LogCopy copy;

  public SecondReader(PipelineContext context) {
    this.context = context;
  }

  /**
   * Delivers the tables' changes up to a position.
   *
   * @param limit gives that position, and may ask the second connection for it
   * @return the position, or empty if a table's schema has changed on the way
   */
  public Optional<SourcePosition> read(
      List<TableSubscription> tables, Function<Source, SourcePosition> limit) {
    stopIfCancelled();
    try (Source source = context.sources().get()) {
      SourcePosition start = source.logState().orElseThrow(SecondReader::logIsGone).start();
      SourcePosition until = limit.apply(source);
      SourcePosition from =
          tables.stream().map(TableSubscription::from).reduce(until, source::earliest);
      // The log that is held for a pipeline has one reader. Any other can simply be read twice.
      if (source instanceof SupportsLogRetention && source instanceof SupportsLogCopy copying) {
        try (LogCopy log = copying.copyLog()) {
          copy = log;
          stopIfCancelled();
          requireReach(source, log.start(), from);
          log.replay(tables, until);
        }
        return Optional.of(until);
      }
      if (source instanceof SupportsLogRetention) {
        requireReach(source, start, from);
      }
      try (ChangeStream stream = source.openStream(from, tables)) {
        ReadState state = readTo(stream, until, Long.MAX_VALUE);
        if (state == ReadState.BEFORE_BAD_RECORD) {
          throw causeOfStop(stream);
        }
        return state == ReadState.AT_LIMIT ? Optional.of(until) : Optional.empty();
      }
    }
  }

  /**
   * The same for a source that has only a log, and knows its tables from that alone.
   *
   * @param maxChanges after so many it stops, so that they are committed
   */
  public Pass read(
      SupportsSecondReader.Loan loan,
      List<TableSubscription> tables,
      SourcePosition until,
      long maxChanges) {
    stopIfCancelled();
    try (Source source = loan.connect()) {
      SourcePosition start = requireNoGap(source).start();
      SourcePosition from =
          tables.stream().map(TableSubscription::from).reduce(until, source::earliest);
      requireReach(source, start, from);

      try (ChangeStream stream = source.openStream(from, tables)) {
        ReadState state = readTo(stream, until, maxChanges);
        // Compaction may have removed deletes meanwhile, which the session has long read past.
        requireNoGap(source);
        Set<TableName> names =
            tables.stream()
                .map(table -> table.projection().table().name())
                .collect(Collectors.toSet());
        return new Pass(
            stream.position(),
            context.withoutHiddenValues(source.describeTables(names::contains)),
            switch (state) {
              case BEFORE_BAD_RECORD -> Optional.of(causeOfStop(stream));
              case BEFORE_SCHEMA_CHANGE -> Optional.of(schemaChanges());
              case AT_LIMIT -> Optional.empty();
              default -> Optional.of(new IllegalStateException("a commit is due"));
            },
            state == ReadState.BETWEEN_TRANSACTIONS);
      }
    }
  }

  public static RuntimeException schemaChanges() {
    return new IllegalStateException("a schema changes on the way");
  }

  /** Ends a read that is under way. Any thread may call it. */
  public void cancel() {
    cancelled = true;
    LogCopy open = copy;
    if (open != null) {
      open.close();
    }
  }

  /** Reads until the stream goes no further or has had enough changes, and returns its state. */
  private ReadState readTo(ChangeStream stream, SourcePosition until, long maxChanges) {
    stream.stopAt(until);
    ReadState state;
    do {
      stopIfCancelled();
      state = stream.advance(POLL_TIMEOUT);
    } while (state == ReadState.INSIDE_TRANSACTION
        || (state == ReadState.BETWEEN_TRANSACTIONS && stream.changeCount() < maxChanges));
    stream.flush();
    return state;
  }

  private static RuntimeException causeOfStop(ChangeStream stream) {
    try {
      return new IllegalStateException("After a bad record came " + stream.advance(POLL_TIMEOUT));
    } catch (RuntimeException cause) {
      return cause;
    }
  }

  private static Source.LogState requireNoGap(Source source) {
    return source
        .logState()
        .filter(log -> log.broken().isEmpty())
        .orElseThrow(SecondReader::logIsGone);
  }

  /** A held log passes in silence over what it has given up. */
  private static void requireReach(Source source, SourcePosition start, SourcePosition from) {
    if (!source.isAtOrAfter(from, start)) {
      throw logIsGone();
    }
  }

  private static FirnException logIsGone() {
    return new FirnException.OutsideFailure(
        "The start of the source's log has moved. Nothing is lost; try again.");
  }

  private void stopIfCancelled() {
    if (cancelled) {
      throw new CancellationException();
    }
  }
}
