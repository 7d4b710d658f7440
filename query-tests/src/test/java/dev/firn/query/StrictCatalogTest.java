package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.FeedConsumer;
import dev.firn.source.CheckFinding;
import dev.firn.writer.maintenance.RetiredSnapshots;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * A catalog and a store that have the limits of Unity Catalog, S3 Tables and BigLake all at once.
 */
class StrictCatalogTest {
  private static final String RANGE_BYTES = "firn.copy.range-bytes";

  @AutoClose
  private final ManagedBucketProxy bucket = new ManagedBucketProxy(SharedServers.s3().endpoint());

  @AutoClose private final CatalogKind.Deployment site = CatalogKind.REST_ON_S3.open();
  private final PostgresPipeline pipeline = site.pipeline;

  StrictCatalogTest() throws IOException {
    site.with(Map.of("s3.endpoint", bucket.endpoint()));
    site.rest.enforceLimits(1_000_000);
  }

  @AfterEach
  void restoreRanges() {
    System.clearProperty(RANGE_BYTES);
  }

  @Test
  void aTableLivesItsWholeLife() {
    System.setProperty(RANGE_BYTES, "100000");
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text, secret text);
        INSERT INTO t SELECT g, md5(g::text), 's' FROM generate_series(1, 5000) g; ANALYZE t
        """);
    pipeline.sync();
    FeedConsumer consumer = ChangeFeed.of(table()).consumer("job");
    consumer.acknowledge(consumer.poll().orElseThrow().snapshotId());

    pipeline.sql("ALTER TABLE t ADD n int DEFAULT 7; DELETE FROM t WHERE id = 2");
    pipeline.sync();
    site.rest.expireSnapshots();
    List<Object> changed = new ArrayList<>();
    consumer.poll().orElseThrow().forEachRow(row -> changed.add(row.get(0)));
    assertThat(changed).containsExactly(2);
    consumer.acknowledge(table().currentSnapshot().snapshotId());

    // A new copy breaks off beside the old rows, and the service completes it.
    AtomicInteger left = new AtomicInteger(2);
    FaultyLake faults =
        new FaultyLake(pipeline)
            .onCommit(
                (name, commit) -> {
                  if (name.equals("t") && left.getAndDecrement() <= 0) {
                    throw new CommitStateUnknownException(new IOException("no reply"));
                  }
                  commit.run();
                });
    assertThatThrownBy(() -> faults.engine().recopy(Set.of("public.t")))
        .isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(table().refs()).containsKey("firn-copy-" + pipeline.name());
    pipeline.sql("UPDATE t SET v = 'new' WHERE id % 3 = 0");
    pipeline.settings("commit: {interval: 100ms}\nmaintenance: {retain: 1ms}");
    try (BackgroundRun service = pipeline.run()) {
      service.await(
          "the copy is whole", () -> !table().refs().containsKey("firn-copy-" + pipeline.name()));
      assertThat(pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isPositive();
    }
    pipeline.assertEqual();

    // The consumer's tag stops the catalog's expiry, and Firn's does the work.
    consumer.acknowledge(consumer.poll().orElseThrow().snapshotId());
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);
    assertThat(pipeline.lake().history("t")).hasSize(1);
    consumer.forget();
    assertThat(pipeline.lake().refs("t")).containsExactly("main");

    site.rest.expireSnapshots();
    pipeline.settings("tables: [{match: public.t, columns: {secret: {exclude: true}}}]");
    pipeline.recopy("public.t");
    assertThat(table().properties()).doesNotContainKey(TableSpec.PURGE_PENDING);
    assertThat(pipeline.lake().value("SELECT count(*) FROM t WHERE v = 'new'")).isEqualTo("1666");

    assertThat(site.rest.violations()).isEmpty();
    assertThat(bucket.listings).hasPositiveValue();
    assertThat(bucket.deletes).hasPositiveValue();
    assertThat(pipeline.log())
        .contains("files with those values may stay")
        .doesNotContain("Could not remove");
  }

  @Test
  void metadataStaysWithinTheLimitThoughNothingCanBeDeleted() {
    String limit = "commit: {interval: 10ms}\nmaintenance: {max-metadata-size: 100KB%s}";
    site.rest.enforceLimits(106_000);
    pipeline.settings(limit.formatted(""));
    pipeline.sql("CREATE TABLE t (id int PRIMARY KEY)");
    pipeline.sync();
    table().updateProperties().set("comment", "x".repeat(90_000)).commit();

    try (BackgroundRun service = pipeline.run()) {
      for (int id = 1; id <= 12; id++) {
        String rows = Integer.toString(id);
        pipeline.sql("INSERT INTO t VALUES (" + id + ")");
        service.await(
            "a commit",
            () -> rows.equals(table().currentSnapshot().summary().get("total-records")));
      }
    }
    assertThat(site.rest.violations()).isEmpty();
    assertThat(table().properties()).containsKey(RetiredSnapshots.PROPERTY);

    // The catalog removes the files, so Firn must stop waiting for them to go.
    pipeline.settings(limit.formatted(", retain: 1ms"));
    for (int round = 0; round < 3; round++) {
      pipeline.engine().maintain(TableMaintenance.Effort.ROUTINE);
    }
    assertThat(table().properties()).doesNotContainKey(RetiredSnapshots.PROPERTY);
  }

  @Test
  void checkReportsTheLimits() {
    pipeline.sql("CREATE TABLE t (id int PRIMARY KEY)");
    assertThat(warnings())
        .satisfiesExactly(
            text -> assertThat(text).contains("cannot be listed"),
            text -> assertThat(text).contains("does not let Firn delete"));

    site.rest.enforceLimits(500_000);
    assertThat(warnings()).last().asString().contains("maintenance.max-metadata-size", "too large");
    assertThat(pipeline.lake().open().namespaces().listNamespaces()).isEmpty();
  }

  private List<String> warnings() {
    List<CheckFinding> findings = pipeline.engine().check();
    assertThat(findings).noneMatch(CheckFinding::isFailure);
    return findings.stream()
        .filter(
            finding ->
                finding.subject().equals("lake") && finding.level() == CheckFinding.Level.WARNING)
        .map(CheckFinding::text)
        .toList();
  }

  private Table table() {
    return pipeline.lake().table("t");
  }
}
