package dev.firn.query;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;

/**
 * Random migrations of tables whose columns {@code card} and {@code email} hold {@link #SECRET}.
 * They carry those values wherever DDL and backfills can, but never into a column that is stored.
 */
final class SecretMigrations {
  static final String SECRET = "735560812";
  static final String VISIBLE = "harmless";

  /** What a column is filled with. */
  private enum Content {
    VISIBLE,
    SECRET,
    GENERATED
  }

  private static final class Table {
    String schema;
    String name;
    final Map<String, Content> columns = new LinkedHashMap<>();

    /** The partitions' names, by the first key of each. Null if the table is not partitioned. */
    Map<Integer, String> partitions;

    String sql() {
      return schema + "." + name;
    }
  }

  private final Consumer<String> database;
  private final boolean postgres;
  private final String home;
  private final Random random;
  private final List<Table> tables = new ArrayList<>();
  private final List<String> applied = new ArrayList<>();
  private int counter;

  /** Makes the tables {@code people} and {@code accounts} in a schema. */
  SecretMigrations(Consumer<String> database, boolean postgres, String schema, long seed) {
    this.database = database;
    this.postgres = postgres;
    this.home = schema;
    this.random = new Random(seed * 7919);
    if (postgres) {
      database.accept("CREATE SCHEMA elsewhere");
    }
    for (String name : List.of("people", "accounts")) {
      Table table = add(name, Map.of());
      table.columns.put("note", Content.VISIBLE);
      table.columns.put("card", Content.SECRET);
      table.columns.put("city", Content.VISIBLE);
      table.columns.put("email", Content.SECRET);
      boolean partitioned = postgres && name.equals("accounts");
      run(
          "CREATE TABLE %s (id int PRIMARY KEY, note text, card text, city text, email text)%s",
          table.sql(), partitioned ? " PARTITION BY RANGE (id)" : "");
      if (partitioned) {
        table.partitions = new LinkedHashMap<>();
        for (int first = 0; first < 4000; first += 1000) {
          table.partitions.put(first, "part_" + first);
          run(
              "CREATE TABLE part_%d PARTITION OF %s FOR VALUES FROM (%1$d) TO (%d)",
              first, table.sql(), first + 1000);
        }
      }
      insert(table);
    }
  }

  List<String> applied() {
    return applied;
  }

  /**
   * Applies a few. A table that is made from another ends the burst, as nothing could tell what its
   * columns were before Firn first saw it.
   */
  void applySome() {
    for (int left = 1 + random.nextInt(4); left > 0; left--) {
      int before = tables.size();
      try {
        migrate(pick(tables));
      } catch (Refused e) {
        applied.add("-- refused");
      }
      if (tables.size() > before) {
        break;
      }
    }
    tables.forEach(this::insert);
  }

  /** The database does not allow a migration, such as that of a column which another needs. */
  private static final class Refused extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Refused(Throwable cause) {
      super(cause);
    }
  }

  private void migrate(Table table) {
    String column = pick(List.copyOf(table.columns.keySet()));
    List<String> secrets =
        table.columns.keySet().stream()
            .filter(name -> table.columns.get(name) == Content.SECRET)
            .toList();
    String secret = secrets.isEmpty() ? column : pick(secrets);
    String fresh = "x" + ++counter;
    switch (random.nextInt(13)) {
      case 0 -> renameTable(table, fresh);
      case 1 -> move(table);
      case 2 -> renameColumn(table, secret, fresh);
      case 3 -> {
        renameColumn(table, column, fresh);
        if (!secret.equals(column)) {
          renameColumn(table, secret, column);
          renameColumn(table, fresh, secret);
        }
      }
      case 4 -> {
        run("ALTER TABLE %s ADD %s text", table.sql(), fresh);
        table.columns.put(fresh, secrets.isEmpty() ? Content.VISIBLE : Content.SECRET);
        run("UPDATE %s SET %s = %s", table.sql(), fresh, secret);
      }
      case 5 -> {
        run(
            "ALTER TABLE %s ADD %s text GENERATED ALWAYS AS (upper(%s)) STORED",
            table.sql(), fresh, secret);
        table.columns.put(fresh, Content.GENERATED);
      }
      case 6 -> {
        if (table.columns.size() > 2) {
          run("ALTER TABLE %s DROP %s", table.sql(), column);
          table.columns.remove(column);
          if (secrets.contains(secret) && !secret.equals(column) && random.nextBoolean()) {
            renameColumn(table, secret, column);
          }
        }
      }
      case 7 -> copy(table, fresh);
      case 8 -> detach(table);
      case 9 -> inherit(table, fresh);
      case 10 -> swapNames(table, pick(tables), fresh);
      case 11 ->
          run(
              postgres
                  ? "ALTER TABLE %s ALTER %s TYPE varchar(99)"
                  : "ALTER TABLE %s MODIFY %s varchar(99)",
              table.sql(),
              secret);
      default -> run("UPDATE %s SET id = id WHERE id %% 2 = 0", table.sql());
    }
  }

  private void renameTable(Table table, String name) {
    run("ALTER TABLE %s RENAME TO %s", table.sql(), postgres ? name : table.schema + "." + name);
    table.name = name;
  }

  private void move(Table table) {
    if (postgres) {
      String schema = table.schema.equals(home) ? "elsewhere" : home;
      run("ALTER TABLE %s SET SCHEMA %s", table.sql(), schema);
      table.schema = schema;
    }
  }

  private void swapNames(Table left, Table right, String spare) {
    if (left != right && left.schema.equals(right.schema)) {
      String name = left.name;
      String other = right.name;
      renameTable(left, spare);
      renameTable(right, name);
      renameTable(left, other);
    }
  }

  private void renameColumn(Table table, String from, String to) {
    run("ALTER TABLE %s RENAME COLUMN %s TO %s", table.sql(), from, to);
    table.columns.put(to, table.columns.remove(from));
  }

  private void copy(Table table, String name) {
    if (postgres) {
      run("CREATE TABLE %s.%s AS SELECT * FROM %s", home, name, table.sql());
    } else {
      String columns = "id, " + String.join(", ", table.columns.keySet());
      run("CREATE TABLE %s.%s SELECT %s FROM %s", home, name, columns, table.sql());
    }
    Table copy = add(name, table.columns);
    copy.columns.replaceAll((column, was) -> was == Content.GENERATED ? Content.SECRET : was);
    run("ALTER TABLE %s ADD PRIMARY KEY (id)", copy.sql());
  }

  private void detach(Table table) {
    if (table.partitions != null && table.partitions.size() > 1) {
      int first = pick(List.copyOf(table.partitions.keySet()));
      String name = table.partitions.get(first);
      run("ALTER TABLE %s DETACH PARTITION %s", table.sql(), name);
      table.partitions.remove(first);
      add(name, table.columns);
    }
  }

  /** The child gets rows now. Later it only follows its parent's migrations. */
  private void inherit(Table table, String name) {
    if (postgres && table.partitions == null) {
      run("CREATE TABLE %s.%s (PRIMARY KEY (id)) INHERITS (%s)", home, name, table.sql());
      Table child = add(name, table.columns);
      insert(child);
      tables.remove(child);
    }
  }

  private void insert(Table table) {
    List<String> names =
        table.columns.keySet().stream()
            .filter(name -> table.columns.get(name) != Content.GENERATED)
            .toList();
    String values =
        names.stream()
            .map(name -> table.columns.get(name) == Content.SECRET ? SECRET : VISIBLE)
            .map(value -> ", 'a " + value + "'")
            .collect(joining());
    for (int first : table.partitions == null ? List.of(9000) : table.partitions.keySet()) {
      database.accept(
          "INSERT INTO %s (id%s) VALUES (%d%s)"
              .formatted(
                  table.sql(),
                  names.stream().map(name -> ", " + name).collect(joining()),
                  first + ++counter,
                  values));
    }
  }

  private Table add(String name, Map<String, Content> columns) {
    Table table = new Table();
    table.schema = home;
    table.name = name;
    table.columns.putAll(columns);
    tables.add(table);
    return table;
  }

  private void run(String pattern, Object... arguments) {
    String sql = pattern.formatted(arguments);
    applied.add(sql);
    try {
      database.accept(sql);
    } catch (AssertionError | RuntimeException e) {
      throw new Refused(e);
    }
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
