package dev.firn.engine.internal.run;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsLogRetention;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The loop: reads the log into the followed tables, and commits them at the ends of transactions.
 */
final class Streaming implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Streaming.class);

  private static final Duration POLL = Duration.ofMillis(20);

  /** While tables are idle, checkpoints only let the log be recycled, which is not urgent. */
  private static final Duration IDLE_CHECKPOINTS = Duration.ofSeconds(10);

  /**
   * How far to stream.
   *
   * @param logStart where the source's log starts
   * @param target where a sync ends, and where tables that changed their shape can first commit
   * @param outdated whether the source, as described now, needs a new plan
   */
  record Course(
      SourcePosition logStart,
      SourcePosition target,
      boolean continuous,
      Predicate<Map<TableName, SourceTable>> outdated) {}

  private final Resources resources;
  private final Source source;
  private final Checkpoints checkpoints;
  private final Copier copier;
  private final Freshness freshness;
  private final List<Checkpoint.Entry> resting;
  private final List<Follower> followers = new ArrayList<>();
  private @Nullable Maintenance maintenance;
  private SourcePosition released = SourcePosition.NONE;
  private long committedChanges;
  private long lastCommit = System.nanoTime();
  private long lastCheckpoint = System.nanoTime() - IDLE_CHECKPOINTS.toNanos();
  private SourcePosition from = SourcePosition.NONE;
  private SourcePosition reached = SourcePosition.NONE;
  private boolean outdated;

  Streaming(
      Resources resources,
      Checkpoints checkpoints,
      Copier copier,
      List<TablePlan.Follow> plans,
      List<Checkpoint.Entry> resting,
      SharedSnapshot snapshot) {
    this.resources = resources;
    this.source = resources.source();
    this.checkpoints = checkpoints;
    this.copier = copier;
    this.freshness = new Freshness(source);
    this.resting = resting;
    try {
      plans.forEach(
          plan -> followers.add(new Follower(resources, plan, snapshot, this::boundMemory)));
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  Round.End run(Course course) {
    released = course.logStart;
    // An empty copy of its own, so that a new table's first rows are changes to those who read
    // them.
    Concurrently.forEach(
        followers.stream().filter(Follower::isNew).toList(),
        Concurrently.COMMITS,
        follower -> follower.commit(follower.position()));
    from =
        Stream.concat(
                followers.stream().map(Follower::position),
                Replay.of(source).map(Replay::unread).stream())
            .reduce(source::earliest)
            .orElse(course.target);
    try (ChangeStream stream =
        source.stream(from, followers.stream().map(Follower::subscription).toList())) {
      stream.stopAt(course.continuous && !anyHeld() ? null : course.target);
      if (course.continuous && resources.settings().maintenance().enabled()) {
        maintenance =
            Maintenance.besideIngestion(
                resources,
                checkpoints,
                followers.stream()
                    .filter(follower -> !follower.isHeld())
                    .collect(Collectors.toMap(Follower::lakeName, Follower::upkeep)));
      }
      long started = System.nanoTime();
      Control control = resources.control();
      while (!control.isOverdue()) {
        ChangeStream.Place place = stream.advance(POLL);
        if (place == ChangeStream.Place.AT_LIMIT) {
          stream.flush();
          if (anyHeld()) {
            followers.forEach(Follower::mend);
            checkSource(stream, course);
            followers.forEach(Follower::release);
          }
          commit(stream, course);
          reached = stream.position();
          followers.stream()
              .filter(Follower::startsOver)
              .forEach(follower -> copier.noteCopied(follower.name()));
          // A service goes on in a new round, which lets go of the snapshot.
          return course.continuous ? Round.End.AGAIN : Round.End.DONE;
        }
        if (place == ChangeStream.Place.BEFORE_NEW_SHAPE) {
          commit(stream, course);
          return Round.End.AGAIN;
        }
        if (place == ChangeStream.Place.BEFORE_BAD_RECORD) {
          commit(stream, course);
        }
        if (place == ChangeStream.Place.BETWEEN_TRANSACTIONS) {
          long now = System.nanoTime();
          copier.commitFinished();
          boolean stopping =
              control.isCutShort() || (control.isOutOfTime() && !anyHeld() && stream.changes() > 0);
          boolean adopting =
              course.continuous
                  && !anyHeld()
                  && copier.hasCommitted()
                  && (!copier.isBusy() || now - started > Round.GATHERING.toNanos());
          if (stopping || adopting || isCommitDue(stream, now)) {
            commit(stream, course);
          }
          if (stopping || adopting || (outdated && course.continuous && !anyHeld())) {
            return stopping ? Round.End.STOPPED : Round.End.AGAIN;
          }
          if (maintenance != null) {
            maintenance.step();
          }
        }
      }
      LOG.info("Stopped inside a large transaction, which the next run will read again.");
      return Round.End.STOPPED;
    }
  }

  /** Where the stream stood when it met its target. */
  SourcePosition reached() {
    return reached;
  }

  List<Checkpoint.Entry> entries() {
    return followers.stream().map(Follower::entry).toList();
  }

  @Override
  public void close() {
    try {
      if (maintenance != null) {
        maintenance.close();
      }
    } finally {
      followers.forEach(Follower::close);
    }
  }

  /**
   * Commits the tables that are due, and returns them. A table that has passed a bad event never
   * meets it again, so the source's own tables, where it has gone, commit first, and also while the
   * stream is behind them.
   */
  private List<Follower> commitTables(SourcePosition position) {
    List<Follower> own = followers.stream().filter(Follower::isSourcesOwn).toList();
    if (own.stream().anyMatch(Follower::isHeld)) {
      return List.of();
    }
    List<Follower> first =
        own.stream().filter(follower -> follower.isDue(follower.position())).toList();
    first.forEach(
        follower ->
            follower.commit(
                source.covers(position, follower.position()) ? position : follower.position()));
    List<Follower> others =
        followers.stream().filter(follower -> follower.isDue(position)).toList();
    Concurrently.forEach(others, Concurrently.COMMITS, follower -> follower.commit(position));
    return Stream.concat(first.stream(), others.stream()).toList();
  }

  private boolean isCommitDue(ChangeStream stream, long now) {
    PipelineSettings.CommitSettings limits = resources.control().settings().commit();
    return stream.changes() - committedChanges >= limits.maxRows()
        || now - lastCommit >= limits.interval().toNanos();
  }

  private void commit(ChangeStream stream, Course course) {
    long started = System.nanoTime();
    SourcePosition position = stream.position();
    stream.flush();
    checkSource(stream, course);
    List<Follower> due = commitTables(position);
    long changes = stream.changes() - committedChanges;
    committedChanges += changes;

    if (!due.isEmpty()
        || !course.continuous
        || System.nanoTime() - lastCheckpoint >= IDLE_CHECKPOINTS.toNanos()) {
      checkpoint(stream);
    }
    if (maintenance != null) {
      maintenance.committed(due.stream().map(Follower::lakeName).toList());
    }
    // Counted from here, so that commits slower than the interval still leave time to read.
    lastCommit = System.nanoTime();
    Activity activity = resources.control().activity();
    if (!anyHeld()) {
      Stream.concat(
              freshness.reach(position).stream(),
              due.stream().flatMap(follower -> follower.sourceTime().stream()))
          .forEach(activity::caughtUpTo);
    }
    if (changes > 0) {
      activity.committed(changes, Duration.ofNanos(lastCommit - started));
    }
    if (changes > 0 && !due.isEmpty()) {
      LOG.info(
          String.format(
              Locale.ROOT,
              "Committed %,d changes to %d of %d tables at %s in %,d ms.",
              changes,
              due.size(),
              followers.size(),
              position,
              TimeUnit.NANOSECONDS.toMillis(lastCommit - started)));
    }
  }

  /**
   * Writes a checkpoint if the stream has reached every table, and only then lets go of the log.
   */
  private void checkpoint(ChangeStream stream) {
    SourcePosition position = stream.position();
    Checkpoint last = checkpoints.last().orElseThrow();
    if (anyHeld()
        || Stream.concat(Stream.of(last.position()), followers.stream().map(Follower::position))
            .anyMatch(p -> !source.covers(position, p))) {
      return;
    }
    lastCheckpoint = System.nanoTime();
    checkpoints.write(
        source,
        position,
        Stream.of(resting, entries(), copier.pendingEntries()).flatMap(List::stream).toList(),
        LogCheck.lastTransaction(stream)
            .or(
                () ->
                    last.lastTransaction().filter(unused -> source.covers(last.position(), from))));
    SourcePosition safe = copier.positions().reduce(position, source::earliest);
    if (!source.covers(released, safe)) {
      released = safe;
      stream.acknowledge(safe);
    }
  }

  /**
   * Makes sure that what was read means what the plan took it to mean, and that none of it was
   * skipped.
   */
  private void checkSource(ChangeStream stream, Course course) {
    Map<TableName, SourceTable> now = resources.describe();
    followers.forEach(follower -> follower.check(now.get(follower.name())));
    outdated = course.outdated.test(now);
    Instant asked = Instant.now();
    Source.LogState log =
        source
            .log()
            .filter(kept -> kept.broken().isEmpty())
            .filter(
                kept ->
                    !(source instanceof SupportsLogRetention)
                        || source.covers(released, kept.start()))
            .orElseThrow(() -> new Replan("the start of the source's log moved"));
    freshness.saw(asked, log.end());
  }

  private boolean anyHeld() {
    return followers.stream().anyMatch(Follower::isHeld);
  }

  private void boundMemory() {
    while (followers.stream().mapToLong(Follower::bufferedBytes).sum() > Resources.BUFFER_BYTES) {
      Collections.max(followers, Comparator.comparingLong(Follower::bufferedBytes)).spill();
    }
  }
}
