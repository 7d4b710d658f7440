package dev.firn.writer.history;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.util.DateTimeUtil;

/** A table and its history, written as the engine writes them. */
final class HistoryFixture implements AutoCloseable {
  static final long START = 1_700_000_000_000_000L;
  private static final TableIdentifier NAME = TableIdentifier.of("public", "history");

  /** Where a process is killed. */
  enum Kill {
    NEVER,
    BEFORE_COMMITS,
    BETWEEN_COMMITS
  }

  /** Changes, of which a null one is a truncation. */
  record Transaction(long id, long micros, List<TestChange> changes) {
    Transaction(long micros, TestChange... changes) {
      this(micros, micros, Arrays.asList(changes));
    }
  }

  final TableFixture table;
  private final Lake lake;
  long bufferBytes = TableFixture.ROOMY;
  private int position;

  HistoryFixture(Path folder, Schema schema, int formatVersion) {
    this.table = new TableFixture(folder, schema, formatVersion);
    this.lake = table.lake();
    Map<String, String> version = Map.of("format-version", Integer.toString(formatVersion));
    lake.catalog().createTable(NAME, HistoryTable.FIRST_SCHEMA, null, version);
    table.table().updateProperties().set(HistoryTable.NAME_PROPERTY, NAME.name()).commit();
  }

  Table history() {
    return lake.catalog().loadTable(NAME);
  }

  HistoryTable open() {
    return open(table.counted());
  }

  HistoryTable open(Table loaded) {
    return new HistoryTable(
        loaded, table.counted(history()), Map.of(), settings(), table.allocator());
  }

  void catchUp() {
    HistoryTable history = open();
    if (history.isBehind()) {
      history.catchUp(() -> {});
    }
    assertThat(open().isBehind()).isFalse();
  }

  void stream(TableSpec spec, Transaction... transactions) {
    stream(spec, Kill.NEVER, List.of(transactions));
  }

  /** One process's work: from opening the tables to their commits. */
  void stream(TableSpec spec, Kill kill, List<Transaction> transactions) {
    catchUp();
    try (MergeWriter writer = table.writer(spec, bufferBytes);
        HistoryWriter history = open().openWriter(spec, () -> {})) {
      transactions.forEach(transaction -> apply(transaction, writer, history));
      if (kill == Kill.BEFORE_COMMITS) {
        return;
      }
      HistoryWriter.Commits commits =
          history.nextCommit(writer, commitInfo(CommitInfo.Kind.CHANGES), true).orElseThrow();
      history.writer().commit(commits.history());
      if (kill == Kill.NEVER) {
        writer.commit(commits.table());
      }
    }
  }

  /** Replaces the table's rows, and leaves the history behind. */
  void copy(TableSpec spec, long micros, List<List<Object>> rows) {
    try (MergeWriter writer = table.writer(spec)) {
      writer.keepUnchangedRows(() -> {});
      TableFixture.load(writer, rows, 20_000);
      String time = Instant.EPOCH.plus(micros, ChronoUnit.MICROS).toString();
      writer.commit(
          commitInfo(CommitInfo.Kind.COPY)
              .with(Map.of(CommittedPosition.COPY_TIME, time), Map.of()));
    }
  }

  /** Compacts the history, and leaves it one snapshot. */
  void maintain() {
    Table history = history();
    try (MergeWriter writer =
        MergeWriter.open(history, TableSpec.of(history), settings(), table.allocator())) {
      table.compact(writer, TableFixture.THOROUGH);
    }
    history().expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
  }

  /** The history's rows, by Iceberg's own reader. */
  List<Record> versions() {
    return OtherEngine.all(IcebergGenerics.read(history()).build());
  }

  /** Each version as its values and its period since {@link #START}. A time with ~ is not exact. */
  List<String> select(String... columns) {
    return versions().stream()
        .map(
            version ->
                Arrays.stream(columns)
                        .map(column -> String.valueOf(version.getField(column)))
                        .collect(joining("|"))
                    + " %s-%s".formatted(time(version, "_valid_from"), time(version, "_valid_to")))
        .toList();
  }

  static long micros(Record version, String column) {
    return version.getField(column) instanceof OffsetDateTime time
        ? DateTimeUtil.microsFromTimestamptz(time)
        : Long.MAX_VALUE;
  }

  @Override
  public void close() {
    table.close();
  }

  private static String time(Record version, String column) {
    return version.getField(column) == null
        ? ""
        : ((Boolean) version.getField(column + "_exact") ? "" : "~")
            + (micros(version, column) - START);
  }

  private WriterSettings settings() {
    return new WriterSettings(TableFixture.PIPELINE, table.cache(), bufferBytes);
  }

  private CommitInfo commitInfo(CommitInfo.Kind kind) {
    return new CommitInfo(kind, Integer.toString(++position), "");
  }

  void apply(Transaction transaction, MergeWriter writer, HistoryWriter history) {
    ChangeOrigin origin = new ChangeOrigin(START + transaction.micros, transaction.id, null, null);
    int batchRows = bufferBytes == TableFixture.ROOMY ? 16_384 : 2;
    List<TestChange> changes = transaction.changes;
    int next = 0;
    while (next < changes.size()) {
      if (changes.get(next) == null) {
        history.truncate(origin);
        writer.truncate(origin);
        next++;
        continue;
      }
      ChangeBatch batch = writer.newBatch();
      batch.setOrigin(origin);
      do {
        changes.get(next++).addTo(batch);
      } while (next < changes.size()
          && changes.get(next) != null
          && (batch.size() < batchRows
              || changes.get(next - 1).operation() == ChangeBatch.Operation.BEFORE));
      history.apply(batch);
      writer.apply(batch);
    }
  }
}
