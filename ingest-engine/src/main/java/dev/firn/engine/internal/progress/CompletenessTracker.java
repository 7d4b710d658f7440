package dev.firn.engine.internal.progress;

import static java.util.stream.Collectors.toSet;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.SourceClockReading;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.ability.SupportsWatermark.Watermark;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;

/**
 * Works out each table's {@code complete_through} for the checkpoints of one session.
 *
 * <p>It takes {@link Watermark}s from the source. One counts only once the source has been
 * described after it, and the plan has all of those tables. Otherwise a checkpoint could vouch for
 * a time at which the source had a table that it does not list. A live table then has the time of
 * the last watermark that the checkpoint's position has reached, and a table that the log cannot
 * follow that of the last before its copy, while it has that copy's snapshot. Any other keeps its
 * time for as long as it keeps its snapshot. Only the session's thread uses this class.
 */
public final class CompletenessTracker {
  private static final int MAX_WATERMARKS = 1000;
  private static final Duration SYNC_WAIT = Duration.ofSeconds(1);

  /** A checkpoint that only moves the time is written once in so many commit intervals. */
  private static final int INTERVALS_PER_IDLE_STEP = 6;

  private static final long MINUTE_MILLIS = 60_000;

  private record FinishedCopy(Instant time, OptionalLong snapshotId) {}

  private final PipelineContext context;
  private final Source source;
  private final CheckpointTable checkpoints;
  private final CommitClock commits;
  private final boolean continuous;

  /** In the order of their times. */
  private final List<Watermark> confirmed = new ArrayList<>();

  /** For the copies that run, and for the last that has ended. By the names in the lake. */
  private final Map<String, Optional<Instant>> runningCopies = new HashMap<>();

  private final Map<String, FinishedCopy> finishedCopies = new HashMap<>();

  private Optional<Watermark> unconfirmed = Optional.empty();
  private Optional<SourceClockReading> lastReading;

  /** The last checkpoint when the source's clock was set back, and up to when its times hold. */
  private Optional<Instant> overstatedCheckpoint = Optional.empty();

  private Instant ceiling = Instant.MAX;

  /** The last checkpoint that was seen to change a table, and its tables. */
  private Optional<Instant> changingCheckpoint = Optional.empty();

  private Set<TableEntry> lastSeenTables;

  private long lastSample = System.nanoTime();
  private boolean coversSessionStart;

  public CompletenessTracker(
      PipelineContext context,
      CheckpointTable checkpoints,
      CommitClock commits,
      boolean continuous) {
    this.context = context;
    this.source = context.source();
    this.checkpoints = checkpoints;
    this.commits = commits;
    this.continuous = continuous;
    this.lastReading =
        checkpoints.property(SourceClockReading.PROPERTY).map(SourceClockReading::fromJson);
    this.lastSeenTables = withoutTimes(lastTables());
    checkpoints.last().flatMap(CompletenessTracker::watermarkOf).ifPresent(confirmed::add);
  }

  /**
   * Call it before a cycle describes the source.
   *
   * @param freshLog whether the log starts afresh, so that earlier positions mean nothing
   */
  public void beginCycle(boolean freshLog) {
    if (freshLog) {
      confirmed.clear();
      unconfirmed = Optional.empty();
      coversSessionStart = false;
    }
    if (continuous) {
      sample(Duration.ZERO);
    } else if (!coversSessionStart) {
      sample(SYNC_WAIT);
    }
  }

  /**
   * Call it between transactions. It asks shortly before a commit is due, so that the stream can
   * still reach the watermark for that commit.
   */
  public void poll() {
    long interval = interval().toNanos();
    long sinceSample = System.nanoTime() - lastSample;
    long sinceDue = commits.nanosSinceCommit() - (interval - interval / 10);
    // In a backlog, commits come by their size and may never be due by time.
    if (sinceSample > sinceDue && (sinceDue >= 0 || sinceSample / 2 > interval)) {
      sample(Duration.ZERO);
    }
  }

  /** Call it before the commit at a stream's target. A replica learns times only from its log. */
  public void reachedTarget() {
    if (!continuous && !coversSessionStart) {
      sample(Duration.ZERO);
    }
  }

  /** Records that the source has just been described, and that the plan has all of its tables. */
  public void confirm() {
    Watermark next = unconfirmed.orElse(null);
    unconfirmed = Optional.empty();
    if (next == null
        || (!confirmed.isEmpty()
            && !next.time().isAfter(confirmed.get(confirmed.size() - 1).time()))) {
      return;
    }
    checkpoints
        .last()
        .flatMap(last -> timeAt(last.position()))
        .ifPresent(reached -> confirmed.removeIf(earlier -> earlier.time().isBefore(reached)));
    if (confirmed.size() == MAX_WATERMARKS) {
      confirmed.remove(MAX_WATERMARKS - 1);
    }
    confirmed.add(next);
  }

  public void copyStarted(String table, SourcePosition snapshot) {
    runningCopies.put(table, timeAt(snapshot));
  }

  public void copyFinished(String table, OptionalLong snapshotId) {
    finishedCopies.remove(table);
    runningCopies
        .getOrDefault(table, Optional.empty())
        .ifPresent(time -> finishedCopies.put(table, new FinishedCopy(time, snapshotId)));
    runningCopies.remove(table);
  }

  /**
   * The entries of a checkpoint that is about to be written, with their times. While it is too
   * early for a checkpoint that would only move those, these are the last checkpoint's. It changes
   * nothing, and does not read a clock.
   */
  public List<TableEntry> stamp(SourcePosition position, List<TableEntry> entries) {
    Optional<Instant> reached = timeAt(position);
    Map<String, TableEntry> before = new HashMap<>();
    Checkpoint last = checkpoints.last().orElse(null);
    lastTables().forEach(entry -> before.put(entry.table(), entry));
    List<TableEntry> stamped =
        entries.stream()
            .map(entry -> entry.withCompleteThrough(timeOf(entry, reached, before)))
            .toList();
    if (!continuous || last == null) {
      return stamped;
    }
    // Whoever has made a change may well begin to wait just after its checkpoint.
    boolean followsChange = changingCheckpoint.equals(lastTime());
    boolean due =
        followsChange
            || overstatedCheckpoint.equals(lastTime())
            || !withoutTimes(entries).equals(withoutTimes(last.tables()))
            || !position.equals(last.position())
            || isNextIdleStep(watermarkOf(last).map(Watermark::time), reached);
    return due ? stamped : last.tables();
  }

  private Optional<Instant> timeOf(
      TableEntry entry, Optional<Instant> reached, Map<String, TableEntry> before) {
    if (entry.status() == TableState.Status.LIVE) {
      return reached;
    }
    if (entry.status() == TableState.Status.DROPPED || entry.snapshotId().isEmpty()) {
      return Optional.empty();
    }
    FinishedCopy copy = finishedCopies.get(entry.table());
    if (entry.status() == TableState.Status.COPIED
        && copy != null
        && copy.snapshotId().equals(entry.snapshotId())) {
      return Optional.of(copy.time());
    }
    return Optional.ofNullable(before.get(entry.table()))
        .filter(old -> old.snapshotId().equals(entry.snapshotId()))
        .flatMap(TableEntry::completeThrough)
        .map(time -> overstatedCheckpoint.equals(lastTime()) ? capped(time) : time);
  }

  /** Steps begin at whole minutes, since those are what schedulers wait for. */
  private boolean isNextIdleStep(Optional<Instant> stored, Optional<Instant> reached) {
    if (stored.isEmpty() || reached.isEmpty()) {
      return reached.isPresent();
    }
    long step = Math.max(1, interval().toMillis() * INTERVALS_PER_IDLE_STEP);
    long from = stored.get().toEpochMilli();
    long to = reached.get().toEpochMilli();
    return to / MINUTE_MILLIS != from / MINUTE_MILLIS
        || to % MINUTE_MILLIS / step != from % MINUTE_MILLIS / step;
  }

  private void sample(Duration wait) {
    if (source instanceof SupportsWatermark watermarks) {
      Instant asked = Instant.now();
      Instant clock = watermarks.clock();
      SourceClockReading reading = new SourceClockReading(asked, clock, Instant.now());
      lastReading.flatMap(reading::setBackSince).ifPresent(this::takeBackTimesAfter);
      lastReading = Optional.of(reading);
      checkpoints.setWithNextCheckpoint(SourceClockReading.PROPERTY, reading.toJson());
      Set<TableEntry> tables = withoutTimes(lastTables());
      if (!tables.equals(lastSeenTables)) {
        lastSeenTables = tables;
        changingCheckpoint = lastTime();
      }
      Watermark next = watermarks.watermark(wait).orElse(null);
      if (next != null && unconfirmed.filter(old -> old.time().isAfter(next.time())).isEmpty()) {
        coversSessionStart |= !next.time().isBefore(clock);
        unconfirmed = Optional.of(new Watermark(toMicros(next.time()), next.position()));
      }
    }
    lastSample = System.nanoTime();
  }

  /** The source may since have committed transactions with any time after this one. */
  private void takeBackTimesAfter(Instant time) {
    ceiling = toMicros(overstatedCheckpoint.equals(lastTime()) ? capped(time) : time);
    overstatedCheckpoint = lastTime();
    unconfirmed = Optional.empty();
    confirmed.replaceAll(old -> new Watermark(capped(old.time()), old.position()));
    runningCopies.replaceAll((table, old) -> old.map(this::capped));
    finishedCopies.replaceAll(
        (table, old) -> new FinishedCopy(capped(old.time()), old.snapshotId()));
  }

  private Instant capped(Instant time) {
    return Collections.min(List.of(time, ceiling));
  }

  private Optional<Instant> timeAt(SourcePosition position) {
    for (int i = confirmed.size() - 1; i >= 0; i--) {
      if (source.isAtOrAfter(position, confirmed.get(i).position())) {
        return Optional.of(confirmed.get(i).time());
      }
    }
    return Optional.empty();
  }

  private List<TableEntry> lastTables() {
    return checkpoints.last().map(Checkpoint::tables).orElse(List.of());
  }

  /** It tells checkpoints apart, and stays when maintenance writes one again. */
  private Optional<Instant> lastTime() {
    return checkpoints.last().map(Checkpoint::time);
  }

  private Duration interval() {
    return context.control().settings().commit().interval();
  }

  /** All live tables of a checkpoint have the same time. */
  private static Optional<Watermark> watermarkOf(Checkpoint checkpoint) {
    return checkpoint.tables().stream()
        .filter(entry -> entry.status() == TableState.Status.LIVE)
        .findFirst()
        .flatMap(TableEntry::completeThrough)
        .map(time -> new Watermark(time, checkpoint.position()));
  }

  private static Set<TableEntry> withoutTimes(List<TableEntry> entries) {
    return entries.stream()
        .map(entry -> entry.withCompleteThrough(Optional.empty()))
        .collect(toSet());
  }

  /** As the checkpoint table stores it. */
  private static Instant toMicros(Instant time) {
    return time.truncatedTo(ChronoUnit.MICROS);
  }
}
