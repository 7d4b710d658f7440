package dev.firn.engine.internal.verify;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.hiding.HiddenColumns;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.Planner;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.run.Checkpoint;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.ReadLimits;
import dev.firn.engine.internal.source.SharedLog;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsLogCopy;
import dev.firn.engine.internal.source.SupportsSnapshotExpiry;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares a pipeline's tables with the source while both may be changing.
 *
 * <p>It takes, in this order, a copy of the log, each table as the lake has it, and a snapshot of
 * the source. So the log's copy starts before any table's position, and the snapshot is after. The
 * keys that the log changes in between are in flight and left out; every other row must be equal.
 * Where the log has a gap nothing can be in flight, and things are compared as they stand.
 */
public final class Verifier {
  private static final Logger LOG = LoggerFactory.getLogger(Verifier.class);

  /** A table that can be compared. The writer only makes batches, unless it is to repair. */
  private record Subject(
      LakeTable target,
      TableDesign design,
      TableState state,
      MergeWriter writer,
      InFlight inFlight) {}

  private final Resources resources;
  private final Source source;
  private final PipelineSettings settings;
  private final boolean repairs;
  private final AtomicInteger keysInFlight = new AtomicInteger();
  private final List<Subject> subjects = new ArrayList<>();

  public Verifier(Resources resources, boolean repairs) {
    this.resources = resources;
    this.source = resources.source();
    this.settings = resources.settings();
    this.repairs = repairs;
  }

  /**
   * Compares every table.
   *
   * @param hasGap whether the log no longer continues from the lake's last checkpoint
   * @param checkpoints reads the last checkpoint
   * @param report takes each table's verdict as soon as it is known
   */
  public void run(
      boolean hasGap, Supplier<Optional<Checkpoint>> checkpoints, Consumer<Verdict> report) {
    try (LogCopy log = hasGap ? null : copyLog()) {
      Optional<Checkpoint> checkpoint = checkpoints.get();
      // The log does not reach back to a table that is waiting for a new copy.
      BiPredicate<String, SourcePosition> cutOff =
          (table, position) ->
              log != null
                  && !source.covers(position, log.start())
                  && checkpoint.filter(last -> last.isLive(table)).isEmpty();
      LakeTables lakeTables = new LakeTables(resources.lake(), settings);
      HiddenColumns hidden = resources.decideColumns(lakeTables, checkpoint);
      hidden.requireSameKey(table -> false);
      for (SourceTable table : resources.withoutHiddenValues(hidden.tables()).values()) {
        Optional<LakeTable> target = lakeTables.find(table.name(), resources.rule(table.name()));
        target
            .map(found -> admit(table, found, hasGap, cutOff))
            .orElse(Optional.of("it has not been copied yet"))
            .ifPresent(
                reason ->
                    report.accept(
                        Verdict.notCompared(
                            target.map(LakeTable::name).orElse(table.name().toString()), reason)));
      }
      try (SourceSnapshot snapshot = source.snapshot()) {
        if (log != null) {
          replay(log, snapshot);
        }
        subjects.forEach(subject -> report.accept(compare(subject, snapshot)));
      }
    } catch (OutOfStep e) {
      throw new FirnException.OutsideFailure(
          "%s cannot be compared now, because %s. Run firn sync first."
              .formatted(e.table(), e.reason()));
    } finally {
      subjects.forEach(subject -> subject.writer.close());
    }
  }

  private LogCopy copyLog() {
    if (source instanceof SupportsLogCopy copying) {
      return copying.copyLog();
    }
    SourcePosition start = source.log().orElseThrow().start();
    return new SharedLog(start, (tables, until) -> source.stream(start, tables));
  }

  /** Adds a table to the subjects, or returns why it cannot be one. */
  private Optional<String> admit(
      SourceTable table,
      LakeTable target,
      boolean hasGap,
      BiPredicate<String, SourcePosition> cutOff) {
    TableState state = TableState.of(target.table(), settings.name());
    if (state.status() == TableState.Status.COPYING) {
      return Optional.of("it has not been copied yet");
    }
    if (FirnColumns.isEventLog(target.table().schema())) {
      return Optional.of("it holds events, not the rows that the source has now");
    }
    if (table instanceof ReadLimits limits && limits.whyNotRead(state.fingerprint()).isPresent()) {
      return Optional.of("its source is not read; firn status says why");
    }
    if (state.status() == TableState.Status.COPIED || table.whyNotFollowed().isPresent()) {
      return Optional.of(
          "it is copied whole at each sync, and no log tells what has changed since");
    }
    Optional<TableDesign> design =
        Planner.storedDesign(table, resources.rule(table.name()), target.table(), state);
    boolean follows = !hasGap && state.status() == TableState.Status.LIVE;
    if (design.isEmpty() || (follows && table.driftSince(state.fingerprint()).reshaped())) {
      return Optional.of(
          state.status() == TableState.Status.LIVE
              ? "a change to its definition is in flight"
              : "it is " + state.status().label() + ", and has another schema than its source");
    }
    SourcePosition position =
        new SourcePosition(
            Bookmark.read(target.table().properties(), settings.name()).orElseThrow().position());
    if (follows && cutOff.test(target.name(), position)) {
      return Optional.of("a new copy of it is in flight");
    }
    MergeWriter writer = resources.writer(target.table(), Repair.shape(design.get()));
    subjects.add(
        new Subject(
            target,
            design.get(),
            state,
            writer,
            new InFlight(Sides.columns(design.get()), writer::newBatch, keysInFlight)));
    return Optional.empty();
  }

  private void replay(LogCopy log, SourceSnapshot snapshot) {
    List<Subscription> live =
        subjects.stream()
            .filter(subject -> subject.state.status() == TableState.Status.LIVE)
            .map(
                subject ->
                    new Subscription(
                        subject.design.projection(),
                        new SourcePosition(subject.writer.position().orElseThrow()),
                        subject.state.fingerprint(),
                        Optional.empty(),
                        subject.inFlight))
            .toList();
    log.replay(live, snapshot.position());
  }

  private Verdict compare(Subject subject, SourceSnapshot snapshot) {
    String name = subject.target.name();
    SourceTable table = subject.design.source();
    if (subject.inFlight.isTruncated()) {
      return Verdict.notCompared(name, "a TRUNCATE is in flight");
    }
    TableRule rule = resources.rule(table.name());
    boolean repairing =
        repairs
            && !rule.shared()
            && !rule.merging().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)
            && subject.state.status() == TableState.Status.LIVE;
    Sides sides =
        new Sides(
            subject.design,
            subject.target.table(),
            snapshot,
            source.bytes(table),
            subject.writer::newBatch);
    Comparison comparison = new Comparison(sides, subject.inFlight.keys(), rule.shared());
    NumberWatch numbers = new NumberWatch(subject.design, rule);
    comparison.run(
        repairing
            ? new Repair(sides, subject.writer, subject.design, numbers)::replace
            : keys -> {});
    if (Stream.ofNullable(resources.describe().get(table.name()))
        .noneMatch(now -> now.fingerprint().equals(table.fingerprint()))) {
      return Verdict.notCompared(name, "its definition changed during the comparison");
    }
    if (SupportsSnapshotExpiry.hasExpired(snapshot)
        && comparison.verdict(name, false).differences() > 0) {
      return Verdict.notCompared(name, "the source did not keep its snapshot for long enough");
    }
    if (numbers.isOutgrown()) {
      numbers.save(() -> resources.lake().catalog().loadTable(subject.target.id()));
      LOG.warn(
          "{} was not repaired, because the source has numbers that the type of {} cannot hold. Run"
              + " firn sync, which changes the type, and then repair it.",
          name,
          numbers.columns());
      return comparison.verdict(name, false);
    }
    // A commit vouches for the rows, even if another engine's changes left nothing to repair.
    if (subject.writer.hasChanges() || (repairing && subject.writer.isChangedOutside())) {
      subject.writer.commit(
          new Commit(
              Commit.Kind.CHANGES,
              subject.writer.position().orElseThrow(),
              subject.state.toJson()));
    }
    return comparison.verdict(name, repairing);
  }
}
