package dev.firn.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.contract.SqlSourceContract;
import dev.firn.source.table.TableName;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class PostgresSourceContractTest extends SqlSourceContract {
  @AutoClose private static LocalPostgres server;

  @BeforeAll
  static void start() {
    server = LocalPostgres.builder().setting("max_replication_slots", "30").start();
  }

  @Override
  protected Map<String, Object> createDatabase(String name) {
    server.createDatabase(name);
    return Map.of("type", "postgres", "url", server.url(name));
  }

  @Override
  protected Connection connect(String name) throws SQLException {
    return server.connect(name);
  }

  @Test
  void aWatermarkHasAnAsynchronousCommitAndWritesNothingWhileIdle() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql("CREATE TABLE t (id int PRIMARY KEY); SET synchronous_commit = off");
      Source source = db.connect();
      SupportsWatermark watermarks = (SupportsWatermark) source;
      SourcePosition start = db.start(source);
      SourceFixture.Rows rows = db.rows(SourceFixture.table(source, "t"));
      db.sql("INSERT INTO t VALUES (1)");

      SourcePosition end = watermarks.watermark(Duration.ZERO).orElseThrow().position();

      try (ChangeStream stream = source.openStream(start, List.of(rows.subscription(start)))) {
        SourceFixture.advanceTo(stream, end);
      }
      assertThat(rows.seen).hasSize(1);
      await(
          "two watermarks have one position",
          () ->
              watermarks
                  .watermark(Duration.ZERO)
                  .orElseThrow()
                  .position()
                  .equals(watermarks.watermark(Duration.ZERO).orElseThrow().position()));
    }
  }

  /** Another role's transaction may have its commit time, for all that Firn can see. */
  @Test
  void aWatermarkKeepsAMarginForATransactionThatMayBeCommitting() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql("CREATE TABLE t (id int); CREATE ROLE %s LOGIN REPLICATION".formatted(db.name));
      SupportsWatermark source =
          (SupportsWatermark)
              db.connect(Map.of("url", server.url(db.name).replace("postgres@", db.name + "@")));
      db.begin("INSERT INTO t VALUES (1)");

      assertThat(source.watermark(Duration.ZERO).orElseThrow().time())
          .isBeforeOrEqualTo(source.clock().minusMillis(500));
      Instant asked = source.clock();
      assertThat(source.watermark(Duration.ofMinutes(1)).orElseThrow().time())
          .isBetween(asked, source.clock().minusMillis(500));
    }
  }

  @Test
  void aStandbysWatermarkStaysBeforeWhatItHasNotReplayed() throws Exception {
    try (LocalPostgres standby = server.startStandby();
        SourceFixture db = new SourceFixture(server, "UTF8");
        Connection replica = standby.connect("postgres")) {
      String created = "SELECT 1 FROM pg_database WHERE datname = '%s'".formatted(db.name);
      await("the database is replayed", () -> !SourceFixture.sql(replica, created).isEmpty());
      SupportsWatermark primary = (SupportsWatermark) db.connect();
      SupportsWatermark source =
          (SupportsWatermark) db.connect(Map.of("url", standby.url(db.name)));
      db.sql("CREATE TABLE t (id int)");
      await("a commit is replayed", () -> source.watermark(Duration.ZERO).isPresent());
      SourceFixture.sql(replica, "SELECT pg_wal_replay_pause()");
      await(
          "replay has paused",
          () ->
              SourceFixture.sql(replica, "SELECT pg_get_wal_replay_pause_state()")
                  .contains("paused"));
      Instant unreplayed = primary.clock();
      db.sql("INSERT INTO t VALUES (1)");
      await("time passes", () -> source.clock().isAfter(unreplayed.plusMillis(600)));

      assertThat(source.watermark(Duration.ZERO).orElseThrow().time()).isBefore(unreplayed);

      SourceFixture.sql(replica, "SELECT pg_wal_replay_resume()");
      db.sql("INSERT INTO t VALUES (2)");
      await(
          "the watermark moves",
          () -> source.watermark(Duration.ZERO).orElseThrow().time().isAfter(unreplayed));
    }
  }

  @Override
  protected TableName table() {
    return new TableName("public", "items");
  }

  @Override
  protected void loseLog() {
    String own = " FROM pg_replication_slots WHERE database = current_database()";
    await("the slot is free", () -> query("SELECT slot_name" + own + " AND active").isEmpty());
    query("SELECT pg_drop_replication_slot(slot_name)" + own);
  }
}
