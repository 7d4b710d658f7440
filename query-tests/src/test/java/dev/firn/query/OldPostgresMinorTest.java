package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.verify.VerifyResult;
import dev.firn.servers.LocalPostgres;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * PostgreSQL 16.4 goes on taking a table for unpublished once it has decoded a transaction that
 * wrote to the table while it joined the publication.
 */
@Tag("other-servers")
class OldPostgresMinorTest extends OnBothReaders {
  private static LocalPostgres server;

  @BeforeAll
  static void start() {
    server = LocalPostgres.builder().release("16.4").start();
  }

  @AfterAll
  static void stop() {
    if (server != null) {
      server.close();
    }
  }

  @Test
  void aTableThatJoinsDuringATransactionLosesNoLaterChange() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline(server)) {
      joinAndCopyWhileAnotherTableIsBehind(pipeline);

      pipeline.step("INSERT INTO late VALUES (2); INSERT INTO early VALUES (2)");

      assertThat(pipeline.lake().copies("late")).isOne();
      assertThat(pipeline.lake().query("SELECT n FROM early ORDER BY n")).containsExactly("1", "2");
    }
  }

  @Test
  void verifyKnowsThatSuchChangesAreInFlight() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline(server)) {
      joinAndCopyWhileAnotherTableIsBehind(pipeline);
      pipeline.sql("INSERT INTO late VALUES (2)");

      List<VerifyResult> verdicts = new ArrayList<>();
      pipeline.engine().verify(false, verdicts::add);

      assertThat(verdicts)
          .extracting(one -> one.table() + " " + one.inFlight() + " " + one.differences())
          .containsExactlyInAnyOrder("public.early 1 0", "public.late 1 0");
    }
  }

  /** The table early has no key, so a change that came twice would show. */
  private static void joinAndCopyWhileAnotherTableIsBehind(PostgresPipeline pipeline)
      throws SQLException {
    pipeline.sql(
        """
        CREATE TABLE early (n int);
        ALTER TABLE early REPLICA IDENTITY FULL;
        CREATE PUBLICATION given FOR TABLE early;
        """);
    pipeline.publication("given").sync();
    pipeline.sql("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO early VALUES (1)");
    try (Connection application = pipeline.source().connect()) {
      PostgresTestDatabase.execute(application, "BEGIN; INSERT INTO late VALUES (1)");
      pipeline.sql("ALTER PUBLICATION given ADD TABLE late");
      PostgresTestDatabase.execute(application, "COMMIT");
    }
    pipeline.engine().copyOnly();
  }
}
