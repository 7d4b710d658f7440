package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.servers.LocalMySql.Flavor;
import dev.firn.source.Source;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.SourceState;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlCopyTest {
  private static final String RANGE_BYTES = "firn.copy.range-bytes";
  private static final String NUMBERS =
      "(WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 59) SELECT 60 *"
          + " a.n + b.n n FROM s a, s b) numbers";

  @BeforeEach
  void makeSmallRanges() {
    System.setProperty(RANGE_BYTES, "10000");
  }

  @AfterEach
  void restoreRanges() {
    System.clearProperty(RANGE_BYTES);
  }

  /** Each connection has a snapshot of its own, and between any two of those money has moved. */
  @ParameterizedTest
  @EnumSource
  void aCopyUnderLoadShowsExactlyOnePosition(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      copyUnderLoad(pipeline);
    }
  }

  @Test
  void soDoesOneWithoutGtids() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.withoutGtids(() -> copyUnderLoad(pipeline));
    }
  }

  private static void copyUnderLoad(MySqlPipeline pipeline) {
    pipeline.sql(
        """
        CREATE TABLE numbered (id int PRIMARY KEY, v int); INSERT INTO numbered SELECT n, 0 FROM %s;
        CREATE TABLE named (id varchar(9) PRIMARY KEY, v int); INSERT INTO named SELECT * FROM numbered;
        CREATE TABLE keyless (v int); ANALYZE TABLE numbered, named
        """
            .formatted(NUMBERS));
    AtomicBoolean running = new AtomicBoolean(true);
    CompletableFuture<Void> load =
        CompletableFuture.allOf(
            repeat(
                pipeline,
                running,
                i ->
                    "BEGIN; UPDATE numbered SET v = v + 1 WHERE id = %s; UPDATE named SET v = v - 1 WHERE id = '%s'; COMMIT"
                        .formatted(i * 7 % 3600, i * 1013 % 3600)),
            repeat(pipeline, running, i -> "INSERT INTO keyless VALUES (1); DO SLEEP(0.001)"));
    try {
      for (int copy = 0; copy < 2; copy++) {
        assertThat(pipeline.engine().recopyAll().complete()).isTrue();
        assertThat(
                pipeline.query(
                    "SELECT sum(v), count(*) FROM (SELECT v FROM $.numbered UNION ALL SELECT v"
                        + " FROM $.named)"))
            .containsExactly("0|7200");
      }
      pipeline.assertVerified();
    } finally {
      running.set(false);
      load.join();
    }
    pipeline.step("DO 0");
    assertThat(pipeline.copies("keyless")).isEqualTo(2);
  }

  @ParameterizedTest
  @EnumSource
  void goesOnFromFinishedRangesWhileTheSourceChanges(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(
          """
          CREATE TABLE t (k varchar(9) CHARACTER SET latin1, at datetime(3), raw varbinary(2), v int, PRIMARY KEY (k, at, raw));
          INSERT INTO t SELECT ELT(1 + n %% 4, 'a', 'B', 'é', 'z'''), TIMESTAMP '2020-01-01 00:00:00' + INTERVAL n DIV 8 SECOND, CHAR(248 + n %% 8), n FROM %s;
          ANALYZE TABLE t
          """
              .formatted(NUMBERS));
      assertThatThrownBy(failingAfterRanges(pipeline, 6)::sync).hasMessage("the machine is gone");
      assertThat(pipeline.query("SELECT count(*) FROM $.t")).containsExactly("0");

      pipeline.sql(
          """
          UPDATE t SET v = -v WHERE v % 3 = 0; DELETE FROM t WHERE v % 70 = 1; UPDATE t SET k = 'A' WHERE k = 'a' AND v % 5 = 0;
          UPDATE t SET k = 'zz' WHERE v = 4; UPDATE t SET k = '' WHERE v = 3599
          """);
      pipeline.deleteCache();
      assertThat(pipeline.sync().rowsCopied()).isBetween(1L, 3000L);

      pipeline.assertEqual("t");
      assertThat(pipeline.lake().history(pipeline.inLake("t"))).hasSize(1);
    }
  }

  /** A snapshot that kept its lock on the table would hold the DDL up, and this test with it. */
  @ParameterizedTest
  @EnumSource
  void ddlGetsPastACopy(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(
          "SET lock_wait_timeout = 20; CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, n FROM %s; ANALYZE TABLE t"
              .formatted(NUMBERS));
      AtomicInteger reads = new AtomicInteger();
      IngestEngine engine =
          beforeEachRange(
              pipeline,
              () -> {
                if (reads.incrementAndGet() == 4) {
                  pipeline.sql(
                      "DELETE FROM t WHERE id % 2 = 0; ALTER TABLE t FORCE, ALGORITHM = COPY");
                }
              });

      assertThat(engine.sync().parked()).isEmpty();
      pipeline.assertEqual("t");
    }
  }

  /** Ranges are read by the columns' names, and are in files before the copy is judged. */
  @Test
  void aCopyDoesNotReadAHiddenColumnThatHasTakenAStoredOnesName() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline
          .settings(
              "tables: [{match: $.t, columns: {card: {exclude: true}}, %s}]"
                  .formatted(LakeSearch.PLAIN_FILES))
          .sql(
              "CREATE TABLE t (id int PRIMARY KEY, card text, `nöte` text); INSERT INTO t SELECT n, 'planted', 'plain' FROM %s; ANALYZE TABLE t"
                  .formatted(NUMBERS));
      AtomicInteger reads = new AtomicInteger();
      IngestEngine engine =
          beforeEachRange(
              pipeline,
              () -> {
                synchronized (reads) {
                  if (reads.incrementAndGet() == 1) {
                    pipeline.sql(
                        "ALTER TABLE t RENAME COLUMN card TO `nöte`, RENAME COLUMN `nöte` TO old");
                  } else if (reads.get() > 8) {
                    throw new FirnException.OutsideFailure("the machine is gone");
                  }
                }
              });
      catchThrowable(engine::sync);

      assertThat(reads).hasPositiveValue();
      assertThat(LakeSearch.filesWith(pipeline, "planted")).isEmpty();
    }
  }

  @Test
  void anInterruptedCopyThatACascadeSpoilsIsParked() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings("tables: [{match: $.c}]")
          .sql(
              """
              CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE);
              INSERT INTO p SELECT n FROM %s; INSERT INTO c SELECT * FROM p; ANALYZE TABLE c
              """
                  .formatted(NUMBERS));
      assertThatThrownBy(failingAfterRanges(pipeline, 3)::sync).hasMessage("the machine is gone");
      pipeline.sql("DELETE FROM p WHERE id = 1");
      assertThat(pipeline.syncExpectingParked(pipeline.inLake("c")))
          .contains("run through at once");
      pipeline.recopy(pipeline.inLake("c"));
      pipeline.assertEqual("c");
    }
  }

  private static CompletableFuture<Void> repeat(
      MySqlPipeline pipeline, AtomicBoolean running, IntFunction<String> script) {
    return CompletableFuture.runAsync(
        () -> {
          try (Connection connection = pipeline.connect()) {
            for (int i = 0; running.get(); i++) {
              MySqlPipeline.execute(connection, script.apply(i));
            }
          } catch (SQLException e) {
            throw new IllegalStateException(e);
          }
        },
        task -> new Thread(task, "load").start());
  }

  private static IngestEngine failingAfterRanges(MySqlPipeline pipeline, int ranges) {
    AtomicInteger left = new AtomicInteger(ranges);
    return beforeEachRange(
        pipeline,
        () -> {
          if (left.getAndDecrement() <= 0) {
            throw new FirnException.OutsideFailure("the machine is gone");
          }
        });
  }

  /** An engine for a first sync. */
  private static IngestEngine beforeEachRange(MySqlPipeline pipeline, Runnable hook) {
    PipelineSettings settings = PipelineFile.load(pipeline.file(), Map.of());
    return new IngestEngine(
        settings,
        settings.lake()::open,
        () -> hooked(Source.class, settings.connect(() -> SourceState.EMPTY), hook));
  }

  private static <T> T hooked(Class<T> type, T real, Runnable hook) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            real.getClass().getInterfaces(),
            (proxy, method, arguments) -> {
              if (method.getName().equals("read")) {
                hook.run();
              }
              try {
                Object result = method.invoke(real, arguments);
                return result instanceof SourceSnapshot snapshot
                    ? hooked(SourceSnapshot.class, snapshot, hook)
                    : result;
              } catch (java.lang.reflect.InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }
}
