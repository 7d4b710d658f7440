package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import dev.firn.servers.LocalS3;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.RetiredSnapshots;
import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.io.FileInfo;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What every catalog and store must do for a pipeline, with Trino reading it. */
@ParameterizedClass
@MethodSource("dev.firn.query.CatalogKind#available")
class CatalogContractTest {
  private static final String RANGE_BYTES = "firn.copy.range-bytes";
  private static final String RULE = "tables: [{match: public.t, %s}]\n";

  @AutoClose private final CatalogKind.Deployment site;
  private final PostgresPipeline pipeline;
  private final FaultyLake faults;

  CatalogContractTest(CatalogKind kind) {
    site = kind.open();
    pipeline = site.pipeline;
    faults = new FaultyLake(pipeline);
  }

  @AfterEach
  void restoreRanges() {
    System.clearProperty(RANGE_BYTES);
  }

  @Test
  void onlyOneOfTwoServicesGetsTheLease() {
    pipeline.settings("paused: true");
    FaultyLake faults = new FaultyLake(pipeline);
    IngestEngine late = faults.engine();
    CompletableFuture<BackgroundRun> rival = new CompletableFuture<>();
    faults.onCommit(
        (table, commit) -> {
          if (!rival.isDone()) {
            rival.complete(pipeline.run());
            rival.join().await("it has the lease", () -> hasLease("firn_meta." + table));
          }
          commit.run();
        });

    try (BackgroundRun loser = new BackgroundRun(late)) {
      loser.await("it stands by", () -> late.control().activity().health().standby().isPresent());
    } finally {
      rival.join().close();
    }

    assertThat(hasLease("firn_meta.service_" + pipeline.name())).isFalse();
  }

  private boolean hasLease(String table) {
    return pipeline
        .lake()
        .table(table)
        .properties()
        .getOrDefault("firn.service", "")
        .contains("lease");
  }

  @Test
  void aTableLivesItsWholeLife() throws IOException {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text, old int);
        INSERT INTO t SELECT g, 'row ' || g, g FROM generate_series(1, 50) g
        """);
    pipeline.sync();
    pipeline.engine().tag("first");
    FeedConsumer consumer = ChangeFeed.of(table()).consumer("job");
    consumer.acknowledge(consumer.poll().orElseThrow().snapshotId());

    pipeline.sql("UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2");
    pipeline.sync();
    Changes changes = consumer.poll().orElseThrow();
    List<Object> ids = new ArrayList<>();
    changes.forEachRow(row -> ids.add(row.get(0) + " " + row.get(1)));
    assertThat(ids).containsExactlyInAnyOrder("1 row 1", "1 new", "2 row 2");
    consumer.acknowledge(changes.snapshotId());

    // A new schema, a new spec and rows, in one commit.
    pipeline.settings(RULE.formatted("partition-by: ['bucket(2, id)']"));
    pipeline.step(
        """
        ALTER TABLE t ADD rate numeric DEFAULT 1.5; ALTER TABLE t DROP old;
        ALTER TABLE t RENAME v TO note; UPDATE t SET rate = 'NaN' WHERE id = 3
        """);
    assertThat(table().spec().fields()).hasSize(1);
    // Only version 3 has defaults for the rows that are there.
    assertThat(pipeline.lake().copies("t")).isEqualTo(site.settings().formatVersion() == 3 ? 1 : 2);
    assertThat(pipeline.lake().query("SELECT v FROM t FOR VERSION AS OF 'first' WHERE id < 3"))
        .containsExactlyInAnyOrder("row 1", "row 2");

    String orphan = leave("firn-" + table().uuid().toString().substring(0, 9) + "orphan.parquet");
    String foreign = leave("of-another-engine.parquet");
    consumer.forget();
    pipeline.engine().dropTag("first");
    pipeline.settings(
        RULE.formatted("partition-by: ['bucket(2, id)']")
            + "maintenance: {retain: 1ms, orphan-age: 1ms}");
    // Stores round the times of files to seconds.
    long written = System.currentTimeMillis();
    Await.until("the orphan is old", () -> System.currentTimeMillis() > written + 1000);
    assertThat(pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isPositive();

    assertThat(table().snapshots()).hasSameSizeAs(table().refs().keySet());
    assertThat(pipeline.lake().refs("t")).containsExactly("main");
    List<String> kept = new ArrayList<>(pipeline.lake().query("SELECT file_path FROM \"t$files\""));
    kept.add(foreign);
    assertThat(((SupportsPrefixOperations) table().io()).listPrefix(table().location() + "/data/"))
        .extracting(FileInfo::location)
        .doesNotContain(orphan)
        .containsExactlyInAnyOrderElementsOf(kept);
    pipeline.step("UPDATE t SET note = 'last' WHERE id % 10 = 0");

    pipeline.settings(RULE.formatted("columns: {note: {exclude: true}}")).recopy("public.t");
    assertThat(table().schemas().values()).noneMatch(schema -> schema.findField("note") != null);
    assertThat(table().properties()).doesNotContainKey(TableSpec.PURGE_PENDING);
    assertThat(pipeline.lake().value("SELECT sum(id) FROM t")).isEqualTo("1273");
    assertThat(pipeline.log() + table().properties())
        .doesNotContain(
            LocalS3.SECRET_KEY,
            RestCatalogServer.SECRET,
            RestCatalogServer.TOKEN,
            "the-database-password");
  }

  @Test
  void aCopyGoesOnFromItsStageThoughRepliesAreLost() {
    System.setProperty(RANGE_BYTES, "100000");
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 6000) g; ANALYZE t
        """);
    AtomicInteger left = new AtomicInteger(2);
    faults.onCommit(
        (table, commit) -> {
          if (!table.equals("t") || left.getAndDecrement() > 0) {
            commit.run();
          }
          throw new CommitStateUnknownException(new IOException("no reply"));
        });
    assertThatThrownBy(faults.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(table().refs()).containsOnlyKeys("firn-copy-" + pipeline.name());

    pipeline.sql("UPDATE t SET v = 'new' WHERE id % 100 = 0; DELETE FROM t WHERE id % 700 = 1");
    pipeline.deleteCache();
    // A client that repeats its request is refused by its own first attempt.
    faults.onCommit(
        (table, commit) -> {
          commit.run();
          commit.run();
        });
    assertThat(faults.engine().sync().rowsCopied()).isBetween(1L, 5000L);

    pipeline.assertEqual();
    assertThat(table().snapshots()).hasSameSizeAs(table().refs().keySet());
    assertThat(pipeline.lake().refs("t")).containsExactly("main");
  }

  /** One update tags cuts and removes snapshots, whose files are then found without a listing. */
  private void assertThins(MergeWriter writer) {
    for (int id = 1; id <= 6; id++) {
      CompetingWriters.insert(writer, Integer.toString(id), id);
    }
    Snapshot first = pipeline.lake().history("thinned").get(0);
    Duration day = Duration.ofDays(1);
    SnapshotLimit limit = new SnapshotLimit(4, 1 << 20, Duration.ofMillis(1));
    writer
        .maintenance()
        .expire(
            new TableMaintenance.Retention(day, day, day, limit),
            TableMaintenance.Effort.ROUTINE,
            Set.of())
        .ifPresent(Runnable::run);

    Table table = pipeline.lake().table("thinned");
    assertThat(table.snapshots()).hasSize(3);
    assertThat(table.refs()).hasSize(3);
    InputFile manifests = table.io().newInputFile(first.manifestListLocation());
    assertThat(manifests.exists()).isTrue();
    RetiredSnapshots.deleteAllFiles(((BaseTable) table).operations().current(), table.io());
    assertThat(table.io().newInputFile(manifests.location()).exists()).isFalse();
    assertThat(pipeline.lake().value("SELECT count(*) FROM thinned")).isEqualTo("6");
  }

  /** Each race is decided between a writer's last look at the table and its commit. */
  @Test
  void whoeverComesSecondIsRefused() {
    pipeline.lake().open().namespaces().createNamespace(Namespace.of("public"));
    try (CompetingWriters race =
        new CompetingWriters(pipeline, faults, "changes", site.settings().formatVersion())) {
      race.writeAlone(writer -> CompetingWriters.insert(writer, "1", 1));
      race.assertLosesRace(
          late -> CompetingWriters.insert(late, "2", 2),
          rival -> CompetingWriters.insert(rival, "3", 3));
    }
    try (CompetingWriters race =
        new CompetingWriters(pipeline, faults, "staging", site.settings().formatVersion())) {
      race.assertLosesRace(
          late -> CompetingWriters.stage(late, 1),
          rival -> {
            CompetingWriters.insert(rival, "1", 2);
            CompetingWriters.insert(rival, "2", 3);
          });
      assertThat(pipeline.lake().table("staging").refs()).containsOnlyKeys("main");
    }
    try (CompetingWriters race =
        new CompetingWriters(pipeline, faults, "discard", site.settings().formatVersion())) {
      race.writeAlone(writer -> CompetingWriters.stage(writer, 4));
      race.assertLosesRace(
          MergeWriter::discardStagedLoad,
          rival -> {
            rival.replaceWith(rival.resumeLoad());
            rival.commit(new CommitInfo(CommitInfo.Kind.COPY, "1", ""));
          });
    }
    try (CompetingWriters race =
        new CompetingWriters(pipeline, faults, "expiry", site.settings().formatVersion())) {
      race.writeAlone(writer -> CompetingWriters.insert(writer, "1", 5));
      long old = pipeline.lake().table("expiry").currentSnapshot().snapshotId();
      race.writeAlone(writer -> CompetingWriters.insert(writer, "2", 6));
      TableMaintenance.Retention none =
          new TableMaintenance.Retention(Duration.ZERO, Duration.ZERO, Duration.ofDays(1));
      race.assertLosesRace(
          late ->
              late.maintenance()
                  .expire(none, TableMaintenance.Effort.ROUTINE, Set.of())
                  .ifPresent(Runnable::run),
          unused -> pipeline.lake().table("expiry").manageSnapshots().rollbackTo(old).commit());
    }
    try (CompetingWriters race =
        new CompetingWriters(pipeline, faults, "thinned", site.settings().formatVersion())) {
      race.writeAlone(this::assertThins);
    }

    assertThat(
            pipeline
                .lake()
                .query(
                    Stream.of("changes", "staging", "discard", "expiry")
                        .map(
                            name ->
                                "SELECT '%1$s ' || CAST(id AS varchar) FROM %1$s".formatted(name))
                        .collect(joining(" UNION ALL "))))
        .containsExactlyInAnyOrder(
            "changes 1", "changes 3", "staging 2", "staging 3", "discard 4", "expiry 5");
  }

  @Test
  void aProbeLeavesNothingBehind() {
    LakeSettings lake = site.settings();
    boolean existed = lake.exists();
    assertThat(lake.probe(900_000)).isEmpty();
    assertThat(lake.exists()).isEqualTo(existed);
    assertThat(pipeline.lake().folder()).doesNotExist();

    Lake opened = pipeline.lake().open();
    assertThat(lake.probe(900_000)).isEmpty();
    assertThat(opened.namespaces().listNamespaces()).isEmpty();
    opened.namespaces().createNamespace(Namespace.of("public"));
    Table table =
        opened.catalog().createTable(TableIdentifier.of("public", "t"), CompetingWriters.SCHEMA);
    String warehouse = table.location().replaceFirst("public[^/]*/t$", "");
    assertThat(((SupportsPrefixOperations) table.io()).listPrefix(table.location() + "/"))
        .hasSize(1);
    Map<String, String> keys = new HashMap<>(site.properties);
    keys.putAll(CatalogKind.KEYS);
    try (LakeStorage storage = LakeStorage.open()) {
      assertThat(storage.newFileIO(keys).listPrefix(warehouse))
          .extracting(FileInfo::location)
          .isNotEmpty()
          .noneMatch(location -> location.contains("check"));
    }
  }

  private Table table() {
    return pipeline.lake().table("t");
  }

  private String leave(String name) throws IOException {
    String location = table().location() + "/data/" + name;
    try (OutputStream file = table().io().newOutputFile(location).create()) {
      file.write(1);
    }
    return location;
  }
}
