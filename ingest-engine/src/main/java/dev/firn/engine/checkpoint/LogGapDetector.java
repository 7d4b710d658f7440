package dev.firn.engine.checkpoint;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.Source.LogState;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.ability.SupportsRestoreDetection.Fork;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Finds out whether the source's log still has every change since the lake's last checkpoint. */
public final class LogGapDetector {
  private LogGapDetector() {}

  public static FirnException foreignLogError(PipelineSettings settings) {
    return new FirnException.NeedsDecision(
        "The source already keeps a log for a pipeline named %s, but the lake in %s knows nothing of it. Nothing was changed. If another lake uses that log, give this pipeline another name. If not, take it over with: firn recopy --all"
            .formatted(settings.name(), settings.lake()));
  }

  /** Why changes after the checkpoint are lost, if they are. */
  public static Optional<String> findGap(
      Source source, Optional<LogState> log, Checkpoint checkpoint) {
    Optional<Fork> fork =
        source instanceof SupportsRestoreDetection detecting
            ? detecting.findFork(checkpoint.incarnation())
            : Optional.empty();
    if (fork.isPresent() && log.isEmpty()) {
      return Optional.of(
          "%s, and has no synchronized copy of the pipeline's %s (firn check says what a standby needs for one)"
              .formatted(fork.get().description(), source.logName()));
    }
    if (fork.isPresent() && !source.isAtOrAfter(fork.get().position(), checkpoint.position())) {
      return Optional.of(fork.get().description() + ", and lacks changes that the lake has");
    }
    if (log.isEmpty()) {
      return Optional.of("the source no longer has the pipeline's " + source.logName());
    }
    LogState state = log.get();
    if (state.broken().isPresent()) {
      return state.broken();
    }
    if (!source.isAtOrAfter(checkpoint.position(), state.start())) {
      return Optional.of(
          "the %s was advanced or made anew, and now starts at %s"
              .formatted(source.logName(), state.start()));
    }
    if (!source.isAtOrAfter(state.end(), checkpoint.position())) {
      return Optional.of(
          "the source's log ends at "
              + state.end()
              + ", so the database was put back to an earlier state");
    }
    return Optional.empty();
  }

  /**
   * Like {@link #findGap}, while another command may be advancing both the log's start and the
   * checkpoint. The log's start must have been read before the checkpoint; its end is read here,
   * after it.
   */
  public static Optional<String> findGapWhileRunning(
      Source source, Optional<LogState> before, Optional<Checkpoint> checkpoint) {
    if (checkpoint.isEmpty()) {
      return Optional.empty();
    }
    Optional<LogState> log =
        source
            .logState()
            .map(
                now ->
                    new LogState(before.orElse(now).start(), now.end(), now.bytes(), now.broken()));
    return findGap(source, log, checkpoint.get());
  }

  /**
   * Detects a database that was restored with its slot, and has since written past the checkpoint.
   * Its positions show no gap. But it was restarted, its slot is behind the checkpoint, and its log
   * has other transactions at the same positions.
   */
  public static Optional<String> findDivergedHistory(
      Source source, LogState log, Checkpoint checkpoint) {
    SourceTransaction expected = checkpoint.lastTransaction().orElse(null);
    if (expected == null
        || checkpoint.incarnation().equals(incarnation(source))
        || source.isAtOrAfter(log.start(), checkpoint.position())) {
      return Optional.empty();
    }
    source.currentPosition();
    try (ChangeStream stream = source.openStream(log.start(), List.of())) {
      stream.stopAt(checkpoint.position());
      ChangeStream.ReadState state;
      do {
        state = stream.advance(Duration.ofSeconds(1));
      } while (state != ChangeStream.ReadState.AT_LIMIT);
      boolean same =
          lastTransaction(stream)
              .map(expected::equals)
              .orElse(source.isAtOrAfter(log.start(), expected.end()));
      return same
          ? Optional.empty()
          : Optional.of(
              "the source's log has other transactions there, so the database was restored from a"
                  + " backup");
    }
  }

  static String incarnation(Source source) {
    return source instanceof SupportsRestoreDetection detecting ? detecting.incarnation() : "";
  }

  public static Optional<SourceTransaction> lastTransaction(ChangeStream stream) {
    return stream instanceof SupportsRestoreDetection.TransactionTracker tracker
        ? tracker.lastTransaction()
        : Optional.empty();
  }

  public static String describeGap(Source source, String gap, Checkpoint checkpoint) {
    String remedy =
        source instanceof SupportsReplay
            ? "To go on with what the log has"
            : "To make it equal to the source again";
    return "There is a gap in the log: the lake is at %s, but %s. The lake was left as it is. %s: firn recopy --all"
        .formatted(checkpoint.position(), gap, remedy);
  }
}
