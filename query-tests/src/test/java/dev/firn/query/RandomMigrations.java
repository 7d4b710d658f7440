package dev.firn.query;

import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Applies random DDL and DML to a database. It asks the catalog what there is, and leaves it to
 * PostgreSQL to refuse what makes no sense. A table's first column counts its rows, and its second
 * is a digit that picks the partition.
 */
final class RandomMigrations {
  /** Bad data, broken constraints, wrong types and objects, and deadlocks. */
  private static final Set<String> REFUSALS = Set.of("0A", "22", "23", "2B", "40", "42", "55");

  private static final Set<String> TYPES =
      Set.of(
          "bool",
          "int2",
          "int4",
          "int8",
          "float4",
          "float8",
          "numeric",
          "price",
          "date",
          "time",
          "timestamp",
          "timestamptz",
          "interval",
          "text",
          "varchar(5)",
          "char(7)",
          "bytea",
          "uuid",
          "jsonb",
          "inet",
          "scores",
          "pair");
  private static final Map<String, List<String>> CONVERSIONS =
      Map.of(
          "smallint", List.of("int4", "int8"),
          "integer", List.of("int8", "numeric", "float8"),
          "real", List.of("float8"),
          "price", List.of("numeric(20,2)", "numeric(9,1)"),
          "date", List.of("timestamp"),
          "timestamp without time zone", List.of("timestamptz", "timestamp(0)"),
          "character varying(5)", List.of("varchar", "char(7)"),
          "bigint", List.of("numeric(30,0)"));

  private record Column(int number, String name, String type, boolean generated) {}

  private record Table(String name, boolean partitioned, List<Column> columns) {
    String id() {
      return columns.get(0).name;
    }

    String part() {
      return columns.get(1).name;
    }
  }

  private final PostgresTestDatabase database;
  private final Random random;
  private final boolean renamesKeys;
  private final List<SampleType> types;
  private final Map<String, SampleType> byCatalogName = new HashMap<>();
  private final List<String> applied = new ArrayList<>();
  private int serial;

  /** Starts with a few tables of each kind. */
  RandomMigrations(PostgresTestDatabase database, long seed, boolean renamesKeys) {
    this.database = database;
    this.random = new Random(seed);
    this.renamesKeys = renamesKeys;
    database.execute(SampleTypes.DEFINITIONS + "CREATE TYPE grade AS ENUM ('g1', 'g2')");
    types =
        new SampleTypes(database).all().stream().filter(t -> TYPES.contains(t.declared())).toList();
    for (SampleType type : types) {
      String name = JdbcRows.literal(type.declared());
      byCatalogName.put(database.value("SELECT format_type(" + name + "::regtype, NULL)"), type);
    }
    for (int kind = 0; kind < 5; kind++) {
      create(kind);
    }
  }

  /** The statements that have succeeded, shortened. */
  List<String> applied() {
    return applied;
  }

  void note(String comment) {
    applied.add("-- " + comment);
  }

  void applySome(int count) {
    for (int i = 0; i < count; i++) {
      Table table = describe(pick(tableNames()));
      int choice = random.nextInt(100);
      if (choice < 60) {
        changeRows(table);
      } else if (choice < 82) {
        changeColumn(table);
      } else if (choice < 92 && table.partitioned) {
        changePartitions(table);
      } else if (choice >= 92) {
        changeTable(table);
      }
    }
  }

  private void changeRows(Table table) {
    String some =
        "ctid IN (SELECT ctid FROM %s ORDER BY ctid OFFSET %s LIMIT 2)"
            .formatted(table.name, random.nextInt(8));
    Column column = column(table, c -> c.number > 2 && !c.generated);
    switch (random.nextInt(8)) {
      case 0, 1, 2 -> insert(table, table.name, null);
      case 3 -> attempt("DELETE FROM %s WHERE %s", table.name, some);
      case 4 -> attempt("UPDATE %s SET %s = -%<s WHERE %s", table.name, table.id(), some);
      case 5 ->
          attempt("UPDATE %s SET %s = (%<s + 3) %% 10 WHERE %s", table.name, table.part(), some);
      default -> {
        if (column != null) {
          attempt("UPDATE %s SET %s = %s WHERE %s", table.name, column.name, value(column), some);
        }
      }
    }
  }

  private void changeColumn(Table table) {
    String alter = "ALTER TABLE " + table.name + " ";
    Column column = column(table, c -> c.number > 2);
    Column first = column(table, c -> renamesKeys || c.number > 2);
    Column second = column(table, c -> renamesKeys || c.number > 2);
    switch (column == null ? 0 : random.nextInt(14)) {
      case 0, 1, 2, 3 -> attempt("%s ADD %s %s", alter, columnName(), definition(table));
      case 4, 5 -> attempt("%s DROP %s", alter, column.name);
      case 6 -> attempt("%s RENAME %s TO %s", alter, first.name, columnName());
      case 7 ->
          attempt(
              "%1$s RENAME %2$s TO spare; %1$s RENAME %3$s TO %2$s; %1$s RENAME spare TO %3$s",
              alter, first.name, second.name);
      case 8, 9 -> {
        Column any = random.nextInt(4) == 0 ? table.columns.get(0) : column;
        String type =
            any.number == 1 ? "int8" : pick(CONVERSIONS.getOrDefault(any.type, List.of("text")));
        attempt("%s ALTER %s TYPE %s", alter, any.name, type);
      }
      case 10 ->
          attempt(
              "%s ALTER %s TYPE %s USING CASE WHEN %s %% 2 = 0 THEN %2$s ELSE %s END",
              alter, column.name, column.type, table.id(), value(column));
      case 11 ->
          attempt("%s ALTER %s %s NOT NULL", alter, column.name, pick(List.of("SET", "DROP")));
      case 12 -> attempt("%s ALTER %s SET DEFAULT %s", alter, column.name, value(column));
      default ->
          attempt(
              random.nextBoolean()
                  ? "ALTER TYPE grade ADD VALUE 'g%s'"
                  : "ALTER TYPE grade RENAME VALUE 'g%2$s' TO 'g%1$s'",
              ++serial,
              label().substring(1));
    }
  }

  private void changePartitions(Table table) {
    List<String> partitions =
        database.query(
            "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = '%s'::regclass ORDER BY inhrelid"
                .formatted(table.name));
    int digit = random.nextInt(10);
    boolean hashed =
        database
            .value("SELECT pg_get_partkeydef('" + table.name + "'::regclass)")
            .startsWith("HASH");
    String bound =
        hashed
            ? "FOR VALUES WITH (MODULUS 4, REMAINDER " + digit % 4 + ")"
            : digit == 0 ? "DEFAULT" : "FOR VALUES IN (" + digit + ")";
    String fresh = "p" + ++serial;
    switch (partitions.isEmpty() ? 0 : random.nextInt(8)) {
      case 0, 1 -> attempt("CREATE TABLE %s PARTITION OF %s %s", fresh, table.name, bound);
      case 2, 3 -> {
        attempt("CREATE TABLE %s (LIKE %s INCLUDING ALL)", fresh, table.name);
        insert(table, fresh, digit);
        if (!attempt("ALTER TABLE %s ATTACH PARTITION %s %s", table.name, fresh, bound)) {
          attempt("DROP TABLE %s", fresh);
        }
      }
      case 4 -> attempt("TRUNCATE %s", pick(partitions));
      case 5 -> attempt("DROP TABLE %s", pick(partitions));
      case 6 -> attempt("ALTER TABLE %s DETACH PARTITION %s", table.name, pick(partitions));
      default -> {
        String partition = pick(partitions);
        attempt(
            "ALTER TABLE %1$s DETACH PARTITION %2$s; DELETE FROM %2$s WHERE %3$s %% 2 = 0; ALTER"
                + " TABLE %1$s ATTACH PARTITION %2$s %4$s",
            table.name,
            partition,
            table.id(),
            database.value(
                "SELECT pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = '%s'::regclass"
                    .formatted(partition)));
      }
    }
  }

  private void changeTable(Table table) {
    String dropKey =
        database
            .query(
                "SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = '%s'::regclass"
                    .formatted(table.name))
            .stream()
            .map(name -> "DROP CONSTRAINT " + name + ",")
            .collect(joining());
    switch (random.nextInt(10)) {
      case 0 -> attempt("TRUNCATE %s", table.name);
      case 1, 2 -> {
        database.execute("VACUUM FULL " + table.name);
        applied.add("VACUUM FULL " + table.name);
      }
      case 3, 4 ->
          attempt(
              "ALTER TABLE %s %s ADD PRIMARY KEY (%s), REPLICA IDENTITY DEFAULT",
              table.name,
              dropKey,
              pick(
                  List.of(
                      table.id(),
                      table.id() + "," + table.part(),
                      table.part() + "," + table.id())));
      case 5 -> attempt("ALTER TABLE %s %s REPLICA IDENTITY FULL", table.name, dropKey);
      case 6 -> create(random.nextInt(5));
      case 7 -> {
        if (tableNames().size() > 3) {
          attempt("DROP TABLE %s", table.name);
        }
      }
      case 8 -> attempt("ALTER TABLE %s RENAME TO %s", table.name, tableName());
      default ->
          attempt(
              "ALTER TABLE %1$s RENAME TO spare; ALTER TABLE %2$s RENAME TO %1$s; ALTER TABLE spare"
                  + " RENAME TO %2$s",
              table.name, pick(tableNames()));
    }
  }

  private void create(int kind) {
    String name = tableName();
    while (tableNames().contains(name)) {
      name = "t" + ++serial + "x";
    }
    String start =
        "CREATE TABLE %s (id int NOT NULL, part int NOT NULL, c0 %s, c1 %s, c2 text"
            .formatted(name, pick(types).declared(), pick(types).declared());
    switch (kind) {
      case 0, 1 -> attempt("%s, PRIMARY KEY (id))", start);
      case 2 -> attempt("%s); ALTER TABLE %s REPLICA IDENTITY FULL", start, name);
      case 3 -> {
        attempt("%s, PRIMARY KEY (id, part)) PARTITION BY LIST (part)", start);
        for (String bound : List.of("FOR VALUES IN (1, 2)", "FOR VALUES IN (4)", "DEFAULT")) {
          attempt("CREATE TABLE p%s PARTITION OF %s %s", ++serial, name, bound);
        }
      }
      default -> {
        attempt("%s, PRIMARY KEY (id, part)) PARTITION BY HASH (part)", start);
        for (int remainder = 0; remainder < 4; remainder++) {
          attempt(
              "CREATE TABLE p%s PARTITION OF %s FOR VALUES WITH (MODULUS 4, REMAINDER %s)",
              ++serial, name, remainder);
        }
      }
    }
    for (int i = 0; i < 4; i++) {
      insert(describe(name), name, null);
    }
  }

  private void insert(Table shape, String into, Integer part) {
    Function<Column, Object> value =
        column ->
            switch (column.number) {
              case 1 -> ++serial;
              case 2 -> part == null ? random.nextInt(10) : part;
              default -> column.generated || random.nextInt(6) == 0 ? "DEFAULT" : value(column);
            };
    String rows =
        Stream.generate(
                () -> shape.columns.stream().map(value).map(String::valueOf).collect(joining(", ")))
            .limit(3)
            .collect(joining("), ("));
    attempt("INSERT INTO %s VALUES (%s)", into, rows);
  }

  private String definition(Table table) {
    SampleType type = pick(types);
    String constant = type.value(random.nextInt(30), random);
    return switch (random.nextInt(12)) {
      case 0, 1, 2 -> type.declared();
      case 3, 4, 5 -> type.declared() + " DEFAULT " + constant;
      case 6 -> type.declared() + " NOT NULL DEFAULT " + constant;
      case 7 -> type.declared() + "[] DEFAULT " + type.array(30, random);
      case 8 ->
          pick(List.of("uuid DEFAULT gen_random_uuid()", "float8 DEFAULT random()", "serial"));
      case 9 -> "timestamptz DEFAULT now()";
      case 10 -> "int GENERATED ALWAYS AS (" + table.part() + " * 2) STORED";
      default -> "grade DEFAULT '" + label() + "'";
    };
  }

  private String value(Column column) {
    if (column.type.equals("grade")) {
      return "'" + label() + "'::grade";
    }
    if (column.type.equals("text") && random.nextInt(3) == 0) {
      return "(SELECT string_agg(md5(g::text), '') FROM generate_series(%s, %<s + 200) g)"
          .formatted(++serial);
    }
    SampleType type = byCatalogName.get(column.type.replaceAll("\\(.*\\)|\\[]", ""));
    if (type == null) {
      return "NULL";
    }
    return column.type.endsWith("[]") ? type.array(30, random) : type.value(30, random);
  }

  private String label() {
    return pick(database.query("SELECT unnest(enum_range(NULL::grade))::text"));
  }

  /** Few names, so that they come back. */
  private String columnName() {
    return "c" + random.nextInt(8);
  }

  private String tableName() {
    return "t" + random.nextInt(8);
  }

  private List<String> tableNames() {
    return database.query(
        """
        SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
          AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY oid\
        """);
  }

  private Table describe(String name) {
    List<Column> columns =
        JdbcRows.read(
                database.session(),
                """
                SELECT attnum, attname, format_type(atttypid, atttypmod), attgenerated <> '' FROM pg_attribute
                WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY 1\
                """
                    .formatted(name))
            .stream()
            .map(
                row ->
                    new Column(
                        (Integer) row.get(0),
                        (String) row.get(1),
                        (String) row.get(2),
                        (Boolean) row.get(3)))
            .toList();
    String kind =
        database.value("SELECT relkind FROM pg_class WHERE oid = '" + name + "'::regclass");
    return new Table(name, kind.equals("p"), columns);
  }

  private Column column(Table table, Predicate<Column> wanted) {
    List<Column> columns = table.columns.stream().filter(wanted).toList();
    return columns.isEmpty() ? null : pick(columns);
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Runs statements in one transaction, and returns whether PostgreSQL took them. */
  private boolean attempt(String format, Object... arguments) {
    String sql = format.formatted(arguments);
    try {
      database.execute("BEGIN; " + sql + "; COMMIT");
      applied.add(sql.substring(0, Math.min(sql.length(), 200)).replaceAll("\\p{Cntrl}", " "));
      return true;
    } catch (IllegalStateException e) {
      database.execute("ROLLBACK");
      if (e.getCause() instanceof SQLException refusal
          && REFUSALS.contains(refusal.getSQLState().substring(0, 2))) {
        return false;
      }
      throw e;
    }
  }
}
