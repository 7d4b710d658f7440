package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The copy reads values in binary and the log has them as text. Both must give the same rows. */
class EveryTypeTest {
  private static final int ROWS = 50;
  private static final int TYPES_PER_TABLE = 24;

  /** Only the server's own catalogs can hold these, as they refuse all input. */
  private static final List<String> WITHOUT_INPUT =
      List.of(
          "gtsvector",
          "pg_brin_bloom_summary",
          "pg_brin_minmax_multi_summary",
          "pg_dependencies",
          "pg_mcv_list",
          "pg_ndistinct",
          "pg_node_tree");

  static Stream<Arguments> surroundingsAndSeeds() {
    return Seeds.orFirst(1)
        .boxed()
        .flatMap(
            seed ->
                Arrays.stream(TestEnvironment.values())
                    .map(where -> Arguments.of(where, seed * 10 + where.ordinal())));
  }

  @ParameterizedTest
  @EnumSource(names = {"OLDEST_POSTGRES", "NEWEST_POSTGRES"})
  void samplesCoverEveryBuiltInType(TestEnvironment where) throws SQLException {
    where.run(
        pipeline -> {
          pipeline.sql(SampleTypes.DEFINITIONS);
          String sampled =
              new SampleTypes(pipeline.source())
                  .all().stream()
                      .map(type -> JdbcRows.literal(type.declared()) + "::regtype")
                      .collect(joining(", "));
          assertThat(
                  pipeline
                      .source()
                      .query(
                          """
                          SELECT typname FROM pg_type
                          WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype NOT IN ('c', 'p')
                            AND typinput <> 'array_in'::regproc AND oid NOT IN (%s)\
                          """
                              .formatted(sampled)))
              .containsExactlyInAnyOrderElementsOf(WITHOUT_INPUT);
        });
  }

  @ParameterizedTest(name = "{0}, seed {1}")
  @MethodSource("surroundingsAndSeeds")
  void copiedAndStreamedValuesEqualTheSource(TestEnvironment where, long seed) throws SQLException {
    where.run(pipeline -> sendEveryType(pipeline, new Random(seed), pipeline::sync));
  }

  @Test
  void valuesDoNotDependOnHowTheJvmWasStarted() throws SQLException {
    List<String> options =
        List.of(
            "-Duser.language=th",
            "-Duser.country=TH",
            "-Duser.variant=TH",
            "-Dfile.encoding=ISO-8859-1");
    Map<String, String> environment = Map.of("TZ", "America/New_York", "LC_ALL", "C");
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      sendEveryType(
          pipeline,
          new Random(0),
          () -> pipeline.start(options, environment, "sync").assertExits(0));
    }
  }

  @Test
  void numericsOfEveryPrecisionAndScaleAreExact() throws SQLException {
    List<SampleType> types = new ArrayList<>();
    for (int precision = 1; precision <= 38; precision++) {
      for (int scale = 0; scale <= precision; scale++) {
        types.add(SampleTypes.numeric(precision, scale));
      }
    }
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      Random random = new Random(0);
      for (int from = 0; from < types.size(); from += 130) {
        List<SampleType> some = types.subList(from, Math.min(from + 130, types.size()));
        String rows =
            IntStream.range(0, 12)
                .mapToObj(row -> join(some, (i, type) -> type.value(row, random)))
                .collect(joining("), (", "(", ")"));
        pipeline.sql(
            """
            CREATE TABLE n%1$s (%2$s, id serial PRIMARY KEY);
            CREATE VIEW samples%1$s AS VALUES %3$s;
            INSERT INTO n%1$s TABLE samples%1$s;
            """
                .formatted(from, join(some, (i, type) -> "c" + i + " " + type.declared()), rows));
      }
      pipeline.sync();
      for (int from = 0; from < types.size(); from += 130) {
        pipeline.sql("INSERT INTO n%1$s TABLE samples%1$s".formatted(from));
      }
      pipeline.sync();
      pipeline.assertEqual();
    }
  }

  /**
   * Each table gets the same rows by copy and by stream. It has no key, so a delete finds its row
   * only if the log's values match the stored ones.
   */
  private static void sendEveryType(PostgresPipeline pipeline, Random random, Runnable sync) {
    pipeline.sql(SampleTypes.DEFINITIONS);
    List<SampleType> types = new SampleTypes(pipeline.source()).all();
    List<String> tables = new ArrayList<>();
    for (int from = 0; from < types.size(); from += TYPES_PER_TABLE) {
      tables.add("t" + from);
      create(
          pipeline,
          "t" + from,
          types.subList(from, Math.min(from + TYPES_PER_TABLE, types.size())),
          random);
    }
    sync.run();

    tables.forEach(table -> pipeline.sql("INSERT INTO %1$s TABLE %1$s".formatted(table)));
    sync.run();
    pipeline.assertEqual();
    tables.forEach(table -> assertEveryRowIsThereTwice(pipeline.lake(), table));

    for (String table : tables) {
      pipeline.sql(
          """
          DELETE FROM %1$s WHERE ctid IN (SELECT min(ctid) FROM %1$s GROUP BY id);
          UPDATE %1$s SET id = -id;
          """
              .formatted(table));
    }
    sync.run();
    pipeline.assertEqual();
    assertThat(tables).allSatisfy(table -> assertThat(pipeline.lake().copies(table)).isOne());
  }

  /** Every column has a default, which a null must not turn into. */
  private static void create(
      PostgresPipeline pipeline, String table, List<SampleType> types, Random random) {
    String columns =
        join(
            types,
            (i, type) ->
                "%1$s %2$s DEFAULT %3$s::text::%2$s, %1$s_list %2$s[] DEFAULT '{}'"
                    .formatted(
                        type.declared().replaceAll("\\W", "_") + "_" + i,
                        type.declared(),
                        JdbcRows.literal(type.edges().get(0))));
    pipeline.sql(
        "CREATE TABLE %1$s (id int, %2$s); ALTER TABLE %1$s REPLICA IDENTITY FULL"
            .formatted(table, columns));
    for (int id = 0; id < ROWS; id++) {
      int row = id;
      pipeline.sql(
          "INSERT INTO %s VALUES (%s, %s)"
              .formatted(
                  table,
                  row,
                  join(
                      types,
                      (i, type) -> type.value(row, random) + ", " + type.array(row, random))));
    }
  }

  /** This also compares what stands in a column for a rescued value. */
  private static void assertEveryRowIsThereTwice(LakeView lake, String table) {
    String columns =
        lake.table(table).schema().columns().stream()
            .map(field -> PostgresInputText.expression(JdbcRows.quoted(field.name()), field.type()))
            .collect(joining(", "));
    List<List<Object>> rows =
        JdbcRows.read(lake.session(), "SELECT " + columns + " FROM " + table + " ORDER BY 1");
    assertThat(rows).hasSize(2 * ROWS);
    for (int row = 0; row < rows.size(); row += 2) {
      assertThat(rows.get(row)).as(table).containsExactlyElementsOf(rows.get(row + 1));
    }
  }

  private static String join(List<SampleType> types, BiFunction<Integer, SampleType, String> item) {
    return IntStream.range(0, types.size())
        .mapToObj(i -> item.apply(i, types.get(i)))
        .collect(joining(", "));
  }
}
