package dev.firn.engine.checkpoint;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableRegistry;
import dev.firn.source.Source;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsCheckpointNote;
import dev.firn.source.support.JsonTrees;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.CheckpointPins;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.iceberg.util.SnapshotUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A pipeline's last checkpoint, kept as the rows of an Iceberg table. It is written like any other,
 * so a checkpoint too is a compare-and-set, and an instance that fell behind cannot move it back.
 */
public final class CheckpointTable implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointTable.class);
  private static final int RETAINED_SNAPSHOTS = 10;
  private static final int EXPIRY_THRESHOLD = 40;
  private static final String COMPLETE_THROUGH = "firn.complete-through";

  /** A table of an earlier release gets the columns that it lacks with its next checkpoint. */
  private static final Schema SCHEMA =
      new Schema(
          NestedField.required(1, "position", Types.StringType.get()),
          NestedField.required(2, "checkpointed_at", Types.TimestampType.withZone()),
          NestedField.required(3, "table_name", Types.StringType.get()),
          NestedField.required(4, "status", Types.StringType.get()),
          NestedField.optional(5, "snapshot_id", Types.LongType.get()),
          NestedField.optional(6, "complete_through", Types.TimestampType.withZone()));

  private final PipelineSettings settings;
  private final Lake lake;
  private final Table table;
  private final MergeWriter writer;
  private final TableRegistry registry;

  /** Tells this instance's checkpoints from others', on any thread and during a write. */
  private final String writerId = UUID.randomUUID().toString();

  private final Optional<String> stateAtOpen;
  private CutTimes cutTimes;
  private Optional<Checkpoint> last = Optional.empty();
  private final HistoryEntries histories = new HistoryEntries();

  /** The history tables in the last checkpoint, by the names of their tables. */
  private Map<String, TableEntry> lastHistories = Map.of();

  private final Map<String, Long> snapshots = new HashMap<>();
  private final Map<String, String> nextProperties = new HashMap<>();

  private CheckpointTable(
      PipelineSettings settings, Lake lake, Table table, boolean isNew, BufferAllocator allocator) {
    this.settings = settings;
    this.registry = new TableRegistry(table, isNew);
    this.lake = lake;
    this.table = table;
    this.cutTimes = CutTimes.read(table.properties());
    this.stateAtOpen = stateOf(table);
    Optional<CheckpointRows> stored = CheckpointRows.read(table, settings.name());
    stored.ifPresent(
        rows ->
            histories.putAll(rows.checkpoint().tables(), rows.histories(), TableEntry::snapshotId));
    setLast(stored.map(CheckpointRows::checkpoint));
    this.writer =
        MergeWriter.open(
            table,
            new TableSpec(SCHEMA, List.of(), List.of(), Set.of(), Map.of()),
            settings.writerSettings(),
            allocator);
  }

  public static boolean exists(Lake lake, String pipeline) {
    return lake.catalog().tableExists(id(pipeline));
  }

  public static Optional<Checkpoint> last(Lake lake, String pipeline) {
    return table(lake, pipeline).flatMap(table -> read(table, pipeline));
  }

  /** Opens the lake for this alone, if it exists. */
  public static Optional<Checkpoint> last(PipelineSettings settings, Supplier<Lake> lakes) {
    if (!settings.lake().exists()) {
      return Optional.empty();
    }
    try (Lake lake = lakes.get()) {
      return last(lake, settings.name());
    }
  }

  public static Optional<Table> table(Lake lake, String pipeline) {
    try {
      return Optional.of(lake.catalog().loadTable(id(pipeline)));
    } catch (NoSuchTableException e) {
      return Optional.empty();
    }
  }

  public static CheckpointTable open(
      PipelineSettings settings, Lake lake, BufferAllocator allocator) {
    String pipeline = settings.name();
    Map<String, String> properties = Map.of(TableProperties.FORMAT_VERSION, "2");
    Optional<Table> found = table(lake, pipeline);
    return new CheckpointTable(
        settings,
        lake,
        found.orElseGet(() -> LakeTableCreator.create(lake, id(pipeline), SCHEMA, properties)),
        found.isEmpty(),
        allocator);
  }

  /** A new resolver, whose registry is this table's. Only the thread that writes may use it. */
  public LakeTableResolver newResolver() {
    return new LakeTableResolver(lake, settings, registry);
  }

  /** An id that tells this lake from another with a pipeline of the same name. */
  public String lakeId() {
    return table.uuid().toString();
  }

  public Optional<String> property(String name) {
    return Optional.ofNullable(table.properties().get(name));
  }

  /** Commits a property at once, without a checkpoint. */
  public void setProperty(String name, String value) {
    SnapshotTags.commitWithRetries(
        table,
        latest -> TableMetadata.buildFrom(latest).setProperties(Map.of(name, value)).build());
  }

  /** Sets a property that is not worth a commit of its own. */
  public void setWithNextCheckpoint(String name, String value) {
    nextProperties.put(name, value);
  }

  /** The history tables that checkpoints list beside their tables. */
  public HistoryEntries histories() {
    return histories;
  }

  public Optional<Checkpoint> last() {
    return last;
  }

  /** Whether this instance has made the table, so that no other has written to the lake yet. */
  public boolean isNew() {
    return registry.isNew();
  }

  /** Fails if another instance has written a checkpoint since this one began. Thread-safe. */
  public void requireNotOvertaken() {
    String pipeline = settings.name();
    Optional<String> stored = table(lake, pipeline).flatMap(this::stateOf);
    if (!stored.equals(stateAtOpen)
        && stored
            .filter(state -> JsonTrees.parse(state).path("writer").asText().equals(writerId))
            .isEmpty()) {
      throw new FirnException.OutsideFailure(
          "Another instance of the pipeline %s has written a checkpoint. This one stopped. Run one at a time."
              .formatted(pipeline));
    }
  }

  /** Writes a checkpoint of this moment, unless the last one says the same. */
  public void write(
      Source source,
      SourcePosition position,
      Collection<TableEntry> tables,
      Optional<SourceTransaction> lastTransaction) {
    writeIfNew(draft(source, position, tables, lastTransaction));
  }

  /** A checkpoint of this moment, which is not written yet. */
  public static Checkpoint draft(
      Source source,
      SourcePosition position,
      Collection<TableEntry> tables,
      Optional<SourceTransaction> lastTransaction) {
    return new Checkpoint(
        position,
        Instant.now(),
        List.copyOf(tables),
        LogGapDetector.incarnation(source),
        lastTransaction,
        source instanceof SupportsCheckpointNote noting ? noting.note(position) : SourceNote.NONE);
  }

  /** Writes a checkpoint, unless the last one says the same. */
  public void writeIfNew(Checkpoint next) {
    Checkpoint old = last.orElse(null);
    if (old == null
        || !old.position().equals(next.position())
        || !old.tables().equals(next.tables())
        || !lastHistories.equals(histories.of(next.tables()))
        || !old.note().equals(next.note())) {
      write(next);
    }
  }

  /** Writes the last checkpoint again with other snapshots, which must hold the same rows. */
  public void replaceSnapshots(Function<TableEntry, OptionalLong> snapshot) {
    Checkpoint old = last.orElse(null);
    if (old == null) {
      return;
    }
    List<TableEntry> entries =
        old.tables().stream()
            .map(
                entry ->
                    new TableEntry(
                        entry.table(),
                        entry.status(),
                        snapshot.apply(entry),
                        entry.absence(),
                        entry.copiedAt(),
                        entry.completeThrough()))
            .toList();
    histories.putAll(entries, lastHistories, snapshot);
    if (!entries.equals(old.tables()) || !lastHistories.equals(histories.of(entries))) {
      write(
          new Checkpoint(
              old.position(),
              old.time(),
              entries,
              old.incarnation(),
              old.lastTransaction(),
              old.note()));
    }
  }

  /**
   * Writes the last checkpoint again, for another server that has all of its transactions.
   *
   * @param entries gives each table's new entry
   */
  public void replaceIncarnation(String incarnation, UnaryOperator<TableEntry> entries) {
    Checkpoint old = last.orElseThrow();
    write(
        new Checkpoint(
            old.position(),
            old.time(),
            old.tables().stream().map(entries).toList(),
            incarnation,
            old.lastTransaction(),
            old.note()));
  }

  /** What expiry has to keep of a table. */
  public CheckpointPins pinsOf(String name) {
    return new CheckpointPins(
        snapshots.containsKey(name) ? Set.of(snapshots.get(name)) : Set.of(), cutTimes.millis());
  }

  /** The same for one who does not write the checkpoints, and needs some snapshots besides. */
  public static CheckpointPins pinsOf(Lake lake, String pipeline, String name, Set<Long> others) {
    Optional<Table> found = table(lake, pipeline);
    Set<Long> needed = new HashSet<>(others);
    found.flatMap(table -> CheckpointRows.read(table, pipeline)).stream()
        .flatMap(rows -> rows.all().stream())
        .filter(entry -> entry.table().equals(name))
        .forEach(entry -> entry.snapshotId().ifPresent(needed::add));
    return new CheckpointPins(
        needed, CutTimes.read(found.map(Table::properties).orElse(Map.of())).millis());
  }

  /** Writes a checkpoint, also if the last one says the same. */
  public void write(Checkpoint checkpoint) {
    writer.commit(prepare(checkpoint));
    written(checkpoint);
  }

  /** Stages a checkpoint for a transaction, whose result has to be given to {@link #settle}. */
  public StagedChange stage(Checkpoint checkpoint, CatalogTransactions transactions) {
    writer.stageCommit(prepare(checkpoint), transactions, id(settings.name()));
    return writer.offerStagedCommit();
  }

  /**
   * Takes the staged checkpoint as the last if it has landed, and otherwise gives it up. Returns
   * whether another writer has changed this table meanwhile.
   */
  public boolean settle(Checkpoint staged, TransactionResult result) {
    if (writer.settle(result)) {
      written(staged);
      return false;
    }
    boolean refused = writer.stagedSnapshotId().isEmpty();
    writer.dropStagedCommit();
    return refused;
  }

  /** Gives the writer a checkpoint's rows in place of all others, and returns their commit. */
  private CommitInfo prepare(Checkpoint checkpoint) {
    String position = checkpoint.position().text();
    Instant now = checkpoint.time();
    writer.truncate();
    ChangeBatch batch = writer.newBatch();
    CheckpointRows rows = new CheckpointRows(checkpoint, histories.of(checkpoint.tables()));
    for (TableEntry entry : rows.all()) {
      List<Object> values =
          new ArrayList<>(
              List.of(
                  position,
                  DateTimeUtil.microsFromInstant(now),
                  entry.table(),
                  entry.status().label()));
      entry.snapshotId().ifPresent(values::add);
      for (int column = 0; column < values.size(); column++) {
        VectorValues.set(batch.vector(column), batch.size(), values.get(column));
      }
      Instant complete = entry.completeThrough().orElse(null);
      if (complete != null) {
        VectorValues.set(batch.vector(5), batch.size(), DateTimeUtil.microsFromInstant(complete));
      }
      batch.endRow(ChangeBatch.Operation.INSERT);
    }
    writer.apply(batch);
    ObjectNode state =
        JsonTrees.object()
            .put("time", now.toString())
            .put("incarnation", checkpoint.incarnation())
            .put("writer", writerId);
    SourceTransaction transaction = checkpoint.lastTransaction().orElse(null);
    if (transaction != null) {
      state.putArray("last-transaction").add(transaction.end().text()).add(transaction.id());
    }
    if (!checkpoint.note().text().isEmpty()) {
      state.put("note", checkpoint.note().text());
    }
    for (TableEntry entry : checkpoint.tables()) {
      entry
          .absence()
          .ifPresent(absence -> state.withObject("/absent").set(entry.table(), absence.toJson()));
      entry
          .copiedAt()
          .ifPresent(time -> state.withObject("/copied").put(entry.table(), time.toString()));
    }
    rows.histories()
        .forEach((name, history) -> state.withObject("/histories").put(name, history.table()));
    CutTimes times = cutTimes.with(now, settings.maintenance().retention());
    Map<String, String> properties = new HashMap<>(registry.pendingProperties());
    properties.putAll(times.toProperties());
    properties.putAll(nextProperties);
    Map<String, String> summary = new HashMap<>();
    checkpoint.completeThrough().ifPresent(time -> summary.put(COMPLETE_THROUGH, time.toString()));
    return new CommitInfo(CommitInfo.Kind.CHANGES, position, state.toString(), summary, properties);
  }

  private void written(Checkpoint checkpoint) {
    cutTimes = cutTimes.with(checkpoint.time(), settings.maintenance().retention());
    setLast(Optional.of(checkpoint));
    expireOldSnapshots();
  }

  @Override
  public void close() {
    writer.close();
  }

  private Optional<String> stateOf(Table stored) {
    return CommittedPosition.read(stored.properties(), settings.name())
        .map(CommittedPosition::state);
  }

  private void setLast(Optional<Checkpoint> checkpoint) {
    last = checkpoint;
    lastHistories = checkpoint.map(each -> histories.of(each.tables())).orElse(Map.of());
    snapshots.clear();
    checkpoint.stream()
        .flatMap(each -> new CheckpointRows(each, lastHistories).all().stream())
        .forEach(entry -> entry.snapshotId().ifPresent(id -> snapshots.put(entry.table(), id)));
  }

  private void expireOldSnapshots() {
    try {
      List<Long> history = SnapshotUtil.currentAncestorIds(table);
      if (history.size() >= EXPIRY_THRESHOLD) {
        TableMaintenance.Retention usual = settings.maintenance().retention();
        writer
            .maintenance()
            .expire(
                new TableMaintenance.Retention(Duration.ZERO, usual.consumers(), usual.orphans()),
                TableMaintenance.Effort.ROUTINE,
                Set.of(history.get(RETAINED_SNAPSHOTS - 1)))
            .ifPresent(Runnable::run);
      }
    } catch (RuntimeException e) {
      LOG.warn("Could not remove old checkpoints: {}", Failures.describe(e));
    }
  }

  public static Optional<Checkpoint> read(Table table, String pipeline) {
    return CheckpointRows.read(table, pipeline).map(CheckpointRows::checkpoint);
  }

  private static TableIdentifier id(String pipeline) {
    return TableRegistry.checkpointTableId(pipeline);
  }
}
