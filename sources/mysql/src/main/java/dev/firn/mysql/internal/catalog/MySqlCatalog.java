package dev.firn.mysql.internal.catalog;

import static dev.firn.mysql.internal.sql.MySqlQuoting.identifier;
import static dev.firn.mysql.internal.sql.MySqlQuoting.literal;
import static dev.firn.source.jdbc.JdbcSession.textOrEmpty;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.catalog.InformationSchemaTable.Column;
import dev.firn.mysql.internal.catalog.InformationSchemaTable.DefaultKind;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.SqlTokens;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.ColumnDefinition.Kind;
import dev.firn.source.PipelineRules;
import dev.firn.source.jdbc.JdbcSession;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.TableName;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Reads tables from {@code information_schema}. It takes no lock that outlasts a query. */
public final class MySqlCatalog {
  private static final String USER_DATABASES =
      "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";
  private static final int MAX_ATTEMPTS = 3;

  /** The only one of these queries for which MariaDB opens no table. */
  private static final String NAMES_SQL =
      "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA %s";

  private static final String TABLES_SQL =
      """
      SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ENGINE FROM information_schema.TABLES
      WHERE TABLE_SCHEMA %s AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1, 2
      """;
  private static final String COLUMNS_SQL =
      """
      SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME,
        IS_NULLABLE, COLUMN_DEFAULT, EXTRA, GENERATION_EXPRESSION
      FROM information_schema.COLUMNS WHERE TABLE_SCHEMA %s ORDER BY ORDINAL_POSITION
      """;
  private static final String UNIQUE_INDEXES_SQL =
      """
      SELECT TABLE_SCHEMA, TABLE_NAME, INDEX_NAME, COLUMN_NAME, SUB_PART FROM information_schema.STATISTICS
      WHERE TABLE_SCHEMA %s AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX
      """;
  private static final String REFERENCING_TABLES_SQL =
      """
      SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE
      WHERE TABLE_SCHEMA %s AND REFERENCED_TABLE_NAME IS NOT NULL
      """;

  /** How MariaDB prints a default that is a literal. */
  private static final Pattern LITERAL = Pattern.compile("[bxX]?'(?:[^']|'')*+'|[-+.\\de]+");

  /**
   * An integer's display width. It affects no value, and disappears with an upgrade or a rebuild,
   * so it is dropped. Only tinyint(1) keeps it, because people know that type by this name.
   */
  private static final Pattern DISPLAY_WIDTH =
      Pattern.compile("^(?!tinyint\\(1\\))(\\w*int|year)\\(\\d+\\)");

  private static final Set<Kind> RANGE_SPLITTABLE =
      EnumSet.of(
          Kind.INTEGER,
          Kind.DECIMAL,
          Kind.DATE,
          Kind.DATETIME,
          Kind.TIMESTAMP,
          Kind.TEXT,
          Kind.BINARY,
          Kind.UUID);

  /** What gh-ost and pt-online-schema-change call the tables that they make beside one. */
  private static final Pattern SHADOW_TABLE =
      Pattern.compile("_+(.+?)_(?:gho|ghc|new|old|(?:\\d{14}_)?del)");

  /** How MariaDB prints the functions that it allows only in a virtual column. */
  private static final Pattern VOLATILE_FUNCTION =
      Pattern.compile(
          "(?i)\\b(?:(?:curdate|curtime|current_\\w+|sysdate|utc_\\w+|rand|random_bytes|uuid(?:_short|_v\\d)?|sys_guid)\\(|unix_timestamp\\(\\))");

  private record IndexPart(String index, String column, boolean prefix) {}

  private final MySqlServer server;
  private final PipelineRules pipeline;
  private final String databases;
  private final TableAccessChecker access;

  /** The tables that the queries leave out, as MariaDB would wait for their locks. */
  private final Set<TableName> skipped = new HashSet<>();

  public MySqlCatalog(MySqlServer server, PipelineRules pipeline) {
    this.pipeline = pipeline;
    this.server = server;
    this.access = new TableAccessChecker(server);
    String database = server.settings().database();
    this.databases = database.isEmpty() ? USER_DATABASES : "= " + literal(database);
  }

  /**
   * The wanted tables.
   *
   * @param locked those whose definitions DDL keeps from being read
   * @param unreadable the reason for each that the user may not read, or that is broken
   */
  record Listing(
      List<InformationSchemaTable> tables,
      Set<TableName> locked,
      Map<TableName, String> unreadable) {}

  /**
   * @param expected the tables that were there before. One that is missing may only be hidden
   */
  Listing read(Predicate<TableName> wanted, Set<TableName> expected) {
    skipped.removeIf(table -> !access.isDefinitionLocked(table));
    for (int attempt = 1; ; attempt++) {
      try {
        return readUnlocked(wanted, expected);
      } catch (FirnException e) {
        if (!MySqlErrors.isLockTimeout(e) || attempt == MAX_ATTEMPTS) {
          throw e;
        }
        byTable(NAMES_SQL, row -> true).keySet().stream()
            .filter(access::isDefinitionLocked)
            .forEach(skipped::add);
      }
    }
  }

  private Listing readUnlocked(Predicate<TableName> wanted, Set<TableName> expected) {
    Map<TableName, List<Optional<CaptureObstacle>>> tables =
        byTable(TABLES_SQL, MySqlCatalog::storageProblem);
    Map<TableName, List<Column>> columns = byTable(COLUMNS_SQL, this::column);
    Map<TableName, List<IndexPart>> indexes =
        byTable(
            UNIQUE_INDEXES_SQL,
            row -> new IndexPart(row.getString(3), textOrEmpty(row, 4), row.getString(5) != null));
    Set<TableName> referencing = byTable(REFERENCING_TABLES_SQL, row -> true).keySet();
    Listing listing = new Listing(new ArrayList<>(), new HashSet<>(skipped), new HashMap<>());
    for (TableName name : expected) {
      if (!columns.containsKey(name)
          && !skipped.contains(name)
          && isInScope(name)
          && wanted.test(name)) {
        access.whyUnreadable(name).ifPresent(reason -> listing.unreadable.put(name, reason));
      }
    }
    Set<TableName> all = new HashSet<>(tables.keySet());
    all.addAll(skipped);
    all.addAll(listing.unreadable.keySet());
    Predicate<TableName> taken = wanted.and(name -> isNamedByRule(name) || !isShadow(name, all));
    listing.locked.removeIf(taken.negate());
    ForeignKeyGraph foreignKeys = new ForeignKeyGraph(server);
    for (TableName name : tables.keySet()) {
      List<Column> tableColumns = columns.get(name);
      if (tableColumns == null || !taken.test(name)) {
        continue;
      }
      Optional<String> unreadable = access.whyUnreadable(name, tableColumns);
      if (unreadable.isPresent()) {
        listing.unreadable.put(name, unreadable.get());
        continue;
      }
      TableName normalizedName = server.normalizeName(name.schema(), name.table());
      List<ForeignKeyCascade> cascades;
      try {
        cascades =
            referencing.contains(name) ? foreignKeys.cascadesInto(normalizedName) : List.of();
      } catch (FirnException e) {
        String problem = MySqlErrors.tableProblem(server.settings(), e).orElseThrow(() -> e);
        if (MySqlErrors.isLockTimeout(e)) {
          listing.locked.add(name);
        } else {
          listing.unreadable.put(name, problem);
        }
        continue;
      }
      listing.tables.add(
          new InformationSchemaTable(
              name,
              normalizedName,
              tableColumns,
              key(tableColumns, indexes.getOrDefault(name, List.of())),
              cascades,
              requireNonNull(tables.get(name))
                  .get(0)
                  .or(() -> typeProblem(tableColumns))
                  .or(() -> volatileColumnProblem(name, tableColumns))
                  .or(() -> foreignKeys.problem(cascades))));
    }
    return listing;
  }

  private boolean isInScope(TableName table) {
    String database = server.settings().database();
    return database.isEmpty() || database.equalsIgnoreCase(table.schema());
  }

  /** A statistic of the table's storage, such as {@code DATA_LENGTH}. */
  public static long statistic(MySqlSession session, TableName table, String name) {
    return MySqlErrors.forTable(
        session.settings(),
        table,
        () ->
            session
                .queryFirst(
                    "SELECT %s FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"
                        .formatted(name, literal(table.schema()), literal(table.table())),
                    row -> row.getLong(1))
                .orElse(0L));
  }

  /**
   * The columns, indexes and constraints in {@code SHOW CREATE TABLE}. Only a column's definition
   * starts with a quoted name.
   */
  public static List<SqlTokens> showCreateTable(MySqlSession session, TableName table) {
    SqlTokens tokens =
        SqlTokens.of(
            session.query("SHOW CREATE TABLE " + identifier(table), row -> row.getString(2)).get(0),
            true);
    tokens.skipPast("(");
    return tokens.splitAtCommas();
  }

  private <T> Map<TableName, List<T>> byTable(String sql, JdbcSession.RowReader<T> reader) {
    String notSkipped =
        skipped.stream()
            .map(
                table ->
                    " AND NOT (BINARY TABLE_SCHEMA = %s AND BINARY TABLE_NAME = %s)"
                        .formatted(literal(table.schema()), literal(table.table())))
            .collect(Collectors.joining());
    Map<TableName, List<T>> rows = new LinkedHashMap<>();
    server
        .session()
        .query(
            sql.formatted(databases + notSkipped),
            row ->
                rows.computeIfAbsent(name(row), unused -> new ArrayList<>()).add(reader.read(row)));
    return rows;
  }

  /**
   * Whether this is the working table of an online schema change. It is skipped, because it has
   * another table's rows without that table's masks.
   */
  private static boolean isShadow(TableName table, Set<TableName> all) {
    Matcher name = SHADOW_TABLE.matcher(table.table());
    return name.matches()
        && all.stream()
            .anyMatch(
                other ->
                    other.schema().equals(table.schema())
                        && !other.equals(table)
                        && other.table().replaceFirst("^_+", "").equalsIgnoreCase(name.group(1)));
  }

  private static TableName name(ResultSet row) throws SQLException {
    return new TableName(row.getString(1), row.getString(2));
  }

  private static Optional<CaptureObstacle> storageProblem(ResultSet row) throws SQLException {
    if (!row.getString(3).equals("BASE TABLE")) {
      return Optional.of(
          new CaptureObstacle(
              "it is system-versioned, so the log has its past rows among the present ones"));
    }
    String engine = textOrEmpty(row, 4);
    return engine.equals("InnoDB")
        ? Optional.empty()
        : Optional.of(
            new CaptureObstacle(
                "its engine %s has no snapshots".formatted(engine),
                "run: ALTER TABLE %s ENGINE = InnoDB".formatted(identifier(name(row)))));
  }

  private static Optional<CaptureObstacle> typeProblem(List<Column> columns) {
    return columns.stream()
        .filter(column -> column.definition().kind() == Kind.UNKNOWN)
        .findFirst()
        .map(
            column ->
                new CaptureObstacle(
                    "Firn cannot read the type of its column %s, %s, from the log"
                        .formatted(column.name(), column.definition().declaredType()),
                    "give the column a plain type"));
  }

  private Optional<CaptureObstacle> volatileColumnProblem(TableName table, List<Column> columns) {
    return columns.stream()
        .filter(column -> !column.definition().expressionDigest().isEmpty())
        .filter(column -> VOLATILE_FUNCTION.matcher(column.expression()).find())
        .filter(
            column ->
                pipeline
                    .ruleFor(table)
                    .filter(rule -> rule.column(column.name()).exclude())
                    .isEmpty())
        .findFirst()
        .map(
            column ->
                new CaptureObstacle(
                    "its virtual column %s changes without any write".formatted(column.name()),
                    "exclude that column in the pipeline file"));
  }

  private boolean isNamedByRule(TableName table) {
    return pipeline.tables().stream().anyMatch(rule -> rule.match().equals(table.toString()));
  }

  private Column column(ResultSet row) throws SQLException {
    String extra = textOrEmpty(row, 9);
    String expression = textOrEmpty(row, 10);
    ColumnDefinition definition =
        new ColumnDefinition(
            DISPLAY_WIDTH.matcher(row.getString(4)).replaceFirst("$1"),
            textOrEmpty(row, 5).replaceFirst("^utf8$", "utf8mb3"),
            row.getString(7).equals("YES"),
            extra.contains("auto_increment"),
            expression.isEmpty()
                ? ""
                : UUID.nameUUIDFromBytes(expression.getBytes(UTF_8)).toString());
    String text = row.getString(8);
    DefaultKind defaultKind;
    if (definition.autoIncrement()
        || !expression.isEmpty()
        || extra.contains("DEFAULT_GENERATED")) {
      defaultKind = DefaultKind.COMPUTED;
    } else if (text == null || (server.isMariaDb() && text.equals("NULL"))) {
      defaultKind = definition.nullable() ? DefaultKind.NULL : DefaultKind.NONE;
    } else {
      defaultKind =
          server.isMariaDb() && !LITERAL.matcher(text).matches()
              ? DefaultKind.COMPUTED
              : DefaultKind.CONSTANT;
    }
    return new Column(
        row.getString(3),
        definition,
        textOrEmpty(row, 6),
        defaultKind,
        expression.isEmpty() && defaultKind == DefaultKind.COMPUTED
            ? textOrEmpty(row, 8)
            : expression);
  }

  /** The primary key, or else a unique index whose columns are all NOT NULL. */
  private static InformationSchemaTable.Key key(List<Column> columns, List<IndexPart> parts) {
    List<String> names = columns.stream().map(Column::name).toList();
    for (String index : parts.stream().map(IndexPart::index).distinct().toList()) {
      List<IndexPart> indexParts = parts.stream().filter(part -> part.index.equals(index)).toList();
      List<Integer> columnIndexes =
          indexParts.stream().map(part -> names.indexOf(part.column)).toList();
      if (columnIndexes.stream()
          .allMatch(column -> column >= 0 && !columns.get(column).definition().nullable())) {
        long ordered =
            IntStream.range(0, indexParts.size())
                .takeWhile(
                    i ->
                        !indexParts.get(i).prefix
                            && RANGE_SPLITTABLE.contains(
                                columns.get(columnIndexes.get(i)).definition().kind()))
                .count();
        return new InformationSchemaTable.Key(index, columnIndexes, (int) ordered);
      }
    }
    return new InformationSchemaTable.Key("", List.of(), 0);
  }
}
