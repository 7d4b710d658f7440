package dev.firn.events.internal.intent;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.Fields;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import dev.firn.source.support.Timeouts;
import dev.firn.source.table.TableName;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.iceberg.util.ByteBuffers;

/**
 * Reads rows by their keys, over one JDBC connection. Each query sees what is committed by then.
 */
final class RowLookupClient implements AutoCloseable {
  /** The most keys in one query. */
  static final int MAX_KEYS = 500;

  /** A look-up that waits holds back the intents of all tables. */
  private static final int LOCK_TIMEOUT_SECONDS = 2;

  /** The database ends a slow query before its connection would count as stalled. */
  private static final int TIMEOUT_SECONDS = 60;

  /** PostgreSQL's states, and MySQL's codes, for a missing right and for a lock. */
  private static final Set<String> TABLE_FAULT_STATES = Set.of("42501", "55P03");

  private static final Set<Integer> MYSQL_TABLE_FAULTS = Set.of(1142, 1143, 1205);

  /**
   * A row's key.
   *
   * @param fields as the table has them
   * @param identity equal for equal keys, however an intent has spelt them
   */
  record Key(Fields fields, List<Object> identity) {}

  private record KeyedQuery(List<JdbcColumn> key, String query) {}

  private final LookupSettings settings;
  private final Connection connection;
  private final String quote;

  private final Map<TableName, KeyedQuery> tables = new HashMap<>();

  /** The tables that have refused a query. They are parked, and a later client tries them again. */
  private final Map<TableName, BadEventException> unavailable = new HashMap<>();

  private RowLookupClient(LookupSettings settings, Connection connection) throws SQLException {
    this.settings = settings;
    this.connection = connection;
    this.quote = connection.getMetaData().getIdentifierQuoteString().strip();
  }

  static RowLookupClient open(LookupSettings settings) {
    Properties properties = new Properties();
    String session = "";
    if (settings.isPostgres()) {
      properties.putAll(
          Map.of(
              "binaryTransfer",
              "false",
              "stringtype",
              "unspecified",
              "socketTimeout",
              Long.toString(Math.max(1, Timeouts.stall().toSeconds())),
              "ApplicationName",
              "firn lookup"));
      // A row that a policy hides would be taken for deleted.
      session =
          "SET timezone = 'UTC'; SET row_security = off; SET extra_float_digits = 3; SET"
              + " default_transaction_read_only = on; SET lock_timeout = "
              + 1000 * LOCK_TIMEOUT_SECONDS;
    } else if (settings.isMySql()) {
      properties.putAll(
          Map.of(
              "tinyInt1isBit",
              "false",
              "transformedBitIsBoolean",
              "false",
              "yearIsDateType",
              "false",
              "useServerPrepStmts",
              "true",
              "allowPublicKeyRetrieval",
              "true",
              "socketTimeout",
              Long.toString(Timeouts.stall().toMillis())));
      session = "SET time_zone = '+00:00', lock_wait_timeout = " + LOCK_TIMEOUT_SECONDS;
    }
    MySqlJdbcOptions.Connecting<Connection> connecting =
        driver -> {
          properties.putAll(driver);
          return DriverManager.getConnection(settings.url(), properties);
        };
    try {
      Connection connection =
          settings.isMySql()
              ? MySqlJdbcOptions.connect(settings.driver(), connecting)
              : connecting.with(settings.driver());
      try (Statement statement = connection.createStatement()) {
        if (!session.isEmpty()) {
          statement.execute(session);
        }
        return new RowLookupClient(settings, connection);
      } catch (SQLException e) {
        connection.close();
        throw e;
      }
    } catch (SQLException e) {
      throw explain(settings, e);
    }
  }

  String product() {
    try {
      return connection.getMetaData().getDatabaseProductName();
    } catch (SQLException e) {
      throw explain(settings, e);
    }
  }

  /**
   * Converts an intent's key to the types and the order of the table's key.
   *
   * @param declared the key's columns by the pipeline file, if it names them
   * @throws BadEventException if there is no such table, or that is not its key
   */
  Key key(TableName table, Fields given, List<String> declared) {
    requireAvailable(table);
    List<JdbcColumn> columns =
        tables.computeIfAbsent(table, unused -> describe(table, declared)).key;
    List<String> names = columns.stream().map(JdbcColumn::name).toList();
    if (!Set.copyOf(names).equals(Set.copyOf(given.names()))) {
      throw new BadEventException(
          table, "its key has %s, and that of the table %s".formatted(given.names(), names));
    }
    Fields fields = new Fields();
    for (JdbcColumn column : columns) {
      Object value = given.get(column.name());
      fields.add(column.name(), value == null ? null : column.key(value), column.type());
    }
    List<Object> identity = identity(columns, fields);
    if (identity.size() < columns.size()) {
      throw new BadEventException(table, "a value of its key is null, or not of its column's type");
    }
    return new Key(fields, identity);
  }

  /**
   * The rows that have these keys, by their keys' identities.
   *
   * @throws BadEventException if the database refuses a key's value
   */
  Map<List<Object>, Fields> read(TableName table, List<Key> keys) {
    requireAvailable(table);
    KeyedQuery keyed = requireNonNull(tables.get(table));
    String condition = condition(keyed.key, keys.size());
    try (PreparedStatement statement = connection.prepareStatement(keyed.query + condition)) {
      statement.setQueryTimeout(TIMEOUT_SECONDS);
      int parameter = 1;
      for (Key key : keys) {
        for (int i = 0; i < keyed.key.size(); i++) {
          bind(statement, parameter++, requireNonNull(key.fields.value(i)));
        }
      }
      try (ResultSet result = statement.executeQuery()) {
        return rows(table, keyed.key, result);
      }
    } catch (SQLException e) {
      if (String.valueOf(e.getSQLState()).startsWith("22")) {
        throw new BadEventException(table, "the database refuses a value of its key");
      }
      throw explain(table, e);
    }
  }

  @Override
  public void close() {
    try {
      connection.close();
    } catch (SQLException e) {
      throw explain(settings, e);
    }
  }

  private String condition(List<JdbcColumn> key, int count) {
    if (key.size() == 1) {
      String values = String.join(", ", Collections.nCopies(count, "?"));
      return quoted(key.get(0).name()) + " IN (" + values + ")";
    }
    Stream<String> terms = key.stream().map(column -> quoted(column.name()) + " = ?");
    return String.join(
        " OR ", Collections.nCopies(count, terms.collect(joining(" AND ", "(", ")"))));
  }

  private void bind(PreparedStatement statement, int parameter, Object value) throws SQLException {
    if (value instanceof ByteBuffer bytes) {
      statement.setBytes(parameter, ByteBuffers.toByteArray(bytes));
    } else if (settings.isPostgres() && value instanceof BigDecimal number) {
      // As text it takes the column's type, and so its index.
      statement.setString(parameter, number.stripTrailingZeros().toPlainString());
    } else {
      statement.setObject(
          parameter, value instanceof Instant time ? time.atOffset(ZoneOffset.UTC) : value);
    }
  }

  private static Map<List<Object>, Fields> rows(
      TableName table, List<JdbcColumn> key, ResultSet result) throws SQLException {
    List<JdbcColumn> columns = columns(result);
    Map<List<Object>, Fields> rows = new LinkedHashMap<>();
    while (result.next()) {
      Fields row = new Fields();
      for (int i = 0; i < columns.size(); i++) {
        row.add(columns.get(i).name(), columns.get(i).read(result, i + 1), columns.get(i).type());
      }
      if (rows.put(identity(key, row), row) != null) {
        throw new FirnException.BadSettings(
            "%s has several rows with one value of %s, so that is not its key."
                .formatted(table, key.stream().map(JdbcColumn::name).toList()));
      }
    }
    return rows;
  }

  private static List<JdbcColumn> columns(ResultSet result) throws SQLException {
    List<JdbcColumn> columns = new ArrayList<>();
    for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
      columns.add(JdbcColumn.of(result.getMetaData(), column));
    }
    return columns;
  }

  /**
   * A key's values in a form that compares equal. Those that are null or do not fit are left out.
   */
  private static List<Object> identity(List<JdbcColumn> key, Fields row) {
    return key.stream()
        .flatMap(column -> Stream.ofNullable(column.canonical(row.get(column.name()))))
        .toList();
  }

  private KeyedQuery describe(TableName table, List<String> declared) {
    String query =
        "SELECT * FROM " + quoted(table.schema()) + "." + quoted(table.table()) + " WHERE ";
    if (table.toString().contains("\0")) {
      throw new BadEventException(table, "the database has no such table");
    }
    try (PreparedStatement statement = connection.prepareStatement(query + "1 = 0");
        ResultSet result = statement.executeQuery()) {
      List<JdbcColumn> columns = columns(result);
      List<String> names = declared.isEmpty() ? primaryKey(table) : declared;
      List<JdbcColumn> key =
          names.stream()
              .flatMap(name -> columns.stream().filter(column -> column.name().equals(name)))
              .toList();
      if (key.isEmpty() || key.size() < names.size()) {
        throw new BadEventException(
            table,
            "its table has no primary key, or lacks a column that key names. Name columns that are"
                + " unique with key, under tables");
      }
      return new KeyedQuery(key, query);
    } catch (SQLException e) {
      if (Set.of("42P01", "3F000", "42S02").contains(String.valueOf(e.getSQLState()))) {
        throw new BadEventException(table, "the database has no such table");
      }
      throw explain(table, e);
    }
  }

  private List<String> primaryKey(TableName table) throws SQLException {
    DatabaseMetaData database = connection.getMetaData();
    boolean schemas = database.supportsSchemasInDataManipulation();
    Map<Integer, String> names = new TreeMap<>();
    try (ResultSet key =
        database.getPrimaryKeys(
            schemas ? null : table.schema(), schemas ? table.schema() : null, table.table())) {
      while (key.next()) {
        names.put(key.getInt("KEY_SEQ"), key.getString("COLUMN_NAME"));
      }
    }
    return List.copyOf(names.values());
  }

  private String quoted(String name) {
    return quote + name.replace(quote, quote + quote) + quote;
  }

  private void requireAvailable(TableName table) {
    BadEventException refusal = unavailable.get(table);
    if (refusal != null) {
      throw refusal;
    }
  }

  private RuntimeException explain(TableName table, SQLException failure) {
    if (!TABLE_FAULT_STATES.contains(String.valueOf(failure.getSQLState()))
        && !(settings.isMySql() && MYSQL_TABLE_FAULTS.contains(failure.getErrorCode()))) {
      return explain(settings, failure);
    }
    String reason =
        "its row cannot be looked up in %s, as the table is locked, or the user of source.lookup may not SELECT every row of it"
            .formatted(settings);
    return unavailable.computeIfAbsent(table, unused -> BadEventException.temporary(table, reason));
  }

  /** The cause is left out, as it may quote the URL. */
  private static FirnException explain(LookupSettings settings, SQLException failure) {
    String state = String.valueOf(failure.getSQLState());
    String said = settings.withoutSecrets(Failures.describe(failure));
    return state.matches("(28|3D|42).*") || said.contains("No suitable driver")
        ? new FirnException.BadSettings(
            "Looking rows up in %s failed: %s. Check source.lookup, and that its user may SELECT every row of the tables."
                .formatted(settings, said))
        : new FirnException.OutsideFailure(
            "Looking rows up in %s failed: %s. Nothing is lost; try again."
                .formatted(settings, said));
  }
}
