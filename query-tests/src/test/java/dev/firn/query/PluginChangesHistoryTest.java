package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.sql.Timestamp;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Over a seeded history, the example's model on {@code system.changes} stays equal to the source,
 * and the function gives the feed's events. Each history has every one of the {@link Incident}s.
 */
class PluginChangesHistoryTest {
  private static final int INCIDENTS_PER_RUN = 3;
  private static final int KEYS = 60;

  private enum Incident {
    ADD_COLUMN,
    DROP_COLUMN,
    SWAP_NAMES,
    WIDEN_KEY,
    RETYPE_BY_COPY,
    TRUNCATE,
    GAP,
    COMPACTION,
    THINNING
  }

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private Random random;
  private String plugin;

  static LongStream seeds() {
    return Seeds.orFirst(2);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void aMergedTableEqualsTheSource(long seed) throws IOException {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    pipeline.lakeKeys("format-version: " + (seed % 2 == 0 ? 2 : 3));
    pipeline.settings(settings(1000, seed));
    pipeline.sql(
        """
        CREATE TABLE orders (
          id int PRIMARY KEY, status text, total numeric(10,2), a text, b text, spare int);
        INSERT INTO orders SELECT g, 'new', g * 1.25, 'a', 'b', g FROM generate_series(1, 40) g;
        """);
    pipeline.sync();
    LakeView lake = pipeline.lake();
    plugin = lake.pluginCatalog(pipeline.name(), Map.of("firn.changes.allowed-tables", "public.*"));
    String script =
        CheckoutCommand.resource(getClass(), "/dev/firn/examples/order_model.sql")
            .replace("shop.", lake.catalog() + ".")
            .replace("shop_firn.", plugin + ".");
    List<String> manual = new ManualSql(lake.catalog(), plugin).under("The change feed in SQL");
    assertThat(script).endsWith(manual.get(1));
    String[] model = script.split(";", -1);
    lake.execute(model[0]);
    lake.execute(model[1]);
    long position = run(model, "NULL");
    assertThat(lake.query(manual.get(0).replaceFirst("\\d{19}", Long.toString(position))))
        .isEmpty();

    List<Incident> incidents = new ArrayList<>(List.of(Incident.values()));
    Collections.shuffle(incidents, random);
    for (int done = 0; done < incidents.size(); done += INCIDENTS_PER_RUN) {
      ChangeFeed.of(lake.table("orders")).consumer("model").acknowledge(position);
      for (Incident incident : incidents.subList(done, done + INCIDENTS_PER_RUN)) {
        changeRows();
        cause(incident, seed);
        if (random.nextBoolean()) {
          pipeline.sync();
        }
      }
      changeRows();
      pipeline.sync();
      assertSameEvents(position);
      position = run(model, Long.toString(position));
    }
  }

  /** Returns the model's new position. */
  private long run(String[] model, String from) {
    LakeView lake = pipeline.lake();
    lake.execute("EXECUTE IMMEDIATE " + JdbcRows.literal(model[3]) + " USING " + from);
    assertThat(
            lake.query("SELECT id, status, cents FROM mart.orders WHERE NOT deleted ORDER BY id"))
        .isEqualTo(
            pipeline
                .source()
                .query("SELECT id, status, (total * 100)::bigint FROM orders ORDER BY id"));
    return Long.parseLong(lake.value(model[2]));
  }

  private void assertSameEvents(long from) {
    LakeView lake = pipeline.lake();
    long to = lake.table("orders").currentSnapshot().snapshotId();
    Changes feed = ChangeFeed.of(lake.table("orders")).between(from, to);
    List<List<Object>> expected = new ArrayList<>();
    feed.forEachRow(
        row ->
            expected.add(
                row.stream()
                    .map(
                        value ->
                            value instanceof OffsetDateTime time
                                ? Timestamp.from(time.toInstant())
                                : value)
                    .toList()));
    assertThat(
            JdbcRows.read(
                lake.session(),
                "SELECT * FROM TABLE(%s.system.changes('public.orders', %s, %s))"
                    .formatted(plugin, from, to)))
        .isNotEmpty()
        .containsExactlyInAnyOrderElementsOf(expected);
  }

  private void cause(Incident incident, long seed) {
    switch (incident) {
      case ADD_COLUMN -> pipeline.sql("ALTER TABLE orders ADD added int DEFAULT 7");
      case DROP_COLUMN -> pipeline.sql("ALTER TABLE orders DROP spare");
      case SWAP_NAMES ->
          pipeline.sql(
              "ALTER TABLE orders RENAME a TO x; ALTER TABLE orders RENAME b TO a;"
                  + " ALTER TABLE orders RENAME x TO b");
      case WIDEN_KEY -> pipeline.sql("ALTER TABLE orders ALTER id TYPE bigint");
      case RETYPE_BY_COPY -> pipeline.sql("ALTER TABLE orders ALTER total TYPE numeric(14,4)");
      case TRUNCATE ->
          pipeline.sql(
              "CREATE TEMP TABLE kept AS SELECT * FROM orders WHERE id % 3 > 0; TRUNCATE orders;"
                  + " INSERT INTO orders TABLE kept; DROP TABLE kept");
      case GAP -> {
        pipeline.sql("SELECT pg_drop_replication_slot(" + TransferWorkload.slot(pipeline) + ")");
        pipeline.engine().recopyAll();
      }
      case COMPACTION -> {
        pipeline.sync();
        assertThat(pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH)).isPositive();
      }
      case THINNING -> {
        pipeline.sync();
        long thinned = pipeline.lake().table("orders").currentSnapshot().snapshotId();
        pipeline.settings(settings(4, seed));
        for (int sync = 0; pipeline.lake().table("orders").snapshot(thinned) != null; sync++) {
          assertThat(sync).as("syncs that have not thinned it").isLessThan(10);
          changeRows();
          pipeline.sync();
        }
        pipeline.settings(settings(1000, seed));
      }
    }
  }

  /** Also updates that change nothing, or nothing that the model reads, and changes of key. */
  private void changeRows() {
    for (int left = 12; left > 0; left--) {
      int id = random.nextInt(KEYS);
      int value = random.nextInt(3);
      pipeline.sql(
          switch (random.nextInt(6)) {
            case 0 -> "DELETE FROM orders WHERE id = " + id;
            case 1 -> "UPDATE orders SET a = '%s' WHERE id %% 7 = %s".formatted(value, id % 7);
            case 2 -> "UPDATE orders SET total = %s WHERE id = %s".formatted(value, id);
            case 3 ->
                "UPDATE orders SET id = %s WHERE id = %s AND NOT EXISTS (SELECT FROM orders WHERE id = %1$s)"
                    .formatted(random.nextInt(KEYS), id);
            default ->
                "INSERT INTO orders (id, status, total) VALUES (%s, 's%s', 1.5) ON CONFLICT (id) DO UPDATE SET status = excluded.status"
                    .formatted(id, value);
          });
    }
  }

  private static String settings(int maxSnapshots, long seed) {
    return """
    compatibility: none
    maintenance: {max-snapshots: %s}
    tables: [{match: public.orders, deletes: %s, metadata-columns: %s}]
    """
        .formatted(maxSnapshots, seed % 2 == 0 ? "soft" : "hard", seed % 2 == 0);
  }
}
