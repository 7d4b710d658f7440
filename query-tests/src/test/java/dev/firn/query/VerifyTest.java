package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.firn.engine.verify.VerifyResult;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class VerifyTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void printsTheKeysThatDifferAndRepairsOnlyThose() {
    TransferWorkload.createAndSync(pipeline);
    pipeline.lake().execute("UPDATE accounts SET balance = 0 WHERE id = 77");
    pipeline.lake().execute("DELETE FROM accounts WHERE id = 78");
    pipeline.lake().execute("INSERT INTO accounts VALUES (900, 1), (79, 100)");
    pipeline.lake().execute("INSERT INTO entries VALUES (5, 1)");

    String report = pipeline.start("verify").assertExits(4).out();

    assertThat(report.lines().filter(line -> line.startsWith("  ")).map(String::strip))
        .containsExactly(
            "changed: id=77",
            "missing in lake: id=78",
            "only in lake: id=79",
            "only in lake: id=900",
            "only in lake: account=5, amount=1");
    assertThat(pipeline.start("verify", "--repair").assertExits(0).out()).contains("Repaired");
    assertThat(pipeline.lake().table("accounts").currentSnapshot().summary())
        .containsEntry("added-records", "2");
    pipeline.assertEqual();
    pipeline.step(
        TransferWorkload.TRANSFER
            + "UPDATE accounts SET balance = balance + 1 WHERE id BETWEEN 77 AND 79");
    assertThat(verify())
        .allMatch(verdict -> verdict.differences() == 0 && verdict.notCompared().isEmpty());
  }

  /** The build comes between two tables, while the snapshot is open. */
  @Test
  void givesWayToAnIndexBuildAndGoesOn() {
    TransferWorkload.createAndSync(pipeline);
    pipeline.sql("SET lock_timeout = '20s'");
    List<VerifyResult> results = new ArrayList<>();

    pipeline
        .engine()
        .verify(
            false,
            result -> {
              if (results.isEmpty()) {
                pipeline.sql("CREATE INDEX CONCURRENTLY ON entries (account)");
              }
              results.add(result);
            });

    assertThat(results)
        .hasSize(2)
        .allMatch(result -> result.differences() == 0 && result.notCompared().isEmpty());
  }

  /** A slow machine only makes it take longer. */
  @Test
  void readsNoFasterThanTheRateOfCopies() {
    pipeline.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT g, repeat('x', 1000)"
            + " FROM generate_series(1, 30) g");
    pipeline.sync();
    pipeline.settings("copy: {workers: 1, max-rate: 10KB/s}");
    long start = System.nanoTime();

    pipeline.engine().verify(false, result -> assertThat(result.rows()).isEqualTo(30));

    assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(2));
  }

  @Test
  void seesDifferencesInListsRescuedValuesAndMaskedColumns() {
    pipeline.settings(
        "tables: [{match: public.t, columns: {email: {mask: sha256}, card: {exclude: true}},"
            + " deletes: soft}]");
    pipeline.sql(
        """
        CREATE TABLE t (id uuid PRIMARY KEY, tags text[], rate numeric, email text, card text);
        INSERT INTO t SELECT md5(g::text)::uuid, '{a,NULL}', 'NaN', 'e', g FROM generate_series(1, 9) g;
        """);
    pipeline.sync();
    pipeline.sql("DELETE FROM t WHERE card = '9'");
    pipeline.sync();
    assertThat(verify())
        .singleElement()
        .matches(verdict -> verdict.differences() == 0 && verdict.rows() == 8);

    pipeline.sql(
        """
        UPDATE t SET tags = '{a,""}' WHERE card = '1'; UPDATE t SET rate = 'Infinity' WHERE card = '2';
        UPDATE t SET email = 'f' WHERE card = '3'; UPDATE t SET card = 'unseen' WHERE card = '4';
        SELECT pg_drop_replication_slot(%s)
        """
            .formatted(TransferWorkload.slot(pipeline)));

    assertThat(verify().get(0).examples().stream().map(VerifyResult.Difference::key))
        .containsExactlyInAnyOrderElementsOf(
            pipeline.source().query("SELECT 'id=' || id FROM t WHERE card < '4'"));
    pipeline.engine().verify(true, verdict -> assertThat(verdict.repaired()).isTrue());
    assertThat(verify())
        .singleElement()
        .matches(verdict -> verdict.differences() == 0 && verdict.rows() == 8);
  }

  @Test
  void leavesOutWhatIsInFlightAndNothingElse() {
    TransferWorkload.createAndSync(pipeline)
        .sql(
            "CREATE TABLE emptied (id int PRIMARY KEY); INSERT INTO emptied VALUES (1); CREATE"
                + " TABLE altered (id int PRIMARY KEY)");
    pipeline.sync();
    pipeline.lake().execute("UPDATE accounts SET balance = 0 WHERE id = 77");
    pipeline.sql(
        TransferWorkload.TRANSFER
            + "UPDATE accounts SET id = 1000 WHERE id = 200; TRUNCATE emptied; ALTER TABLE altered"
            + " ADD v int");

    assertThat(verify())
        .extracting(
            VerifyResult::table,
            VerifyResult::differences,
            VerifyResult::inFlight,
            verdict -> verdict.notCompared().orElse(""))
        .containsExactlyInAnyOrder(
            tuple("public.accounts", 1L, 22L, ""),
            tuple("public.entries", 0L, 10L, ""),
            tuple("public.emptied", 0L, 0L, "a TRUNCATE is in flight"),
            tuple("public.altered", 0L, 0L, "a change to its definition is in flight"));
  }

  @Test
  void goesOnToTheOtherTablesWhenOneCannotBeRead() throws IOException {
    pipeline.sql(
        """
        CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1);
        CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1);
        CREATE TABLE c (id int PRIMARY KEY); INSERT INTO c VALUES (1);
        CREATE TABLE d (id int PRIMARY KEY);
        """);
    pipeline.sync();
    try (Stream<Path> files = Files.walk(pipeline.lake().folder().resolve("public/a/data"))) {
      Files.delete(files.filter(Files::isRegularFile).findAny().orElseThrow());
    }

    Table d = pipeline.lake().table("d");
    d.io().deleteFile(((HasTableOperations) d).operations().current().metadataFileLocation());
    String role = pipeline.name() + "_reader";
    pipeline.sql(
        "CREATE ROLE %1$s LOGIN REPLICATION; GRANT SELECT ON a, c, d TO %1$s".formatted(role));
    pipeline.url(
        pipeline.source().server().url(pipeline.name()).replace("//postgres@", "//" + role + "@"));

    assertThat(pipeline.start("verify").assertExits(3).out().lines().sorted())
        .satisfiesExactly(
            line ->
                assertThat(line)
                    .startsWith("public.a: not compared")
                    .contains("restore a damaged file"),
            line -> assertThat(line).startsWith("public.b: not compared").contains("GRANT"),
            line -> assertThat(line).startsWith("public.c: equal"),
            line ->
                assertThat(line).startsWith("public.d: not compared").contains("cannot be read"));
  }

  @Test
  void findsNothingWhileTheServiceRunsUnderLoad() {
    TransferWorkload.createAndSync(pipeline.settings("commit: {interval: 100ms}"));
    String anyRow =
        "UPDATE accounts SET balance = balance + 1 WHERE id = 11 + txid_current() % 400";
    try (BackgroundLoad load = new BackgroundLoad(pipeline, TransferWorkload.TRANSFER + anyRow);
        BackgroundRun service = pipeline.run()) {
      service.await("it streams", () -> !pipeline.lake().snapshots("entries", "changes").isEmpty());
      for (int round = 0; round < 6; round++) {
        List<VerifyResult> verdicts = verify();
        assertThat(verdicts)
            .hasSize(2)
            .allMatch(verdict -> verdict.differences() == 0 && verdict.notCompared().isEmpty());
        assertThat(verdicts.get(0).rows()).isPositive();
      }
    }
  }

  private List<VerifyResult> verify() {
    List<VerifyResult> verdicts = new ArrayList<>();
    pipeline.engine().verify(false, verdicts::add);
    return verdicts;
  }
}
