package dev.firn.postgres;

import static dev.firn.postgres.SourceFixture.capture;
import static dev.firn.postgres.SourceFixture.sql;
import static dev.firn.postgres.SourceFixture.stream;
import static dev.firn.postgres.SourceFixture.table;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.firn.postgres.SourceFixture.Rows;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.SourceTable;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What goes wrong with one table is reported as that table's trouble, and the others go on. */
@Tag("server")
@Timeout(value = 180, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TableTroubleTest {
  private static final Pattern ADVICE = Pattern.compile("(?<=[Rr]un: )[^;]+;");
  private static final String PUBLISHED = "SELECT prrelid::regclass::text FROM pg_publication_rel";

  @AutoClose private static LocalPostgres server;

  @BeforeAll
  static void start() {
    server = LocalPostgres.start();
  }

  @Test
  void theBoundsOfADroppedTableAreForgotten() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql(
          """
          CREATE TABLE kept (id int) PARTITION BY LIST (id); CREATE TABLE k PARTITION OF kept DEFAULT;
          CREATE TABLE gone (id int) PARTITION BY LIST (id); CREATE TABLE g PARTITION OF gone DEFAULT
          """);
      Source source = db.connect();
      source.describeTables(all -> true);
      db.sql("DROP TABLE gone");

      source.describeTables(none -> false);

      assertThat(source)
          .extracting("catalog.expressionReader.known", InstanceOfAssertFactories.MAP)
          .containsOnlyKeys(Long.valueOf(db.sql("SELECT 'kept'::regclass::oid").get(0)));
    }
  }

  @Test
  void eachMissingRightIsOneTablesAndItsAdviceMendsIt() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql(
          """
          CREATE ROLE app LOGIN REPLICATION; CREATE ROLE team; CREATE ROLE admins IN ROLE postgres;
          GRANT CREATE ON DATABASE %s TO app; CREATE SCHEMA closed;
          CREATE TABLE fine (id int PRIMARY KEY); ALTER TABLE fine OWNER TO app;
          CREATE TABLE closed.inside (id int PRIMARY KEY); ALTER TABLE closed.inside OWNER TO app;
          CREATE TABLE unread (id int);
          CREATE TABLE fenced (id int); GRANT SELECT ON fenced TO app; ALTER TABLE fenced ENABLE ROW LEVEL SECURITY;
          CREATE TABLE teams (id int PRIMARY KEY); ALTER TABLE teams OWNER TO team; GRANT SELECT ON teams TO app;
          CREATE TABLE supers (id int PRIMARY KEY);
          CREATE TABLE admins (id int PRIMARY KEY); ALTER TABLE admins OWNER TO admins
          """
              .formatted(db.name));
      Source source = db.connect(Map.of("url", server.url(db.name).replace("postgres@", "app@")));
      db.start(source);

      Map<String, String> reasons = reasons(source);
      assertThat(reasons)
          .containsOnlyKeys("inside", "unread", "fenced", "teams", "supers", "admins");
      assertThat(db.sql(PUBLISHED)).containsExactly("fine");
      List<String> findings =
          source.check(source.describeTables(all -> true)).stream()
              .map(CheckFinding::text)
              .toList();
      assertThat(findings.toString() + reasons)
          .contains("GRANT \"team\"")
          .doesNotContain("GRANT \"postgres\"", "GRANT \"admins\"");

      reasons
          .values()
          .forEach(reason -> ADVICE.matcher(reason).results().forEach(fix -> db.sql(fix.group())));

      assertThat(reasons(source)).isEmpty();
      capture(source);
      assertThat(db.sql(PUBLISHED)).hasSize(5);

      SourceTable fine = table(source, "fine");
      db.sql("REVOKE SELECT ON fine FROM app");
      try (SourceSnapshot snapshot = source.openSnapshot()) {
        assertThat(reason("fine", () -> db.copy(snapshot, fine))).contains("permission denied");
      }
      capture(source);
      assertThat(db.sql(PUBLISHED)).as("a member stays").contains("fine");
    }
  }

  @Test
  void nothingWaitsBehindOneTablesLock() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql(
          """
          CREATE TABLE computed (id int PRIMARY KEY, n int DEFAULT 1, twice int GENERATED ALWAYS AS (2 * id) STORED);
          CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
          CREATE TABLE part PARTITION OF parted FOR VALUES FROM (0) TO (10);
          INSERT INTO parted VALUES (1); ANALYZE part
          """);
      Source source = db.connect(Map.of("reader", "debezium"));
      SourcePosition start = db.start(source);
      db.sql(
          "CREATE TABLE held (id int PRIMARY KEY); CREATE TABLE free (id int PRIMARY KEY); INSERT"
              + " INTO computed VALUES (4)");
      List<SourceTable> before = source.describeTables(all -> true);
      Connection locker = db.begin("LOCK TABLE computed, part, held");

      assertThat(source.describeTables(all -> true)).isEqualTo(before);
      assertThat(source.estimateBytes(table(source, "parted"))).isEqualTo(8192);
      assertThat(reason("held", () -> capture(source))).contains("locked");
      assertThat(db.sql(PUBLISHED)).containsExactlyInAnyOrder("computed", "parted", "free");
      Rows computed = db.rows(table(source, "computed"));
      stream(source, start, computed);
      assertThat(computed.seen).containsExactly("4|1|8");
      try (SourceSnapshot snapshot = source.openSnapshot()) {
        String reason = reason("parted", () -> db.copy(snapshot, table(source, "parted")));
        assertThat(db.sql(reason.substring(reason.indexOf("SELECT"))))
            .contains(sql(locker, "SELECT pg_backend_pid()").get(0) + "|AccessExclusiveLock");
        assertThat(db.copy(snapshot, table(source, "free"))).isEmpty();
      }
      Source newProcess = db.connect();
      assertThat(reasons(newProcess)).containsOnlyKeys("computed", "parted");

      sql(locker, "COMMIT");

      assertThat(reasons(newProcess)).isEmpty();
      assertThat(table(newProcess, "parted")).isEqualTo(table(source, "parted"));
      assertThat(capture(source)).isTrue();
    }
  }

  /** The engine asks for the log's state at each commit, and for no new capture. */
  @Test
  void aTableWithoutItsKeyLeavesThePublicationOnceItsLockIsGone() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)");
      Source source = db.connect();
      source.lock();
      db.start(source);
      db.sql("INSERT INTO t VALUES (1); ALTER TABLE t DROP CONSTRAINT t_pkey");
      Connection buildingAnIndex = db.begin("LOCK TABLE t IN SHARE UPDATE EXCLUSIVE MODE");
      capture(source);
      source.logState();
      assertThat(db.sql(PUBLISHED)).contains("t");

      sql(buildingAnIndex, "COMMIT");
      source.logState();

      assertThat(db.sql("UPDATE t SET id = 2 RETURNING id")).containsExactly("2");
      assertThat(db.sql(PUBLISHED)).containsExactly("other");
    }
  }

  @Test
  void aKeylessTableIsCopiedWithAGrantOnItsColumns() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "UTF8")) {
      db.sql(
          """
          CREATE ROLE partial LOGIN REPLICATION; CREATE TABLE t AS SELECT generate_series(1, 1000) n;
          GRANT SELECT (n) ON t TO partial
          """);
      Source source =
          db.connect(Map.of("url", server.url(db.name).replace("postgres@", "partial@")));
      SourceTable table = table(source, "t");
      Rows rows = db.rows(table);

      try (SourceSnapshot snapshot = source.openSnapshot()) {
        snapshot.split(table, 2).forEach(range -> rows.copy(snapshot, range, () -> {}));
      }

      assertThat(rows.seen).isEqualTo(db.sql("SELECT n FROM t"));
    }
  }

  /** A cast without a function gets bytes past the server's own check of UTF8. */
  @ParameterizedTest
  @CsvSource({
    "SQL_ASCII, direct, e9, é",
    "SQL_ASCII, debezium, e9, é",
    "WIN1252, debezium, 81, €",
    "EUC_JP, direct, f5a1, 日本ｱ丂",
    "UTF8, direct, eda080, 😀"
  })
  void bytesThatAreNoTextParkTheirTableAndNameTheRow(
      String encoding, String reader, String bad, String good) throws Exception {
    try (SourceFixture db = new SourceFixture(server, encoding)) {
      db.sql(
          """
          CREATE CAST (bytea AS text) WITHOUT FUNCTION;
          CREATE TABLE notes (id int PRIMARY KEY, s text); CREATE TABLE orders (id int PRIMARY KEY, "%s" text[])
          """
              .formatted(good));
      Source source = db.connect(Map.of("reader", reader));
      SourcePosition start = db.start(source);
      db.sql("INSERT INTO notes VALUES (9, 'a'), (1, NULL)");
      db.sql("INSERT INTO notes VALUES (7654321, 'secret' || '\\x%s'::bytea::text)".formatted(bad));
      db.sql(
          "INSERT INTO orders VALUES (1, '{a%sz}'); INSERT INTO notes VALUES (87654321)"
              .formatted(good));
      SourceTable notes = table(source, "notes");
      Rows orders = db.rows(table(source, "orders"));
      Rows withoutText = db.rows(notes, "s");

      String inLog = reason("notes", () -> stream(source, start, db.rows(notes)));
      stream(source, start, orders, withoutText);

      assertThat(orders.seen).containsExactly("1|[a" + good + "z]");
      assertThat(withoutText.seen).hasSize(4);
      try (SourceSnapshot snapshot = source.openSnapshot()) {
        assertThat(db.copy(snapshot, table(source, "orders"))).isEqualTo(orders.seen);
        for (String reason : List.of(inLog, reason("notes", () -> db.copy(snapshot, notes)))) {
          assertThat(reason).contains("has bytes in s that").doesNotContain("secret", "7654321");
          assertThat(db.sql(reason.substring(reason.indexOf("SELECT")))).containsExactly("7654321");
        }
      }
    }
  }

  @Test
  void suchBytesInADefinitionOrAFailingExpressionParkOneTable() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "SQL_ASCII")) {
      db.sql(
          """
          CREATE TABLE odd (id int PRIMARY KEY, s text DEFAULT E'caf\\xe9');
          DO $$ BEGIN EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY)', E'caf\\xe9'); END $$;
          CREATE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
          CREATE TABLE computed (id int PRIMARY KEY, n int GENERATED ALWAYS AS (f(id)) STORED)
          """);
      Source source = db.connect(Map.of("reader", "debezium"));
      SourcePosition start = db.start(source);
      assertThat(reasons(source)).containsOnlyKeys("odd", "caf\ufffd");

      db.sql(
          """
          INSERT INTO computed VALUES (7654321);
          CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RAISE ''no %'', n USING ERRCODE = ''38000''; END'
          """);

      assertThat(
              reason("computed", () -> stream(source, start, db.rows(table(source, "computed")))))
          .contains("generated column n")
          .doesNotContain("7654321");
    }
  }

  @Test
  void suchBytesInTheNamesOfAChildOrAFilteredTableConcernNoOtherTable() throws Exception {
    try (SourceFixture db = new SourceFixture(server, "SQL_ASCII")) {
      db.sql(
          """
          CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE parent (id int PRIMARY KEY);
          DO $$ BEGIN
            EXECUTE format('CREATE TABLE %I () INHERITS (parent)', E'caf\\xe9');
            EXECUTE format('CREATE TABLE listed (id int PRIMARY KEY, %I int)', E'caf\\xe9');
          END $$;
          CREATE PUBLICATION given FOR TABLE fine, listed (id)
          """);

      assertThat(reasons(db.connect(Map.of("publication", "given"))))
          .containsOnlyKeys("caf\ufffd", "listed");
    }
  }

  private static Map<String, String> reasons(Source source) {
    Map<String, String> reasons = new TreeMap<>();
    for (SourceTable table : source.describeTables(all -> true)) {
      table.whyUnavailable().ifPresent(reason -> reasons.put(table.name().table(), reason));
    }
    return reasons;
  }

  private static String reason(String table, ThrowingCallable step) {
    TableUnavailableException failure = catchThrowableOfType(TableUnavailableException.class, step);
    assertThat(failure).isNotNull();
    assertThat(failure.table().table()).isEqualTo(table);
    return failure.reason();
  }
}
