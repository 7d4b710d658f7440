package dev.firn.engine.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsLogRetention;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Reads the log for a job, on a connection of its own, so that the session's stream need not go
 * back. It takes no lock and acknowledges nothing.
 */
public final class SecondReader {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(200);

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
        return readTo(stream, until) ? Optional.of(until) : Optional.empty();
      }
    }
  }

  /** Ends a read that is under way. Any thread may call it. */
  public void cancel() {
    cancelled = true;
    LogCopy open = copy;
    if (open != null) {
      open.close();
    }
  }

  private boolean readTo(ChangeStream stream, SourcePosition until) {
    stream.stopAt(until);
    ChangeStream.ReadState state;
    do {
      stopIfCancelled();
      state = stream.advance(POLL_TIMEOUT);
      if (state == ChangeStream.ReadState.BEFORE_SCHEMA_CHANGE) {
        return false;
      }
    } while (state != ChangeStream.ReadState.AT_LIMIT);
    stream.flush();
    return true;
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
