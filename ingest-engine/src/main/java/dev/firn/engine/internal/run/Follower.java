package dev.firn.engine.internal.run;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.RuledReceiver;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.RowCondition;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.StoredValues;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsRowFilter;
import dev.firn.engine.internal.source.TableName;
import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.Origin;
import dev.firn.writer.internal.RowDigest;
import dev.firn.writer.internal.Upkeep;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A table that follows the log.
 *
 * <p>A table that has drifted is <i>held</i>: it takes changes but does not commit until the stream
 * stands at a position past the drift. There it is mended from a snapshot of that same position, if
 * need be: stale rows are replaced, and doubtful columns are compared. So no snapshot of it shows a
 * guess.
 */
final class Follower extends RuledReceiver implements StoredValues, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Follower.class);

  private final Resources resources;
  private final TablePlan.Follow plan;
  private final TableDesign design;
  private final TableRule rule;
  private final SharedSnapshot snapshot;
  private final Runnable afterBatch;
  private final MergeWriter writer;
  private final NumberWatch numbers;
  private final @Nullable SeenKeys seen;
  private TableState state;
  private boolean unsaved;
  private boolean held;
  private SourcePosition position;
  private Commit.Kind kind;
  private RowCounts uncommitted = RowCounts.NONE;
  private long sourceMicros = Long.MIN_VALUE;

  Follower(
      Resources resources, TablePlan.Follow plan, SharedSnapshot snapshot, Runnable afterBatch) {
    super(resources.rule(plan.target().source()));
    this.resources = resources;
    this.plan = plan;
    this.design = plan.design();
    this.rule = resources.rule(plan.target().source());
    this.snapshot = snapshot;
    this.afterBatch = afterBatch;
    this.numbers = new NumberWatch(design, rule);
    this.writer = resources.writer(plan.target(), design.shape());
    if (plan.completesCopy()) {
      writer.replaceWith(writer.resumeLoad());
    } else if (plan.start() == TablePlan.Start.EMPTY) {
      writer.replaceWith(writer.newLoad());
    } else if (plan.start() == TablePlan.Start.AFTER_GAP && rule.form().append()) {
      writer.markGap();
    }
    // Only a recopy follows a parked table. In a source of events, it has no copy to make.
    if (plan.stored().status() == TableState.Status.PARKED && !isNew(plan)) {
      writer.expectRepeatedInserts();
    }
    this.seen = plan.start() == TablePlan.Start.REBUILD ? new SeenKeys(design.shape()) : null;
    boolean startsOver = plan.start() != TablePlan.Start.AS_IT_IS;
    this.state = design.state();
    this.unsaved =
        startsOver
            || !state.equals(plan.stored())
            || !design.shape().isStoredIn(plan.target().table());
    boolean replaces = startsOver && plan.start() != TablePlan.Start.AFTER_GAP;
    this.held = plan.drift().reshaped() || replaces;
    this.kind = isNew(plan) || replaces ? Commit.Kind.COPY : Commit.Kind.CHANGES;
    this.position = plan.from();
  }

  static boolean needsSnapshot(TablePlan.Follow plan) {
    return plan.completesCopy()
        || plan.drift().staleRows().isPresent()
        || !plan.design().fieldIds(plan.drift().doubtfulColumns()).isEmpty();
  }

  TableName name() {
    return plan.target().source();
  }

  SourcePosition position() {
    return position;
  }

  boolean isHeld() {
    return held;
  }

  Subscription subscription() {
    return new Subscription(
        design.projection(),
        position,
        plan.stored().fingerprint(),
        plan.completesCopy() ? Optional.of(snapshot.get()) : Optional.empty(),
        this);
  }

  Checkpoint.Entry entry() {
    return new Checkpoint.Entry(plan.target().name(), TableState.Status.LIVE, writer.snapshotId());
  }

  @Override
  public ChangeBatch newBatch() {
    return writer.newBatch();
  }

  @Override
  public void accept(ChangeBatch batch) {

    if (!numbers.admits(batch)) {
      batch.close();
      saveDigits();
      return;
    }
    if (seen != null) {
      seen.add(batch);
    }
    uncommitted = uncommitted.plus(RowCounts.ofChanges(batch));
    batch.lastOrigin().ifPresent(origin -> sourceMicros = origin.commitMicros());
    write(() -> writer.apply(batch));
    afterBatch.run();
  }

  @Override
  public void lookUp(ChangeBatch keys, List<Integer> batchColumns, FoundRowConsumer receiver) {
    write(() -> writer.lookUp(keys, batchColumns, receiver::found));
  }

  @Override
  public void truncate(Origin origin) {
    if (rule.shared()) {
      throw new OutOfStep(name(), "it was truncated");
    }
    if (takes(Event.TRUNCATE)) {
      write(() -> writer.truncate(origin));
    }
  }

  @Override
  public Subscription.Continuity continuity() {
    if (plan.start() == TablePlan.Start.EMPTY || plan.start() == TablePlan.Start.REBUILD) {
      return Subscription.Continuity.EMPTY;
    }
    return startsOver() ? Subscription.Continuity.AFTER_GAP : Subscription.Continuity.GOES_ON;
  }

  /** Whether it completes a copy, or a replay or a start after a gap takes the place of one. */
  boolean startsOver() {
    return plan.start() != TablePlan.Start.AS_IT_IS;
  }

  /** Whether it starts empty, in a source that has only a log. */
  boolean isNew() {
    return isNew(plan);
  }

  private static boolean isNew(TablePlan.Follow plan) {
    return plan.stored().identity().isEmpty();
  }

  boolean isSourcesOwn() {
    return resources.settings().source().ownRule(resources.settings().name(), name()).isPresent();
  }

  String lakeName() {
    return plan.target().name();
  }

  Upkeep upkeep() {
    return writer.upkeep();
  }

  long bufferedBytes() {
    return writer.bufferedBytes();
  }

  void spill() {
    write(writer::spill);
  }

  /**
   * Compares the table with how it was planned. What leaves its rows alone, such as vacuuming, is
   * noted.
   */
  void check(@Nullable SourceTable now) {
    requireExactNumbers();
    if (now == null
        || now.whyNotFollowed().isPresent()
        || !now.columns().equals(design.source().columns())) {
      throw new Replan(name() + " changed");
    }
    if (!now.fingerprint().equals(state.fingerprint())) {
      // A held table is about to be read from a snapshot, which any rewrite spoils.
      if (now.driftSince(state.fingerprint()).reshaped() || (held && needsSnapshot(plan))) {
        throw new Replan(name() + " changed");
      }
      state = state.withFingerprint(now.fingerprint());
      unsaved = true;
    }
  }

  /** Mends a held table, given that the stream stands at the snapshot's position. */
  void mend() {
    if (held) {
      write(
          () -> {
            if (seen != null) {
              seen.deleteOthers(writer);
            }
            plan.drift().staleRows().ifPresent(this::replace);
            requireExactNumbers();
            compare(design.fieldIds(plan.drift().doubtfulColumns()));
          });
    }
  }

  void release() {
    held = false;
  }

  boolean isDue(SourcePosition streamPosition) {
    return !held
        && (unsaved || writer.hasChanges())
        && resources.source().covers(streamPosition, position);
  }

  void commit(SourcePosition streamPosition) {
    requireExactNumbers();
    write(() -> writer.commit(new Commit(kind, streamPosition.text(), state.toJson())));
    kind = Commit.Kind.CHANGES;
    position = streamPosition;
    unsaved = false;
    resources.control().activity().committed(lakeName(), uncommitted);
    uncommitted = RowCounts.NONE;
  }

  /** When the source committed the last change that the table has taken. */
  Optional<Instant> sourceTime() {
    return sourceMicros == Long.MIN_VALUE
        ? Optional.empty()
        : Optional.of(Instant.EPOCH.plus(sourceMicros, ChronoUnit.MICROS));
  }

  @Override
  public void close() {
    writer.close();
  }

  private void replace(Drift.RowFilter stale) {
    if (!takes(Event.READ)) {
      return;
    }
    LOG.info("Partitions of {} have changed; reading those again.", plan.target().name());
    if (!stale.onlyAdded() || (design.shape().key().isEmpty() && !keepsEvents())) {
      writer.deleteWhere(
          design.fieldIds(stale.columnIds()),
          vectors ->
              ((SupportsRowFilter) snapshot.get()).test(design.projection(), stale, vectors));
    }
    snapshot
        .get()
        .read(
            design.projection(),
            stale.condition(),
            writer::newBatch,
            batch -> {
              accept(batch);
              return writer.newBatch();
            });
  }

  private void compare(List<Integer> fieldIds) {
    if (fieldIds.isEmpty()) {
      return;
    }
    SourceTable table = design.source();
    List<Projection.Output> doubtful =
        design.projection().outputs().stream()
            .filter(output -> plan.drift().doubtfulColumns().contains(output.column().id()))
            .toList();
    String names = doubtful.stream().map(output -> output.column().name()).collect(joining(", "));
    LOG.info(
        "Comparing {} of {} with the source, as DDL may have changed values.",
        names,
        plan.target().name());
    List<Projection.Output> read =
        design.projection().outputs().stream()
            .filter(
                output ->
                    table.key().isEmpty()
                        || table.key().contains(output.column().id())
                        || doubtful.contains(output))
            .toList();
    RowDigest digest = writer.newDigest(fieldIds);
    snapshot
        .get()
        .read(
            new Projection(table, read),
            RowCondition.ALL_ROWS,
            writer::newBatch,
            batch -> {
              digest.add(batch);
              batch.clear();
              return batch;
            });
    if (!writer.holds(digest)) {
      throw new OutOfStep(name(), "DDL has changed values of " + names);
    }
  }

  /** The changes from an outgrown column's first number on were left out, and must come again. */
  private void requireExactNumbers() {
    if (numbers.isOutgrown()) {
      throw NumbersOutgrown.of(name(), saveDigits());
    }
  }

  private boolean saveDigits() {
    return numbers.save(() -> resources.lake().catalog().loadTable(plan.target().id()));
  }

  private void write(Runnable step) {
    Parking.guard(name(), step);
  }
}
