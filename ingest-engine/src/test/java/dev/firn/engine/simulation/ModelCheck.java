package dev.firn.engine.simulation;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.simulation.ModelDatabase.Row;
import dev.firn.source.support.JsonTrees;
import dev.firn.writer.internal.commit.HistoryLink;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;

/**
 * Holds every commit, deletion and acknowledgement against the model, as it happens. A breach is
 * kept and not thrown, since the engine may swallow what its storage throws.
 */
final class ModelCheck {
  static final String PIPELINE = "shop";
  static final String COMPACTIONS = "compactions by Firn";
  static final String TIMES_OF_ABSENT_TABLES = "times checked of tables out of the stream";
  static final String JOINT_COMMITS = "commits that had to move all tables at once";
  static final String RESUMED_COPIES = "copies completed from the log";

  private final ModelDatabase database;
  private final FaultCounts tally;
  private final HistoryCheck histories;
  private final SnapshotReader reader = new SnapshotReader();
  private final Map<String, Set<String>> needed = new ConcurrentHashMap<>();
  private final Map<String, Long> heads = new HashMap<>();
  private final Map<String, Integer> positions = new HashMap<>();
  private final Map<String, Integer> allowedCopies = new HashMap<>();
  private final Map<String, String> stages = new HashMap<>();
  private final AtomicReference<AssertionError> breach = new AtomicReference<>();

  /** The tables that hold changes which the source has lost, until they are copied again. */
  private final Set<String> outdated = new HashSet<>();

  /** The tables that have a cause to leave the stream for long work, until they next move on. */
  private final Set<String> dueForLongWork = new HashSet<>();

  /** The last commit of changes that each table, and each history, has had. */
  private final Map<String, String> commitIds = new HashMap<>();

  private Set<String> checkpointed = Set.of();

  /** For each table of the last checkpoint, the position that its time vouches for. */
  private final Map<String, Integer> vouchedFor = new HashMap<>();

  private FaultyTransactions.Kind catalogKind = FaultyTransactions.Kind.NONE;
  private volatile boolean afterGap;
  private volatile int checkpoint = -1;
  private volatile boolean overlapping;
  private volatile boolean hadAllTables;

  ModelCheck(ModelDatabase database, FaultCounts tally) {
    this.database = database;
    this.tally = tally;
    this.histories = new HistoryCheck(database, this, tally);
    database.tables().forEach(table -> allowedCopies.put(table.identity(), 1));
  }

  synchronized void expect(FaultyTransactions.Kind kind) {
    catalogKind = kind;
  }

  Optional<AssertionError> breach() {
    return Optional.ofNullable(breach.get());
  }

  /** Whether some checkpoint has had every table as live. */
  boolean hasHadAllTables() {
    return hadAllTables;
  }

  int checkpoint() {
    return checkpoint;
  }

  SnapshotReader reader() {
    return reader;
  }

  synchronized void allowCopy(String table) {
    allowedCopies.merge(table, 1, Integer::sum);
  }

  /** Lets a table stay behind the others, while it or its history is scanned or compared. */
  synchronized void allowLongWork(String tableOrHistory) {
    dueForLongWork.add(HistoryCheck.tableOf(tableOrHistory));
  }

  /** From now on the work of two instances may overlap. */
  void allowOverlap() {
    overlapping = true;
  }

  /** Returns whether the lake has anything from after the fork, or has lost its slot. */
  synchronized boolean failedOver(int fork) {
    positions.forEach(
        (name, position) -> {
          if (position > fork) {
            outdated.add(name);
          }
        });
    // The new log starts afresh, if the old one had no checkpoint.
    afterGap = !outdated.isEmpty() || database.slot().isEmpty();
    return afterGap && checkpoint >= 0;
  }

  /** Ends the time in which every table may be copied again. */
  synchronized void gapMended() {
    afterGap = false;
  }

  /** Whether each table that has not failed is live in a checkpoint at or after a position. */
  synchronized boolean hasHealthyTablesAt(int position) {
    return checkpoint >= position
        && tableNames().stream()
            .allMatch(name -> checkpointed.contains(name) || database.trouble().hasExcuse(name));
  }

  void report(String what, Throwable cause) {
    breach.compareAndSet(null, new AssertionError(what, cause));
  }

  void require(boolean condition, String what) {
    if (!condition) {
      report(what, null);
    }
  }

  void deleted(String location) {
    require(
        !needed.getOrDefault(MemoryLake.tableOf(location), Set.of()).contains(location),
        "A file that its table needs was deleted: " + location);
  }

  void acknowledged(int position) {
    require(
        position <= checkpoint,
        "The log was acknowledged to %d, past the checkpoint at %d"
            .formatted(position, checkpoint));
  }

  /** Takes what has become visible at one instant. A checkpoint comes after its tables. */
  synchronized void committed(List<MemoryLake.Swap> swaps, FileIO io) {
    boolean promised = catalogKind.isAtomic() && areAllStreamedFromCheckpoint();
    int before = checkpoint;
    swaps.forEach(swap -> committed(swap, io));
    noteHistoriesApart(swaps);
    int reached =
        tableNames().stream().mapToInt(name -> positions.getOrDefault(name, 0)).max().orElse(0);
    if (promised && reached > before) {
      tally.add(JOINT_COMMITS);
      tableNames().stream()
          .filter(name -> !dueForLongWork.contains(name))
          .forEach(
              name -> requireRows(name, heads.get(name), reached, "Beside another table's commit"));
      require(
          catalogKind != FaultyTransactions.Kind.DATABASE || checkpoint == reached,
          "Tables went to %d without their checkpoint".formatted(reached));
    }
  }

  /** An overtaken instance may take back a history's commit, which its own table does not show. */
  private void noteHistoriesApart(List<MemoryLake.Swap> swaps) {
    swaps.forEach(
        swap ->
            commitIds.put(
                swap.table().toString(), swap.metadata().property(HistoryLink.COMMIT_ID, "")));
    swaps.stream()
        .map(swap -> swap.table().toString())
        .filter(name -> overlapping && HistoryCheck.isHistory(name))
        .filter(name -> !commitIds.get(name).equals(commitIds.get(HistoryCheck.tableOf(name))))
        .forEach(this::allowLongWork);
  }

  /** Whether no table is ahead of the checkpoint, and none has a reason to leave the stream. */
  private boolean areAllStreamedFromCheckpoint() {
    return !afterGap
        && tableNames().stream()
            .allMatch(
                name ->
                    checkpointed.contains(name)
                        && positions.get(name) <= checkpoint
                        && allowedCopies.get(name) <= 0
                        && !database.trouble().hasExcuse(name));
  }

  private void committed(MemoryLake.Swap swap, FileIO io) {
    String name = swap.table().toString();
    TableMetadata table = swap.metadata();
    try {
      Set<String> files = new HashSet<>(Set.of(swap.to()));
      table.snapshots().forEach(kept -> files.addAll(reader.read(table, kept, io).locations()));
      needed.put(name, files);
      files.forEach(
          file -> require(io.newInputFile(file).exists(), "A commit refers to the lost " + file));
      Snapshot head = table.currentSnapshot();
      require(head != null || !heads.containsKey(name), name + " has lost its main branch");
      if (head != null
          && !HistoryCheck.isHistory(name)
          && !swap.table().name().equals("service_" + PIPELINE)) {
        checkHead(swap, head);
      }
      stages.put(name, table.property("firn.pipeline." + PIPELINE + ".staged", ""));
    } catch (RuntimeException e) {
      report("A commit left " + name + " unreadable", e);
    }
  }

  /**
   * After a sync: the checkpoint has come this far, and every table that is not parked is the
   * source as of it.
   */
  synchronized void caughtUp(int position, Set<String> parked) {
    require(
        checkpoint >= position,
        "A sync that began at %d ended at %d".formatted(position, checkpoint));
    for (ModelTable table : database.tables()) {
      String name = table.identity();
      // A rival may have parked a table since the sync's own checkpoint.
      if (parked.contains(name)
          || (overlapping && !checkpointed.contains(name) && database.trouble().hasExcuse(name))) {
        continue;
      }
      require(heads.containsKey(name), name + " was never copied");
      require(
          vouchedFor.getOrDefault(name, -1) >= position,
          "After a sync that began at %d, %s has a time from before".formatted(position, name));
      if (heads.containsKey(name) && checkpoint >= 0) {
        // A rival may have taken a table past the checkpoint, and failed before its own.
        int reached = overlapping ? Math.max(checkpoint, positions.get(name)) : checkpoint;
        requireRows(name, heads.get(name), reached, "After a sync");
      }
    }
  }

  void requireRows(String table, List<List<Object>> rows, int position, String when) {
    List<String> actual = sorted(rows.stream().map(Row::of));
    List<String> expected = sorted(database.rows(table, position).stream());
    if (!actual.equals(expected)) {
      report(
          "%s, %s at %d has %s, but the source had %s"
              .formatted(when, table, position, actual, expected),
          null);
    }
  }

  private void requireRows(String table, long snapshotId, int position, String when) {
    requireRows(table, reader.known(snapshotId).rows(), position, when);
  }

  private void checkHead(MemoryLake.Swap swap, Snapshot head) {
    String name = swap.table().toString();
    CommittedPosition bookmark =
        CommittedPosition.read(swap.metadata().properties(), PIPELINE).orElseThrow();
    int position = Integer.parseInt(bookmark.position());
    int before = positions.getOrDefault(name, 0);
    boolean wasOutdated = outdated.contains(name);
    require(
        position >= before || wasOutdated,
        "%s moved back from %d to %d".formatted(name, before, position));
    positions.put(name, position);
    if (position > before) {
      dueForLongWork.remove(name);
    }
    require(
        head.summary()
            .getOrDefault(CommittedPosition.POSITION, bookmark.position())
            .equals(bookmark.position()),
        "The snapshot and the properties of " + name + " have different positions");
    if (Long.valueOf(head.snapshotId()).equals(heads.put(name, head.snapshotId()))) {
      return;
    }
    if (swap.table().namespace().level(0).equals(LakeSettings.META_NAMESPACE)) {
      outdated.remove(name);
      checkCheckpoint(reader.known(head.snapshotId()).rows(), position);
      return;
    }
    boolean isCopy = "copy".equals(head.summary().get(CommittedPosition.KIND));
    // After a gap, a table may be marked or compacted before it is copied again.
    if (afterGap && !isCopy && position == before) {
      return;
    }
    outdated.remove(name);
    tally.add("snapshots checked");
    if ("compact".equals(head.summary().get(CommittedPosition.KIND))) {
      tally.add(COMPACTIONS);
    }
    requireRows(name, head.snapshotId(), position, "After a commit");
    require(
        JsonTrees.parse(bookmark.state())
            .path("status")
            .asText()
            .equals(TableState.Status.LIVE.label()),
        name + " is not live: " + bookmark.state());
    if (isCopy) {
      histories.copied(name, position);
      String stage = stages.getOrDefault(name, "");

      require(
          afterGap
              || database.trouble().hasEverFailed(name)
              || allowedCopies.merge(name, -1, Integer::sum) >= 0,
          name + " was copied again unasked");
      // The next instance began its own copy, and does not keep the log for this overtaken one.
      if (overlapping && position < database.latestSnapshot()) {
        allowCopy(name);
      }
      if (!stage.isEmpty() && JsonTrees.parse(stage).path("position").asInt() < position) {
        tally.add(RESUMED_COPIES);
      }
    }
  }

  private void checkCheckpoint(List<List<Object>> listed, int position) {
    List<List<Object>> rows =
        listed.stream().filter(row -> !HistoryCheck.isHistory((String) row.get(2))).toList();
    for (List<Object> row : listed) {
      if (!rows.contains(row) && row.get(3).equals(TableState.Status.LIVE.label())) {
        histories.listed(
            (String) row.get(2),
            reader.known((Long) row.get(4)).rows(),
            position,
            overlapping || catalogKind == FaultyTransactions.Kind.CARELESS_REST);
      }
    }
    tally.add("checkpoints checked");
    require(
        checkpoint < 0
            || rows.stream().map(row -> (String) row.get(2)).sorted().toList().equals(tableNames()),
        "A checkpoint does not list each table once: " + rows);
    for (List<Object> row : rows) {
      require(row.get(0).equals(Integer.toString(position)), "A checkpoint has a stale row " + row);
      if (row.get(3).equals(TableState.Status.LIVE.label())) {
        requireRows((String) row.get(2), (Long) row.get(4), position, "In a checkpoint");
      }
      vouchedFor.remove((String) row.get(2));
      if (row.get(5) instanceof Long micros) {
        checkTime(
            row, database.positionAt(Instant.EPOCH.plus(micros, ChronoUnit.MICROS)), position);
      }
    }
    checkpoint = position;
    checkpointed =
        rows.stream()
            .filter(row -> row.get(3).equals(TableState.Status.LIVE.label()))
            .map(row -> (String) row.get(2))
            .collect(Collectors.toSet());
    hadAllTables |= checkpointed.containsAll(tableNames());
  }

  /** The snapshot must have every transaction up to its {@code complete_through}. */
  private void checkTime(List<Object> row, int claimed, int checkpointPosition) {
    String name = (String) row.get(2);
    vouchedFor.put(name, claimed);
    String breach = "%s claims the transactions up to %d, but lacks some".formatted(name, claimed);
    if (row.get(3).equals(TableState.Status.LIVE.label())) {
      require(checkpointPosition >= claimed, breach);
    } else if (!afterGap) {
      tally.add(TIMES_OF_ABSENT_TABLES);
      List<String> rows = sorted(reader.known((Long) row.get(4)).rows().stream().map(Row::of));
      require(
          IntStream.rangeClosed(claimed, database.end())
              .anyMatch(position -> rows.equals(sorted(database.rows(name, position).stream()))),
          breach);
    }
  }

  private static List<String> sorted(Stream<Row> rows) {
    return rows.map(Row::toString).sorted().toList();
  }

  private List<String> tableNames() {
    return database.tables().stream().map(ModelTable::identity).sorted().toList();
  }
}
