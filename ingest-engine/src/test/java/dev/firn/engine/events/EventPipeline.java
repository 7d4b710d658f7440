package dev.firn.engine.events;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.feed.TableRows;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types.NestedField;

/** A pipeline from a folder of Debezium's events, which are written with single quotes. */
final class EventPipeline {
  private final Path folder;
  private String source = "type: files, path: in, format: debezium-json";
  private String rest = "tables: [{match: '*.*', key: id}]";
  private long clock = 1_760_000_000_000L;

  EventPipeline(Path folder) {
    this.folder = folder;
  }

  /** Sets further keys of {@code source}. */
  void source(String keys) {
    wholeSource("type: files, path: in, format: debezium-json, " + keys);
  }

  /** Sets all keys of {@code source}. */
  void wholeSource(String keys) {
    source = keys;
  }

  /** Sets the file's YAML beyond name, source and lake. */
  void settings(String yaml) {
    rest = yaml;
  }

  /** An event of {@code mill.TABLE}, later than all before it. */
  String event(String table, String op, String row, String snapshot) {
    return "{'%s':%s,'source':{'name':'srv','db':'mill','table':'%s','snapshot':'%s'},'op':'%s','ts_ms':%d}"
        .formatted(op.equals("d") ? "before" : "after", row, table, snapshot, op, ++clock);
  }

  String change(String table, String op, String row) {
    return event(table, op, row, "false");
  }

  String read(String table, String row, String marker) {
    return event(table, "r", row, marker);
  }

  String ddl(String statement) {
    return "{'source':{'name':'srv','db':'mill','snapshot':'false'},'ts_ms':%d,'databaseName':'mill','ddl':'%s','tableChanges':[]}"
        .formatted(++clock, statement);
  }

  void add(String file, String... lines) {
    try {
      Files.createDirectories(folder.resolve("in"));
      Files.writeString(
          folder.resolve("in").resolve(file),
          Arrays.stream(lines).map(line -> line.replace('\'', '"') + "\n").collect(joining()),
          StandardOpenOption.CREATE,
          StandardOpenOption.APPEND);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void remove(String file) {
    try {
      Files.delete(folder.resolve("in").resolve(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A new engine. Like a new process, it knows only the lake and the cache. */
  IngestEngine engine() {
    return new IngestEngine(load());
  }

  /** Syncs, fails unless exactly this table is parked, and returns the reason. */
  String syncParking(String table) {
    Map<String, String> parked = parked();
    assertThat(parked).containsOnlyKeys(table);
    return parked.get(table);
  }

  /** Syncs, and fails if a table is parked. */
  void sync() {
    assertThat(parked()).isEmpty();
  }

  /** Syncs, and returns why each table is parked. */
  Map<String, String> parked() {
    return parked(engine().sync());
  }

  Map<String, String> recopy(String table) {
    return parked(engine().recopy(Set.of(table)));
  }

  /** A table's rows, in order, with bars between their values. */
  List<String> rows(String table) {
    return inspect(table, loaded -> rows(TableRows.current(loaded)));
  }

  /** The same for some columns, with binary values as their text. */
  List<String> select(String table, String... columns) {
    return inspect(
        table,
        loaded -> {
          List<String> names = loaded.schema().columns().stream().map(NestedField::name).toList();
          List<String> rows = new ArrayList<>();
          TableRows.current(loaded)
              .forEachRow(
                  row ->
                      rows.add(
                          Arrays.stream(columns)
                              .map(name -> text(row.get(names.indexOf(name))))
                              .collect(joining("|"))));
          rows.sort(null);
          return rows;
        });
  }

  Map<String, String> properties(String table) {
    return inspect(table, Table::properties);
  }

  /** The rows of each of a table's snapshots, without repeats. */
  List<List<String>> states(String name) {
    return inspect(
        name,
        table ->
            snapshots(table)
                .map(snapshot -> rows(TableRows.at(table, snapshot.snapshotId())))
                .distinct()
                .toList());
  }

  /** The summaries of a table's snapshots, oldest first. */
  List<Map<String, String>> summaries(String name) {
    return inspect(name, table -> snapshots(table).map(Snapshot::summary).toList());
  }

  /** How often a table has been started anew. */
  long copies(String table) {
    return summaries(table).stream()
        .filter(summary -> "copy".equals(summary.get(CommittedPosition.KIND)))
        .count();
  }

  /** The names of all but Firn's own tables. */
  List<String> tables() {
    try (Lake lake = load().lake().open()) {
      return lake.namespaces().listNamespaces().stream()
          .filter(namespace -> !namespace.toString().equals("firn_meta"))
          .flatMap(namespace -> lake.catalog().listTables(namespace).stream())
          .map(TableIdentifier::toString)
          .toList();
    }
  }

  private <T> T inspect(String table, Function<Table, T> question) {
    try (Lake lake = load().lake().open()) {
      return question.apply(lake.catalog().loadTable(TableIdentifier.parse(table)));
    }
  }

  private static Stream<Snapshot> snapshots(Table table) {
    return StreamSupport.stream(table.snapshots().spliterator(), false);
  }

  private static String text(Object value) {
    return value instanceof ByteBuffer bytes
        ? UTF_8.decode(bytes).toString()
        : String.valueOf(value);
  }

  private static List<String> rows(TableRows table) {
    List<String> rows = new ArrayList<>();
    table.forEachRow(row -> rows.add(row.stream().map(String::valueOf).collect(joining("|"))));
    rows.sort(null);
    return rows;
  }

  private static Map<String, String> parked(SessionOutcome outcome) {
    assertThat(outcome.complete()).isTrue();
    return outcome.parked();
  }

  PipelineSettings load() {
    String yaml =
        """
        name: events
        source: {%s}
        lake: {path: lake}
        cache-dir: cache
        maintenance: {enabled: false}
        %s
        """
            .formatted(source, rest);
    try {
      return PipelineFile.load(Files.writeString(folder.resolve("firn.yaml"), yaml), Map.of());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
