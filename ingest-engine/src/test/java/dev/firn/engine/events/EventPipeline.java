package dev.firn.engine.events;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.feed.TableRows;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;

/** A pipeline from a folder of Debezium's events, which are written with single quotes. */
final class EventPipeline {
  private final Path folder;
  private String source = "";
  private String rest = "tables: [{match: '*.*', key: id}]";
  private long clock = 1_760_000_000_000L;

  EventPipeline(Path folder) {
    this.folder = folder;
  }

  /** Sets further keys of {@code source}. */
  void source(String keys) {
    source = ", " + keys;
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

  /** Syncs, and fails if a table is parked. */
  void sync() {
    assertThat(parked()).isEmpty();
  }

  /** Syncs, and returns why each table is parked. */
  Map<String, String> parked() {
    return parked(new IngestEngine(load()).sync());
  }

  Map<String, String> recopy(String table) {
    return parked(new IngestEngine(load()).recopy(Set.of(table)));
  }

  /** A table's rows, in order, with bars between their values. */
  List<String> rows(String table) {
    try (Lake lake = load().lake().open()) {
      return rows(TableRows.current(lake.catalog().loadTable(TableIdentifier.parse(table))));
    }
  }

  Map<String, String> properties(String table) {
    try (Lake lake = load().lake().open()) {
      return lake.catalog().loadTable(TableIdentifier.parse(table)).properties();
    }
  }

  /** The rows of each of a table's snapshots, without repeats. */
  List<List<String>> states(String name) {
    try (Lake lake = load().lake().open()) {
      Table table = lake.catalog().loadTable(TableIdentifier.parse(name));
      List<List<String>> states = new ArrayList<>();
      for (Snapshot snapshot : table.snapshots()) {
        states.add(rows(TableRows.at(table, snapshot.snapshotId())));
      }
      return states.stream().distinct().toList();
    }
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

  private PipelineSettings load() {
    String yaml =
        """
        name: events
        source: {type: files, path: in, format: debezium-json%s}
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
