package dev.firn.writer.history;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.internal.commit.HistoryLink;
import dev.firn.writer.internal.commit.HistoryLink.UnrecordedCommit;
import dev.firn.writer.internal.commit.InMemoryTableOperations;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.HistoryColumns;
import dev.firn.writer.internal.merge.LiveRowScan;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.WriterSettings;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * Writes a table's changes to its {@link HistoryTable}. Give it each batch before the table's own
 * writer gets it. To commit, take {@link #nextCommit}, commit the history's {@link #writer} with
 * the first part, and then, or in the same transaction, the table with the second. Not thread-safe.
 */
public final class HistoryWriter implements AutoCloseable {
  /** The commits that a history and its table have to make, in this order. */
  public record Commits(CommitInfo history, CommitInfo table) {}

  private final HistoryMapping mapping;
  private final MergeWriter writer;
  private final WriterSettings settings;
  private final List<NestedField> tableColumns;
  private final HistoryColumns columns;
  private final HistoryClock clock;
  private final Runnable heartbeat;

  /** For each column of the history, the table's. The rescued values stand in where it has none. */
  private final int[] sourceColumns;

  /** For each column of the table, the history's, or -1. */
  private final int[] targetColumns;

  HistoryWriter(
      Table history,
      HistoryMapping mapping,
      Map<String, String> properties,
      WriterSettings settings,
      BufferAllocator allocator,
      Runnable heartbeat) {
    this.mapping = mapping;
    this.settings = settings;
    this.heartbeat = heartbeat;
    this.tableColumns = mapping.tableColumns();
    this.writer = MergeWriter.open(history, mapping.spec(properties), settings, allocator);
    WriteLayout layout = writer.pendingCommit().layout();
    this.columns = HistoryColumns.of(layout);
    this.clock = new HistoryClock(state().micros());
    this.sourceColumns = new int[layout.rescuedColumn()];
    this.targetColumns = new int[tableColumns.size()];
    Arrays.fill(sourceColumns, tableColumns.size());
    for (int column = 0; column < targetColumns.length; column++) {
      Integer id = columns.fieldIds().get(tableColumns.get(column).fieldId());
      targetColumns[column] = id == null ? -1 : layout.column(id);
      if (id != null) {
        sourceColumns[targetColumns[column]] = column;
      }
    }
    if (mapping.needsRewrite()) {
      writer.expectRescued(mapping.rescuedIds());
      addStep(writer, (work, locator) -> rewriteAll(work));
    }
  }

  /** The history table's own writer, to commit, spill and maintain it. */
  public MergeWriter writer() {
    return writer;
  }

  /** Adds changes to the table, in log order. The batch stays the caller's. */
  public void apply(ChangeBatch changes) {
    ChangeBatch copy = writer.newBatch();
    try {
      copyValues(changes, copy);
      int[] rescued =
          changes.rescuedColumns().stream().filter(column -> targetColumns[column] >= 0).toArray();
      changes.forEachRow(
          (origin, row) -> {
            if (row == 0 || changes.operation(row - 1) != Operation.BEFORE) {
              clock.advance(origin);
            }
            setTime(copy, row);
            for (int column : rescued) {
              copy.rescuedColumns().set(targetColumns[column]);
              String text = changes.rescuedText(column, row);
              if (text != null) {
                copy.rescue(targetColumns[column], text);
              }
            }
            copy.endRowLike(changes, row, sourceColumns, changes.operation(row));
          });
    } catch (RuntimeException e) {
      copy.close();
      throw e;
    }
    writer.apply(copy);
  }

  /** Ends every current version. */
  public void truncate(ChangeOrigin origin) {
    AtomicBoolean timed = new AtomicBoolean();
    Consumer<ChangeBatch> end =
        deletes -> {
          if (!timed.getAndSet(true)) {
            clock.advance(origin);
          }
          IntStream.range(0, deletes.size()).forEach(row -> setTime(deletes, row));
          writer.apply(deletes);
        };
    List<Integer> key = new ArrayList<>(writer.pendingCommit().layout().tableSpec().key());
    if (key.isEmpty()) {
      key.addAll(columns.fieldIds().values());
    }
    writer
        .pendingCommit()
        .scan(
            work ->
                new LiveRowScan(
                        work.onFiles(HistoryComparison::mayBeCurrent).withKey(key),
                        List.of(HistoryColumns.VALID_TO_ID))
                    .delete(
                        vectors -> {
                          heartbeat.run();
                          return vectors.get(0)::isNull;
                        },
                        writer::newBatch,
                        end));
  }

  /**
   * What to commit, if the table's next commit concerns the history. No changes may follow until
   * both have committed.
   *
   * @param table the table's writer
   * @param complete false if that has also had changes that were not given to this one
   */
  public Optional<Commits> nextCommit(MergeWriter table, CommitInfo commit, boolean complete) {
    TableMetadata history = writer.committer().base();
    TableMetadata base = table.committer().base();
    if (!writer.hasChanges()
        && history.currentSnapshot() != null
        && writer.pendingCommit().layout().isStoredIn(history)
        && history.properties().entrySet().containsAll(properties().entrySet())) {
      return Optional.empty();
    }
    String commitId = state().nextCommitId();
    clock.endAt(clock.micros());
    Map<String, String> ofTable = new HashMap<>(commit.properties());
    ofTable.put(HistoryLink.COMMIT_ID, commitId);
    if (!complete) {
      ofTable.putAll(HistoryLink.unrecorded(base, commitId));
    }
    return Optional.of(
        new Commits(
            commitInfo(
                commit.kind(),
                commit.position(),
                HistoryState.afterChanges(history, base, commitId, clock.micros())),
            commit.with(commit.summary(), ofTable)));
  }

  /** After the table's commit, records what that has changed by other means, if anything. */
  public void catchUp(MergeWriter table, Table lakeTable) {
    TableMetadata base = table.committer().base();
    if (!state().isEqualTo(base)) {
      TableOperations operations = ((HasTableOperations) lakeTable).operations();
      compare(InMemoryTableOperations.table(operations, base, lakeTable.name()), false);
    }
  }

  @Override
  public void close() {
    writer.close();
  }

  /**
   * Records the differences from the table, and commits them.
   *
   * @param whole whether the history may differ in any row, whatever the table has been through
   */
  void compare(Table table, boolean whole) {
    TableMetadata base = ((HasTableOperations) table).operations().current();
    HistoryState state = state();
    UnrecordedCommit unrecorded = UnrecordedCommit.of(base);
    Map<String, String> stored = writer.committer().base().properties();
    boolean sameColumns =
        Stream.of(HistoryColumns.FIELD_IDS, FirnColumns.KEY_PROPERTY)
            .allMatch(name -> Objects.equals(stored.get(name), properties().get(name)));
    Snapshot equalAt =
        !whole
                && sameColumns
                && state.hasChangesOf(base)
                && unrecorded.previousId().equals(state.comparedId())
            ? base.snapshot(unrecorded.parentId())
            : null;
    HistoryState.Undo sameCommit = unrecorded.id().equals(state.commitId()) ? state.undo() : null;
    long micros = clock.after(sourceTime(table));
    AtomicBoolean differs = new AtomicBoolean();
    writer.expectRescued(mapping.historyIds(MergeWriter.rescuedFields(table)));
    addStep(
        writer,
        (work, locator) ->
            differs.set(
                new HistoryComparison(
                        work, table, mapping.tableSources(), settings.cacheFolder(), heartbeat)
                    .run(locator, equalAt, sameCommit, micros)));
    writer.prepare();
    clock.endAt(differs.get() ? micros : clock.micros());
    writer.commit(
        commitInfo(
            CommitInfo.Kind.COPY,
            CommittedPosition.read(base.properties(), settings.pipeline())
                .map(CommittedPosition::position)
                .orElse(""),
            HistoryState.equalTo(base, clock.micros())));
  }

  static CommitInfo commitInfo(CommitInfo.Kind kind, String position, HistoryState state) {
    return new CommitInfo(kind, position, "{\"status\":\"live\"}", Map.of(), state.toProperties());
  }

  /** Adds work on files to a commit that has no changes yet. After a conflict it is done again. */
  static void addStep(MergeWriter writer, BiConsumer<MergeContext, RowLocator> step) {
    PendingCommit.PreparedFiles files =
        (work, locator, deletedKeys, table) -> {
          // The step before may have replaced files that the index still knows.
          locator.reconcile(work.files());
          step.accept(work, locator);
        };
    writer.pendingCommit().addPrepared(List.of(files));
  }

  /**
   * The latest time at which the source is known to have been as the table shows it. A later one
   * could be after changes that the table has yet to get.
   */
  private static long sourceTime(Table table) {
    long millis = System.currentTimeMillis();
    for (Snapshot snapshot : ThinnedHistory.of(table).ancestors(table.currentSnapshot())) {
      Optional<Long> time =
          Stream.of(CommittedPosition.SOURCE_TIME, CommittedPosition.COPY_TIME)
              .flatMap(key -> Stream.ofNullable(snapshot.summary().get(key)))
              .map(text -> DateTimeUtil.microsFromInstant(Instant.parse(text)))
              .filter(HistoryClock::isPlausible)
              .max(Comparator.naturalOrder());
      if (time.isPresent()) {
        return time.get();
      }
      millis = snapshot.timestampMillis();
    }
    return TimeUnit.MILLISECONDS.toMicros(millis);
  }

  private HistoryState state() {
    return HistoryState.of(writer.committer().base());
  }

  private Map<String, String> properties() {
    return writer.pendingCommit().layout().tableSpec().properties();
  }

  private void setTime(ChangeBatch batch, int row) {
    VectorValues.setLong(batch.vector(columns.validFrom()), row, clock.micros());
    VectorValues.set(batch.vector(columns.fromExact()), row, clock.isExact());
  }

  private void copyValues(ChangeBatch changes, ChangeBatch copy) {
    List<FieldVector> vectors = changes.sealedVectors();
    List<NestedField> fields = writer.pendingCommit().layout().fields();
    RowGatherer rows = new RowGatherer();
    IntStream.range(0, changes.size()).forEach(row -> rows.add(0, row));
    for (int column = 0; column < targetColumns.length; column++) {
      int target = targetColumns[column];
      if (target < 0) {
        continue;
      }
      Type from = tableColumns.get(column).type();
      Type to = fields.get(target).type();
      if (ValueConversions.isInPlace(to, from)) {
        rows.copy(new FieldVector[] {vectors.get(column)}, copy.vector(target), 0);
      } else {
        UnaryOperator<Object> widen = ValueConversions.between(from, to, false).orElseThrow();
        VersionCopier.convert(vectors.get(column), widen, copy.vector(target));
      }
    }
  }

  private void rewriteAll(MergeContext work) {
    VersionCopier copier =
        new VersionCopier(
            work,
            work.io(),
            mapping.storedSources(),
            VersionCopier.rescuedField(work.layout()),
            heartbeat);
    for (LiveDataFile file : work.files().live()) {
      copier.copy(file.file(), work.liveRows(file), Map.of());
      work.files().remove(file);
    }
  }
}
