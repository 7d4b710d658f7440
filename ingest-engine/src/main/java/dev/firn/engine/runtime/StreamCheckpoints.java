package dev.firn.engine.runtime;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsLogRetention;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Writes the checkpoints of one {@link StreamLoop}, and acknowledges the log after each. */
final class StreamCheckpoints {
  /** While tables are idle, checkpoints only let the log be recycled, which is not urgent. */
  private static final Duration IDLE_CHECKPOINT_INTERVAL = Duration.ofSeconds(10);

  private final SessionState session;
  private final Source source;
  private final StreamedTables tables;
  private final List<Checkpoint.TableEntry> idleEntries;
  private final SourcePosition logStart;
  private SourcePosition acknowledged;
  private long lastCheckpoint = System.nanoTime() - IDLE_CHECKPOINT_INTERVAL.toNanos();

  StreamCheckpoints(
      SessionState session,
      StreamedTables tables,
      List<Checkpoint.TableEntry> idleEntries,
      SourcePosition logStart) {
    this.session = session;
    this.source = session.context().source();
    this.tables = tables;
    this.idleEntries = idleEntries;
    this.logStart = logStart;
    this.acknowledged = logStart;
  }

  /** Whether a checkpoint is due although no table has committed. */
  boolean isDueWhileIdle() {
    return !session.goal().isContinuous()
        || session.absent().hasNews()
        || session.tasks().isAnyOpen()
        || System.nanoTime() - lastCheckpoint >= IDLE_CHECKPOINT_INTERVAL.toNanos();
  }

  /** Whether the log still has all that this stream has not acknowledged. */
  boolean isIntact(Source.LogState log) {
    return log.broken().isEmpty()
        && (!(source instanceof SupportsLogRetention)
            || source.isAtOrAfter(acknowledged, log.start()));
  }

  /**
   * The checkpoint that {@link #write} will have once the tables' staged commits have landed. There
   * is none if a history has yet to be compared with one of those commits.
   */
  Optional<Checkpoint> draft(ChangeStream stream, SourcePosition from) {
    SourcePosition position = stream.position();
    return isPossibleAt(position) && !tables.outrunHistories()
        ? Optional.of(
            session.draftCheckpoint(
                position, withIdle(tables.checkpointEntries()), lastTransaction(stream, from)))
        : Optional.empty();
  }

  /**
   * Writes a checkpoint if the stream has reached every table, unless it has landed with their
   * commits. Only then acknowledges the log.
   *
   * @param from where the stream began
   */
  void write(ChangeStream stream, SourcePosition from) {
    SourcePosition position = stream.position();
    if (!isPossibleAt(position)) {
      return;
    }
    lastCheckpoint = System.nanoTime();
    session.checkpoint(
        position, withIdle(tables.takeCheckpointEntries()), lastTransaction(stream, from));
    SourcePosition safe = session.safePosition(position, logStart);
    if (!source.isAtOrAfter(acknowledged, safe)) {
      acknowledged = safe;
      stream.acknowledge(safe);
    }
  }

  private boolean isPossibleAt(SourcePosition position) {
    return source.isAtOrAfter(position, session.checkpoints().last().orElseThrow().position())
        && tables.areReachedAt(position);
  }

  private List<Checkpoint.TableEntry> withIdle(List<Checkpoint.TableEntry> streamed) {
    return Stream.concat(idleEntries.stream(), streamed.stream()).toList();
  }

  private Optional<SourceTransaction> lastTransaction(ChangeStream stream, SourcePosition from) {
    Checkpoint last = session.checkpoints().last().orElseThrow();
    Optional<SourceTransaction> seen = LogGapDetector.lastTransaction(stream);
    return seen.isEmpty() && source.isAtOrAfter(last.position(), from)
        ? last.lastTransaction()
        : seen;
  }
}
