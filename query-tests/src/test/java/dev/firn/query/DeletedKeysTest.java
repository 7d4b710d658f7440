package dev.firn.query;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.feed.TableRows;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The deletes that a table with versions remembers, beside Trino and in a shared catalog. */
class DeletedKeysTest {
  private static final Schema STOCK =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "version", Types.LongType.get()),
          optional(3, "region", Types.StringType.get()));
  private static final CommitInfo CHANGES = new CommitInfo(CommitInfo.Kind.CHANGES, "", "");
  private static final TableSpec SHAPE =
      new TableSpec(
          STOCK,
          List.of(1),
          List.of(new TableSpec.Partitioning(3, Transforms.identity())),
          Set.of(),
          Map.of(),
          new TableSpec.Versioning(2, Duration.ofDays(1)));

  @ParameterizedTest
  @EnumSource(names = {"SQLITE", "REST"})
  void theyOutliveTrinosMaintenanceAndNeverShow(CatalogKind kind) throws SQLException {
    try (CatalogKind.Deployment site = kind.open()) {
      PostgresPipeline pipeline = site.pipeline;
      LakeView lake = pipeline.lake();
      LakeTableCreator.create(
          lake.open(),
          TableIdentifier.of("public", "stock"),
          STOCK,
          Map.of(TableProperties.FORMAT_VERSION, kind == CatalogKind.REST ? "2" : "3"));
      if (site.rest != null) {
        site.rest.enforceLimits(1_000_000);
      }
      commit(pipeline, Operation.DELETE, 5, 9);
      commit(pipeline, Operation.INSERT, 1, 1, 2, 3);
      commit(pipeline, Operation.INSERT, 1, 4);
      commit(pipeline, Operation.DELETE, 2, 1, 2);
      assertThat(lake.query("SELECT * FROM stock ORDER BY id"))
          .containsExactly("3|1|north", "4|1|north");

      TrinoMaintenance.all(pipeline, "stock");
      pipeline.deleteCache();
      commit(pipeline, Operation.INSERT, 2, 1, 2, 3, 9);
      commit(pipeline, Operation.INSERT, 3, 2);
      commit(pipeline, Operation.DELETE, 1, 4);
      assertThat(lake.query("SELECT * FROM stock ORDER BY id"))
          .containsExactly("2|3|north", "3|2|north");
      assertThat(
              lake.query(
                  "SELECT id, version FROM stock FOR VERSION AS OF 'firn-deleted-keys' ORDER BY"
                      + " id"))
          .containsExactly("1|2", "2|2", "4|1", "9|5");
    }
  }

  /** A REST catalog gets the snapshot of the deleted keys first, and may fail before the rows'. */
  @Test
  void halfACommitShowsNothingAndLeavesNothing() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      PostgresPipeline pipeline = site.pipeline;
      LakeView lake = pipeline.lake();
      site.rest.enforceLimits(1_000_000);
      LakeTableCreator.create(
          lake.open(),
          TableIdentifier.of("public", "stock"),
          STOCK,
          Map.of(TableProperties.FORMAT_VERSION, "3"));
      commit(pipeline, Operation.INSERT, 1, 1, 2, 3);

      // The first attempt is refused, and the second gets no answer.
      Iterator<Integer> replies = List.of(0, 409, 0, 500).iterator();
      site.rest.failBefore(
          request -> request.startsWith("POST") && replies.hasNext() ? replies.next() : 0);
      assertThatThrownBy(() -> commit(pipeline, Operation.DELETE, 9, 1))
          .isInstanceOf(FirnException.OutsideFailure.class);
      Table broken = lake.table("stock");
      assertThat(broken.refs()).containsOnlyKeys("main");
      assertThat(broken.snapshots())
          .filteredOn(snapshot -> !snapshot.allManifests(broken.io()).isEmpty())
          .hasSize(3);

      commit(pipeline, Operation.DELETE, 2, 2);
      commit(pipeline, Operation.INSERT, 2, 1, 2);
      assertThat(lake.query("SELECT * FROM stock ORDER BY id"))
          .containsExactly("1|2|north", "3|1|north");
      assertThat(lake.table("stock").snapshots())
          .filteredOn(snapshot -> !snapshot.allManifests(broken.io()).isEmpty())
          .hasSize(lake.history("stock").size() + 1);
      assertThat(site.rest.violations()).isEmpty();
    }
  }

  /** The snapshot of the deleted keys goes ahead once, however often the rest is sent. */
  @Test
  void aStagedCommitHasOneSnapshotInEachUpdate() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      PostgresPipeline pipeline = site.pipeline;
      site.rest.enforceLimits(1_000_000);
      TableIdentifier id = TableIdentifier.of("public", "stock");
      LakeTableCreator.create(
          pipeline.lake().open(), id, STOCK, Map.of(TableProperties.FORMAT_VERSION, "3"));
      commit(pipeline, Operation.INSERT, 1, 1, 2, 3);
      CatalogTransactions transactions =
          OpenLake.transactionsOf(pipeline.lake().open()).orElseThrow();

      for (int status : new int[] {0, 500}) {
        site.rest.failBefore(request -> request.endsWith("transactions/commit") ? status : 0);
        Consumer<MergeWriter> inTransaction =
            writer -> {
              writer.stageCommit(CHANGES, transactions, id);
              List<StagedChange> changes = List.of(writer.offerStagedCommit());
              boolean landed =
                  writer.settle(transactions.commit(changes, CatalogTransactions.NO_TIMEOUT));
              assertThat(landed).isEqualTo(status == 0);
              if (!landed) {
                writer.commit(CHANGES);
              }
            };
        write(pipeline, inTransaction, Operation.DELETE, 2, status == 0 ? 1 : 2);
      }

      commit(pipeline, Operation.INSERT, 1, 1, 2);
      List<Object> left = new ArrayList<>();
      TableRows.current(pipeline.lake().table("stock")).forEachRow(row -> left.add(row.get(0)));
      assertThat(left).containsExactly(3L);
      assertThat(site.rest.violations()).isEmpty();
    }
  }

  private static void commit(
      PostgresPipeline pipeline, Operation operation, long version, long... keys) {
    write(pipeline, writer -> writer.commit(CHANGES), operation, version, keys);
  }

  private static void write(
      PostgresPipeline pipeline,
      Consumer<MergeWriter> commit,
      Operation operation,
      long version,
      long... keys) {
    try (BufferAllocator allocator = new RootAllocator();
        MergeWriter writer =
            MergeWriter.open(
                pipeline.lake().table("stock"),
                SHAPE,
                new WriterSettings("stock", pipeline.cache(), 1 << 20),
                allocator)) {
      ChangeBatch batch = writer.newBatch();
      for (long key : keys) {
        VectorValues.set(batch.vector(0), batch.size(), key);
        VectorValues.set(batch.vector(1), batch.size(), version);
        VectorValues.set(batch.vector(2), batch.size(), "north");
        batch.endRow(operation);
      }
      writer.apply(batch);
      commit.accept(writer);
    }
  }
}
