package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class IntentLogTest {
  @AutoClose
  private final PostgresTestDatabase database =
      new PostgresTestDatabase(SharedServers.postgres(), "UTF8");

  @AutoClose private final PipelineFixture fixture = new PipelineFixture(database.name());

  /**
   * Each write is announced once and before it starts, so nothing but the wait covers a late one.
   */
  @Test
  void failedLateAndRacingWritesEndEqual() throws Exception {
    database.execute("CREATE TABLE t (id int PRIMARY KEY, n bigint, who text)");
    try (KafkaTopics topics = new KafkaTopics()) {
      topics.create(fixture.name(), 3);
      fixture.sourceKeys(
          "{type: kafka, brokers: '%s', topics: %s, format: intent, lookup: {url: '%s', wait: 4s}}"
              .formatted(topics.brokers(), fixture.name(), url()));
      fixture.settings("commit: {interval: 100ms}");
      try (BackgroundRun service = fixture.run()) {
        List<CompletableFuture<Void>> writers =
            IntStream.range(0, 4)
                .mapToObj(
                    seed ->
                        CompletableFuture.runAsync(
                            () -> write(topics, seed), task -> new Thread(task).start()))
                .toList();
        writers.forEach(CompletableFuture::join);
        service.await("rows arrive", () -> fixture.lake().has("t"));
      }
      fixture.sync();
    }
    assertThat(fixture.lake().query("SELECT * FROM t ORDER BY id"))
        .isNotEmpty()
        .isEqualTo(database.query("SELECT * FROM t ORDER BY id"));
  }

  @Test
  void aWaitingIntentHoldsThePositionButNoOtherKey() {
    database.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (2, 'there'), (3,"
            + " 'old')");
    files(url(), "1h");
    announce("public.t", "insert", "{'id':1}");
    announce("public.t", "insert", "{'id':2}");
    announce("public.t", "update", "{'id':3}");
    announce("public.t", "insert", "{'id':4}");
    try (BackgroundRun service = fixture.run()) {
      service.await(
          "the others arrive",
          () -> fixture.lake().has("t") && rows("t").equals(List.of("2|there", "3|old")));
    }
    assertThat(fixture.engine().status().checkpoint().orElseThrow().position().text())
        .isEqualTo("1/start");
    database.execute("INSERT INTO t VALUES (1, 'late'); UPDATE t SET v = 'new' WHERE id = 3");
    files(url(), "100ms");
    assertThat(fixture.sync().checkpoint().orElseThrow().position().text())
        .startsWith("1/intents:4:");
    assertThat(rows("t")).containsExactly("1|late", "2|there", "3|new");
  }

  @Test
  void keysAndValuesOfManyTypes() {
    database.execute(
        """
        CREATE TABLE "a""b" (u uuid, d date, n numeric(6,2), at timestamptz, bin bytea, big numeric, f real, j jsonb, ts timestamp, ok boolean, PRIMARY KEY (u, d, n, at, bin));
        INSERT INTO "a""b" VALUES ('00000000-0000-0000-0000-00000000000a', '2024-02-29', 1.5, '2024-01-01 00:00:00.25+00', '\\x01', 'NaN', 0.1, '[1]', 'infinity', true);
        """);
    fixture.sourceKeys(
        "{type: files, path: intents, format: intent, on-bad-event: dead-letter, lookup: {url: '%s', wait: 100ms}}"
            .formatted(url()));
    announce(
        "public.a\\'b",
        "update",
        "{'u':'00000000-0000-0000-0000-00000000000A','d':'2024-02-29','n':'1.5','at':'2024-01-01T01:00:00.25+01:00','bin':'AQ=='}");
    announce("public.a\\'b", "update", "{'u':1}");
    announce("public.t; DROP TABLE x", "insert", "{'id':1}");
    fixture.sync();
    assertThat(
            fixture
                .lake()
                .query(
                    "SELECT u, d, n, to_iso8601(\"at\"), to_hex(bin), big, f, j, year(ts), ok,"
                        + " json_format(CAST(_rescued AS json)) FROM a_b"))
        .containsExactly(
            "00000000-0000-0000-0000-00000000000a|2024-02-29|1.50|2024-01-01T00:00:00.250000Z|01|null|0.1|[1]|9999|true|{\"big\":\"NaN\",\"ts\":\"infinity\"}");
    assertThat(
            fixture
                .lake()
                .query(
                    "SELECT reason FROM firn_meta.dead_letters_"
                        + fixture.name()
                        + " ORDER BY place"))
        .containsExactly(
            "its key has [u], and that of the table [u, d, n, at, bin]",
            "the database has no such table");
  }

  @Test
  void looksUpInMariaDb() throws SQLException {
    LocalMySql server = SharedServers.mysql(LocalMySql.Flavor.MARIADB);
    server.createDatabase(fixture.name());
    try (Connection connection = server.connect(fixture.name());
        Statement statement = connection.createStatement()) {
      statement.execute(
          "CREATE TABLE t (id bigint unsigned PRIMARY KEY, flag tinyint(1), at datetime(6), span"
              + " time, price decimal(6,2))");
      statement.execute(
          "INSERT INTO t VALUES (18446744073709551615, 7, '2024-01-01 00:00:00.000001',"
              + " '-838:00:00', 1.5), (2, 0, NULL, NULL, NULL)");
      files(server.url(fixture.name()), "100ms");
      List.of("18446744073709551615", "2")
          .forEach(id -> announce(fixture.name() + ".t", "insert", "{'id':" + id + "}"));
      fixture.sync();
      announce(fixture.name() + ".t", "delete", "{'id':2}");
      statement.execute("DELETE FROM t WHERE id = 2");
      fixture.sync();
    }
    assertThat(
            fixture
                .lake()
                .query(
                    "SELECT id, flag, CAST(\"at\" AS varchar), _rescued['span'], price FROM "
                        + fixture.name()
                        + ".t"))
        .containsExactly("18446744073709551615|7|2024-01-01 00:00:00.000001|-838:00:00|1.50");
  }

  /** The first login of a MySQL user needs TLS or the server's key. */
  @ParameterizedTest
  @CsvSource({"'', ''", "REQUIRE SSL, ?ssl-mode=REQUIRED", "REQUIRE SSL, ''"})
  void looksUpInMySqlWithAPassword(String demand, String options) throws SQLException {
    LocalMySql server = SharedServers.mysql(LocalMySql.Flavor.MYSQL);
    server.createDatabase(fixture.name());
    try (Connection connection = server.connect(fixture.name())) {
      MySqlPipeline.execute(
          connection,
          """
          CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a');
          CREATE USER %1$s IDENTIFIED BY 'x' %2$s; GRANT SELECT ON t TO %1$s
          """
              .formatted(fixture.name(), demand));
    }
    files("mysql://%s:x@%s/%s".formatted(fixture.name(), server.address(), options), "100ms");
    announce(fixture.name() + ".t", "insert", "{'id':1}");
    fixture.sync();
    assertThat(rows(fixture.name() + ".t")).containsExactly("1|a");
  }

  @Test
  void aTableThatCannotBeLookedUpWaitsAloneAndLosesNoIntent() throws SQLException {
    database.execute(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO t"
            + " VALUES (1); INSERT INTO u VALUES (2)");
    files(url(), "100ms");
    fixture.sourceKeys(
        fixture.sourceKeys().replace("intent,", "intent, on-bad-event: dead-letter,"));
    announce("public.t", "insert", "{'id':1}");
    announce("public.u", "insert", "{'id':2}");
    try (Connection migration = database.connect()) {
      PostgresTestDatabase.execute(migration, "BEGIN; LOCK t");
      assertThat(fixture.syncExpectingParked("public.t")).contains("line 1", "locked");
      assertThat(rows("u")).containsExactly("2");
    }

    fixture.sync();
    assertThat(rows("t")).containsExactly("1");
  }

  @Test
  void looksUpInADatabaseOfAnyName() throws SQLException {
    String name = fixture.name() + "+ 100%?";
    database.server().createDatabase(name);
    try (Connection connection = database.server().connect(name)) {
      PostgresTestDatabase.execute(
          connection, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    }
    files(database.server().url(name), "100ms");
    announce("public.t", "insert", "{'id':1}");
    fixture.sync();
    assertThat(rows("t")).containsExactly("1");
  }

  private void write(KafkaTopics topics, int seed) {
    Random random = new Random(seed);
    try (Connection connection = database.connect()) {
      connection.setAutoCommit(false);
      for (int i = 0; i < 40; i++) {
        int id = random.nextInt(12);
        String op =
            List.of("insert", "insert", "update", "update", "delete").get(random.nextInt(5));
        topics.send(
            List.of(
                new ProducerRecord<>(
                    fixture.name(), "" + id, intent("public.t", op, "{'id':" + id + "}"))));
        PostgresTestDatabase.execute(
            connection,
            switch (op) {
              case "insert" ->
                  "INSERT INTO t VALUES (%d, 0, 'w%d') ON CONFLICT DO NOTHING".formatted(id, seed);
              case "update" ->
                  "UPDATE t SET n = n + 1, who = 'w%d' WHERE id = %d".formatted(seed, id);
              default -> "DELETE FROM t WHERE id = " + id;
            });
        Thread.sleep(i == 39 ? 600 : random.nextInt(30));
        if (i < 39 && random.nextInt(5) == 0) {
          connection.rollback();
        } else {
          connection.commit();
        }
      }
    } catch (SQLException | InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private String url() {
    return database.server().url(database.name());
  }

  private void files(String url, String wait) {
    fixture.sourceKeys(
        "{type: files, path: intents, format: intent, lookup: {url: '%s', wait: %s}}"
            .formatted(url, wait));
    fixture.settings("commit: {interval: 100ms}");
  }

  private void announce(String table, String op, String key) {
    DebeziumEvents.append(fixture.folder().resolve("intents"), intent(table, op, key));
  }

  private static String intent(String table, String op, String key) {
    return DebeziumEvents.json(
        "{'table':'%s','key':%s,'op':'%s','time':'2020-01-01T00:00:00Z'}"
            .formatted(table, key, op));
  }

  private List<String> rows(String table) {
    return fixture.lake().query("SELECT * FROM " + table + " ORDER BY id");
  }
}
