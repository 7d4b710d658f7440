package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Random DDL among random changes, in backlogs. */
class MySqlMigrationsTest {
  private final List<String> columns = new ArrayList<>(List.of("n0", "n1", "s2"));
  private final Map<String, Integer> widths = new HashMap<>();
  private Random random;
  private int count = 3;

  static Stream<Arguments> runs() {
    return Seeds.orFirst(1)
        .boxed()
        .flatMap(
            seed ->
                Stream.of(LocalMySql.Flavor.values()).map(flavor -> Arguments.of(flavor, seed)));
  }

  @ParameterizedTest
  @MethodSource("runs")
  void theLakeStaysEqual(LocalMySql.Flavor flavor, long seed) throws SQLException {
    random = new Random(seed);
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.step(
          columns.stream()
                  .map(name -> name + " " + type(name))
                  .collect(joining(", ", "CREATE TABLE t (id int PRIMARY KEY, ", ");"))
              + change());
      for (int backlog = 0; backlog < 4; backlog++) {
        pipeline.step(
            IntStream.range(0, 6)
                .mapToObj(unused -> "ALTER TABLE t " + migration() + ";" + change())
                .collect(joining()));
      }
      assertThat(pipeline.log()).doesNotContain("does not tell", "not known to have had");
    }
  }

  private String migration() {
    String column = pick();
    String other = pick();
    String fresh = column.charAt(0) + Integer.toString(count++);
    String place = random.nextBoolean() ? "" : other.equals(column) ? " FIRST" : " AFTER " + other;
    int kind = random.nextInt(6);
    if (kind == 0 && columns.size() > 2) {
      columns.remove(column);
      return "DROP " + column;
    }
    if (kind == 1) {
      return "DROP %s, ADD %1$s %s%s%s".formatted(column, type(column), byDefault(), place);
    }
    if (kind == 2) {
      widths.merge(column, 1, Integer::sum);
      return "MODIFY %s %s%s".formatted(column, type(column), place);
    }
    if (kind == 3) {
      columns.set(columns.indexOf(column), fresh);
      widths.put(fresh, widths.getOrDefault(column, 0));
      return random.nextBoolean()
          ? "RENAME COLUMN %s TO %s".formatted(column, fresh)
          : "CHANGE %s %s %s%s".formatted(column, fresh, type(fresh), place);
    }
    if (kind == 4 && !other.equals(column) && type(other).equals(type(column))) {
      return "CHANGE %1$s %2$s %3$s, CHANGE %2$s %1$s %3$s".formatted(column, other, type(column));
    }
    columns.add(fresh);
    return "ADD %s %s%s%s".formatted(fresh, type(fresh), byDefault(), place);
  }

  /** A column's name starts with a letter for its kind. */
  private String type(String column) {
    int width = widths.getOrDefault(column, 0);
    return column.startsWith("s")
        ? "varchar(" + (9 + 40 * width) + ")"
        : List.of("tinyint unsigned", "int", "bigint").get(Math.min(2, width));
  }

  private String byDefault() {
    return random.nextBoolean() ? "" : " DEFAULT " + random.nextInt(256);
  }

  private String change() {
    return "REPLACE INTO t (id, %s) VALUES (%s, %s); UPDATE t SET %s = %s WHERE id %% 3 = %s;"
        .formatted(
            pick(),
            random.nextInt(30),
            random.nextInt(256),
            pick(),
            random.nextInt(256),
            random.nextInt(9));
  }

  private String pick() {
    return columns.get(random.nextInt(columns.size()));
  }
}
