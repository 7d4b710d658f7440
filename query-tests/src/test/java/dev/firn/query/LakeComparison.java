package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.io.StringReader;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;
import org.postgresql.PGConnection;

/**
 * Compares tables with their sources as multisets. It reads the lake through Trino, casts the
 * values back to the source's types, and lets PostgreSQL find the differences. A rescued value
 * stands for its column, and a softly deleted row is left out.
 */
final class LakeComparison {
  static final String RESCUED = "_rescued";
  static final String DELETED = TableSpec.DELETED;

  private static final Pattern SIZED_NUMERIC = Pattern.compile("numeric\\((\\d+),(\\d+)\\)");
  private static final Map<String, String> NATIVE_TYPES =
      Map.ofEntries(
          Map.entry("int2", "int"),
          Map.entry("int4", "int"),
          Map.entry("int8", "long"),
          Map.entry("bool", "boolean"),
          Map.entry("float4", "float"),
          Map.entry("float8", "double"),
          Map.entry("date", "date"),
          Map.entry("time", "time"),
          Map.entry("timestamp", "timestamp"),
          Map.entry("timestamptz", "timestamptz"),
          Map.entry("uuid", "uuid"),
          Map.entry("bytea", "binary"),
          Map.entry("text", "string"),
          Map.entry("varchar", "string"));
  private static final String TABLES =
      """
      SELECT c.oid, nspname, relname, format('%s %I.%I', CASE relkind WHEN 'r' THEN 'ONLY' END, nspname, relname)
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
      ORDER BY 2, 3\
      """;
  private static final String COLUMNS =
      """
      SELECT attname, t.typname, format_type(atttypid, atttypmod), t.typdelim::text,
        coalesce(b.typname, t.typname)
      FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type b ON b.oid = t.typbasetype
      WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum\
      """;

  private record Source(String oid, String schema, String name, String relation) {}

  private record Column(String name, String type, String declared, String delimiter, String base) {
    /** Text that two values share only if they are the same. A decimal has its own scale. */
    String shown() {
      String quoted = JdbcRows.quoted(name);
      return switch (base) {
        case "numeric" -> "trim_scale(" + quoted + ")::text";
        case "_numeric" ->
            "array_dims(%s), %<s IS NULL, ARRAY(SELECT trim_scale(e) FROM unnest(%<s) e)"
                .formatted(quoted);
        default -> quoted + "::text";
      };
    }
  }

  private final PostgresTestDatabase database;
  private final LakeView lake;

  LakeComparison(PostgresTestDatabase database, LakeView lake) {
    this.database = database;
    this.lake = lake;
  }

  /** Compares the source's tables whose names, without the schema, pass a test. */
  void assertEqual(Predicate<String> chosen) {
    Map<String, Table> tables = lake.tables();
    List<Source> sources =
        texts(TABLES).stream()
            .map(row -> new Source(row.get(0), row.get(1), row.get(2), row.get(3)))
            .filter(source -> chosen.test(source.name))
            .toList();
    assertThat(sources).as("tables to compare").isNotEmpty();
    for (Source source : sources) {
      List<String> names =
          tables.keySet().stream().filter(name -> isFrom(tables.get(name), source)).toList();
      assertThat(names).as("the lake's table for %s", source.relation).hasSize(1);
      compare(source, names.get(0), tables.get(names.get(0)));
    }
  }

  private static boolean isFrom(Table table, Source source) {
    return source.schema.equals(table.properties().get("firn.source.schema"))
        && source.name.equals(table.properties().get("firn.source.table"));
  }

  private void compare(Source source, String name, Table table) {
    List<Column> columns =
        texts(COLUMNS.formatted(source.oid)).stream()
            .map(row -> new Column(row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)))
            .toList();
    List<NestedField> fields =
        table.schema().columns().stream()
            .filter(field -> !List.of(RESCUED, DELETED).contains(field.name()))
            .filter(
                field -> !FirnColumns.metadataFieldIds(table.schema()).contains(field.fieldId()))
            .toList();
    assertThat(fields).as("the columns of %s", name).hasSameSizeAs(columns);
    for (int i = 0; i < fields.size(); i++) {
      assertThat(fields.get(i).name()).as(name).startsWith(columns.get(i).name);
      assertThat(fields.get(i).type().toString())
          .as("%s.%s", name, fields.get(i).name())
          .startsWith(wantedType(columns.get(i)));
    }
    if (table.currentSnapshot() != null) {
      assertThat(table.currentSnapshot().summary().getOrDefault("total-equality-deletes", "0"))
          .as("equality deletes in %s", name)
          .isEqualTo("0");
    }
    assertThat(differences(source, columns, csv(name, table, fields, columns)))
        .as("differences between %s and its source", name)
        .isEmpty();
  }

  private String csv(String name, Table table, List<NestedField> fields, List<Column> columns) {
    String sql =
        "SELECT %s, %s FROM %s %s"
            .formatted(
                fields.stream()
                    .map(
                        field ->
                            PostgresInputText.expression(
                                JdbcRows.quoted(field.name()), field.type()))
                    .collect(joining(", ")),
                table.schema().asStruct().field(RESCUED) == null ? "NULL" : RESCUED,
                Arrays.stream(name.split("\\.")).map(JdbcRows::quoted).collect(joining(".")),
                table.schema().asStruct().field(DELETED) == null
                    ? ""
                    : "WHERE NOT coalesce(" + DELETED + ", false)");
    StringBuilder csv = new StringBuilder();
    List<String> fieldNames = fields.stream().map(NestedField::name).toList();
    for (List<Object> row : JdbcRows.read(lake.session(), sql)) {
      Map<?, ?> rescued = row.get(fields.size()) instanceof Map<?, ?> map ? map : Map.of();
      if (!fieldNames.containsAll(rescued.keySet())) {
        throw new AssertionError(name + " has rescued values of no column: " + rescued);
      }
      for (int i = 0; i < fields.size(); i++) {
        String text =
            rescued.get(fieldNames.get(i)) instanceof String exact
                ? exact
                : PostgresInputText.of(row.get(i), fields.get(i).type(), columns.get(i).delimiter);
        csv.append(text == null ? "" : JdbcRows.quoted(text))
            .append(i + 1 < fields.size() ? ',' : '\n');
      }
    }
    return csv.toString();
  }

  private List<String> differences(Source source, List<Column> columns, String csv) {
    database.execute(
        "DROP TABLE IF EXISTS pg_temp.lake; CREATE TEMP TABLE lake AS SELECT * FROM %s WITH NO DATA"
            .formatted(source.relation));
    try {
      database
          .session()
          .unwrap(PGConnection.class)
          .getCopyAPI()
          .copyIn("COPY pg_temp.lake FROM STDIN (FORMAT csv)", new StringReader(csv));
      List<String> differences = new ArrayList<>(unmatched(source, columns));
      // Rows can be wide, so say which columns are at fault.
      if (!differences.isEmpty()) {
        for (Column column : columns) {
          unmatched(source, List.of(column))
              .forEach(value -> differences.add(column.name + " " + value));
        }
      }
      return differences;
    } catch (SQLException | IOException e) {
      throw new AssertionError("PostgreSQL cannot read the lake's " + source.name + " back", e);
    } finally {
      database.execute("DROP TABLE pg_temp.lake");
    }
  }

  private List<String> unmatched(Source source, List<Column> columns) {
    return database.query(
        """
        WITH s AS (SELECT ROW(%1$s)::text r FROM %2$s), l AS (SELECT ROW(%1$s)::text r FROM pg_temp.lake)
        (SELECT 'missing ' || left(r, 200) FROM (TABLE s EXCEPT ALL TABLE l) d ORDER BY 1 LIMIT 3)
        UNION ALL
        (SELECT 'extra ' || left(r, 200) FROM (TABLE l EXCEPT ALL TABLE s) d ORDER BY 1 LIMIT 3)\
        """
            .formatted(
                columns.stream().map(Column::shown).collect(joining(", ")), source.relation));
  }

  private List<List<String>> texts(String sql) {
    return JdbcRows.read(database.session(), sql).stream()
        .map(row -> row.stream().map(String::valueOf).toList())
        .toList();
  }

  /** How the name of the column's type in the lake starts; empty where there is a choice. */
  private static String wantedType(Column column) {
    Matcher numeric = SIZED_NUMERIC.matcher(column.declared);
    if (numeric.matches()) {
      int precision = Integer.parseInt(numeric.group(1));
      int scale = Integer.parseInt(numeric.group(2));
      if (scale <= precision) {
        return precision > 38
            ? ""
            : String.format(Locale.ROOT, "decimal(%d, %d)", precision, scale);
      }
    }
    return column.type.startsWith("_") && NATIVE_TYPES.containsKey(column.type.substring(1))
        ? "list<" + NATIVE_TYPES.get(column.type.substring(1))
        : NATIVE_TYPES.getOrDefault(column.type, "");
  }
}
