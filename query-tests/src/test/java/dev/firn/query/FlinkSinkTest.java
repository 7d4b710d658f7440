package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.flink.Change;
import dev.firn.flink.FirnSink;
import dev.firn.writer.maintenance.TableMaintenance;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** A job's own stream, through {@link FirnSink}. */
class FlinkSinkTest {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final int KEYS = 101;

  /** Operators are copies, and this JVM runs them. */
  private static final AtomicBoolean FAILS = new AtomicBoolean();

  @AutoClose private static FlinkCluster cluster;

  @AutoClose
  private final PipelineFixture fixture =
      new PipelineFixture("sink" + COUNT.incrementAndGet()).sourceKeys("{type: flink}");

  @BeforeAll
  static void startFlink() throws Exception {
    cluster = new FlinkCluster();
  }

  @Test
  void takesEachChangeOnceThroughAFailure() {
    int count = 3000;
    fixture.settings(
        """
        commit: {interval: 200ms}
        maintenance: {max-snapshots: 2}
        tables: [{match: public.counters, partition-by: ['bucket(4, id)']}, {match: public.seen}]\
        """);
    FAILS.set(false);
    try (FlinkCluster.Job job =
        cluster.submit(
            fixture,
            3,
            null,
            environment -> {
              DataStream<Long> numbers = numbers(environment, count, 500);
              FirnSink.load(fixture.file())
                  .write(
                      numbers,
                      n -> {
                        if (FAILS.getAndSet(false)) {
                          throw new IllegalStateException("on cue");
                        }
                        long id = n % KEYS;
                        return switch ((int) (n / KEYS % 4)) {
                          case 0 ->
                              Change.upsert("public.counters")
                                  .key("id", id)
                                  .set("first", n)
                                  .set("last", n);
                          case 1 -> Change.patch("public.counters").key("id", id).set("last", n);
                          case 2 ->
                              id % 2 == 0
                                  ? Change.delete("public.counters").key("id", id)
                                  : Change.insert("public.seen").set("n", n);
                          default -> Change.insert("public.seen").set("n", n);
                        };
                      });
            })) {
      job.await(
          "rows are in the lake",
          () ->
              fixture.lake().has("seen")
                  && fixture.lake().history("seen").stream()
                      .anyMatch(snapshot -> !snapshot.summary().get("total-records").equals("0")));
      FAILS.set(true);
      job.awaitFinish();
      assertThat(job.restores()).isPositive();
    }

    assertThat(fixture.lake().table("counters").properties()).containsKey("firn.retired-snapshots");
    assertThat(fixture.lake().history("counters")).hasSizeLessThanOrEqualTo(2);

    // The last round that sets first begins at 28 times the keys, and the one after it is cut
    // short.
    assertThat(fixture.lake().query("SELECT id, first, last FROM counters"))
        .containsExactlyInAnyOrderElementsOf(
            LongStream.range(0, KEYS)
                .mapToObj(
                    id ->
                        id
                            + "|"
                            + (28 * KEYS + id)
                            + "|"
                            + (29 * KEYS + id < count ? 29 * KEYS + id : 28 * KEYS + id))
                .toList());
    assertThat(fixture.lake().query("SELECT n FROM seen"))
        .containsExactlyInAnyOrderElementsOf(
            LongStream.range(0, count)
                .filter(n -> n / KEYS % 4 == 3 || (n / KEYS % 4 == 2 && n % KEYS % 2 == 1))
                .mapToObj(Long::toString)
                .toList());
    assertThat(fixture.engine().tag("end").inconsistentTables()).isEmpty();
    assertThat(fixture.engine().status().health()).isEqualTo(PipelineStatus.Health.OK);
    fixture.engine().maintain(TableMaintenance.Effort.THOROUGH);
    assertThat(fixture.sync().changes()).isZero();
    assertThat(fixture.lake().value("SELECT count(*) FROM counters"))
        .isEqualTo(Integer.toString(KEYS));
  }

  @Test
  void givesEachClassItsType() {
    try (FlinkCluster.Job job =
        cluster.submit(
            fixture,
            2,
            null,
            environment ->
                FirnSink.load(fixture.file())
                    .write(
                        numbers(environment, 1, 100),
                        n ->
                            Change.insert("public.all")
                                .key("id", new UUID(1, 2))
                                .set("flag", true)
                                .set("small", 1)
                                .set("large", 2L)
                                .set("real", 0.5f)
                                .set("wide", 0.25)
                                .set("price", new BigDecimal("12.50"))
                                .set("text", "it's")
                                .set("bytes", new byte[] {1, 2})
                                .set("day", LocalDate.of(2026, 1, 2))
                                .set("time", LocalTime.of(3, 4))
                                .set("local", LocalDateTime.of(2026, 1, 2, 3, 4))
                                .set("zoned", Instant.ofEpochSecond(5))
                                .set("list", new Integer[] {1, null})
                                .set("nothing", null)))) {
      job.awaitFinish();
    }
    assertThat(fixture.lake().table("all").schema().columns())
        .extracting(field -> field.type().toString())
        .containsExactly(
            "uuid",
            "boolean",
            "int",
            "long",
            "float",
            "double",
            "decimal(38, 9)",
            "string",
            "binary",
            "date",
            "time",
            "timestamp",
            "timestamptz",
            "list<int>",
            "string");
    assertThat(
            fixture
                .lake()
                .query(
                    "SELECT id, flag, small, large, real, wide, price, text, to_hex(bytes), day,"
                        + " CAST(time AS varchar), CAST(local AS varchar), to_unixtime(zoned),"
                        + " list, nothing FROM \"all\""))
        .containsExactly(
            "00000000-0000-0001-0000-000000000002|true|1|2|0.5|0.25|12.500000000|it's|0102|2026-01-02|03:04:00.000000|2026-01-02"
                + " 03:04:00.000000|5.0|[1, null]|null");
  }

  @Test
  void failsRatherThanRoundANumber() {
    try (FlinkCluster.Job job =
        cluster.submit(
            fixture,
            1,
            null,
            environment ->
                FirnSink.load(fixture.file())
                    .write(
                        numbers(environment, 10_001, 1_000_000),
                        // The first 10,000 changes decide the column's type.
                        n ->
                            Change.upsert("public.t")
                                .key("id", n)
                                .set("n", new BigDecimal(n < 10_000 ? "1" : "1E-10"))))) {
      assertThat(job.awaitFailure()).contains("the type of n cannot hold one of its numbers");
    }
    assertThat(fixture.lake().query("SELECT id FROM t WHERE n <> 1")).isEmpty();
  }

  @Test
  void namesWhatIsWrongWithAChange() {
    assertThatThrownBy(() -> Change.upsert("orders")).hasMessageContaining("schema.table");
    assertThatThrownBy(() -> Change.upsert("a.b").set("c", new Object()))
        .hasMessageContaining("a.b.c cannot take a java.lang.Object");
    assertThatThrownBy(() -> Change.upsert("a.b").set("c", 1).set("c", 2))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("c twice");
    try (FlinkCluster.Job job =
        cluster.submit(
            fixture,
            1,
            null,
            environment ->
                FirnSink.load(fixture.file())
                    .write(
                        numbers(environment, 1, 100),
                        n -> Change.upsert("public.t").set("n", n)))) {
      assertThat(job.awaitFailure()).contains("A change to public.t is bad", "has no key");
    }
    fixture.sourceKeys("{type: files, path: in, format: debezium-json}");
    assertThatThrownBy(() -> FirnSink.load(fixture.file()))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("type: flink");
  }

  private static DataStream<Long> numbers(
      StreamExecutionEnvironment environment, int count, int perSecond) {
    return environment
        .fromSource(
            new DataGeneratorSource<>(
                n -> n, count, RateLimiterStrategy.perSecond(perSecond), Types.LONG),
            WatermarkStrategy.noWatermarks(),
            "numbers")
        .setParallelism(1);
  }
}
