package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.verify.VerifyResult;
import dev.firn.servers.LocalMySql;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** A pipeline from a database of its own in MySQL or MariaDB. */
final class MySqlPipeline extends PipelineFixture {
  private static final AtomicInteger COUNT = new AtomicInteger();

  /** A column as both sides can print it. */
  private record Column(String name, String inSource, String inLake, boolean isTime) {}

  private final LocalMySql server;
  private final Connection session;

  MySqlPipeline(LocalMySql.Flavor flavor) {
    this(SharedServers.mysql(flavor));
  }

  MySqlPipeline(LocalMySql server) {
    super("my" + COUNT.incrementAndGet());
    this.server = server;
    server.createDatabase(name());
    this.session = connect();
    source("");
    settings("");
  }

  /** Has the server forget its binlog so far. */
  static void purge(Connection session) {
    execute(session, "FLUSH BINARY LOGS");
    // A file stays for as long as a reader that has gone still has it open.
    Await.until(
        "the old files are gone",
        () -> {
          List<List<Object>> files = JdbcRows.read(session, "SHOW BINARY LOGS");
          execute(session, "PURGE BINARY LOGS TO '" + files.get(files.size() - 1).get(0) + "'");
          return files.size() == 1;
        });
  }

  static void execute(Connection connection, String script) {
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      statement.execute(script);
    } catch (SQLException e) {
      throw JdbcRows.sqlFailure(script, e);
    }
  }

  /** Sets the keys of {@code source} beyond type and url, each after a comma. */
  MySqlPipeline source(String more) {
    sourceKeys("{type: mysql, url: '%s'%s}".formatted(server.url(name()), more));
    return this;
  }

  /** A dollar sign stands for the database's name. Maintenance is off, to save time. */
  @Override
  MySqlPipeline settings(String yaml) {
    super.settings("maintenance: {enabled: false}\n" + yaml.replace("$", name()));
    return this;
  }

  LocalMySql server() {
    return server;
  }

  Connection session() {
    return session;
  }

  Connection connect() {
    try {
      Connection connection = server.connect(name());
      execute(connection, "SET time_zone = '+00:00'");
      return connection;
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  void sql(String script) {
    execute(session, script);
  }

  String value(String query) {
    return JdbcRows.lines(session, query).get(0);
  }

  String inLake(String table) {
    return name() + "." + table;
  }

  /** Asks Trino. A dollar sign stands for the database's name. */
  List<String> query(String sql) {
    return lake().query(sql.replace("$", name()));
  }

  int copies(String table) {
    return lake().copies(inLake(table));
  }

  /** Runs a script and syncs, after which every table must be equal. */
  void step(String script) {
    sql(script);
    sync();
    JdbcRows.lines(session, "SHOW TABLES").forEach(this::assertEqual);
  }

  /** Compares the server's own text of each value with Trino's, or with the rescued one. */
  void assertEqual(String table) {
    List<Column> columns =
        JdbcRows.read(
                session,
                "SELECT COLUMN_NAME, CONCAT(DATA_TYPE), CONCAT(COLUMN_TYPE) = 'bit(1)' FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION"
                    .formatted(JdbcRows.literal(table)))
            .stream()
            .map(
                row ->
                    column(
                        row.get(0).toString(),
                        row.get(2).toString().equals("1") ? "flag" : row.get(1).toString()))
            .toList();
    Map<String, Integer> fields = lake().fieldIds(inLake(table));
    boolean rescues = fields.remove("_rescued") != null;
    assertThat(fields.keySet())
        .as("columns of " + table)
        .containsExactlyElementsOf(columns.stream().map(Column::name).toList());
    String ofSource =
        columns.stream()
            .map(Column::inSource)
            .collect(joining(", ", "SELECT ", " FROM `" + table + "`"));
    String ofLake =
        columns.stream()
            .map(
                c ->
                    rescues && c.isTime
                        ? "coalesce(element_at(_rescued, %s), %s)"
                            .formatted(JdbcRows.literal(c.name), c.inLake)
                        : c.inLake)
            .collect(joining(", ", "SELECT ", " FROM " + inLake(table)));
    List<String> expected = cells(columns, JdbcRows.read(session, ofSource));
    List<String> actual = cells(columns, JdbcRows.read(lake().session(), ofLake));
    for (int i = 0; i < Math.min(expected.size(), actual.size()); i++) {
      assertThat(actual.get(i))
          .as("%s, in the row of %s", table, expected.get(i - i % columns.size()))
          .isEqualTo(expected.get(i));
    }
    assertThat(actual.size()).as("values of " + table).isEqualTo(expected.size());
  }

  /**
   * Turns MySQL's GTIDs off meanwhile. Afterwards the server refuses to send that part of its log.
   */
  void withoutGtids(Runnable work) {
    sql(
        "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL"
            + " gtid_mode = OFF");
    try {
      work.run();
    } finally {
      sql(
          "SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL"
              + " gtid_mode = ON");
    }
  }

  void assertVerified() {
    List<VerifyResult> verdicts = new ArrayList<>();
    engine().verify(false, verdicts::add);
    assertThat(verdicts)
        .isNotEmpty()
        .allSatisfy(
            verdict -> {
              assertThat(verdict.notCompared()).isEmpty();
              assertThat(verdict.examples()).isEmpty();
            });
  }

  @Override
  public void close() throws SQLException {
    try (session) {
      super.close();
    }
  }

  private static Column column(String name, String type) {
    String mine = "`" + name + "`";
    String theirs = JdbcRows.quoted(name);
    String text = "CAST(%s AS varchar)".formatted(theirs);
    String printed = "CONVERT(%s USING utf8mb4)".formatted(mine);
    return switch (type) {
      case "flag" -> new Column(name, mine + " + 0", "CAST(" + theirs + " AS integer)", false);
      case "bit", "year", "int" -> new Column(name, mine + " + 0", text, false);
      case "float", "double" ->
          new Column(name, "CAST(" + mine + " AS DOUBLE)", "CAST(" + theirs + " AS double)", false);
      // One of more than 38 digits has in the lake the scale that its values need.
      case "decimal" ->
          new Column(
              name,
              "IF(LOCATE('.', %s), TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM %<s)), %<s)"
                  .formatted(printed),
              "regexp_replace(%s, '\\.0*$|(\\.\\d*[1-9])0+$', '$1')".formatted(text),
              false);
      case "date", "time", "datetime" -> new Column(name, printed, text, true);
      case "timestamp" ->
          new Column(
              name,
              printed,
              "CAST(CAST(%s AT TIME ZONE 'UTC' AS timestamp(6)) AS varchar)".formatted(theirs),
              true);
      default ->
          type.matches(".*(binary|blob)|geometry|point|vector")
              ? new Column(name, "HEX(" + mine + ")", "to_hex(" + theirs + ")", false)
              : new Column(name, printed, text, false);
    };
  }

  /** Row after row, in an order that is the same for equal tables. */
  private static List<String> cells(List<Column> columns, List<List<Object>> rows) {
    return rows.stream()
        .map(
            row ->
                IntStream.range(0, columns.size())
                    .mapToObj(
                        i -> {
                          String text = row.get(i) == null ? "is null" : "= " + row.get(i);
                          return columns.get(i).name
                              + " "
                              + (columns.get(i).isTime
                                  ? text.replaceFirst("(\\.\\d*?)0+$", "$1")
                                      .replaceFirst("\\.$", "")
                                  : text);
                        })
                    .toList())
        .sorted(Comparator.comparing(List::toString))
        .flatMap(List::stream)
        .toList();
  }
}
