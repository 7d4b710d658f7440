package dev.firn.spark;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.streaming.Trigger;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SparkReadsTest {
  /**
   * @param value PostgreSQL's expression for the row {@code g}
   * @param inSpark a value that some row has
   * @param inTrino the same value
   */
  private record Column(String name, String type, String value, String inSpark, String inTrino) {
    Column(String name, String type, String value, String literal) {
      this(name, type, value, literal, literal);
    }
  }

  /** The MD5 sum of 1, which Java takes for a negative number. */
  private static final String HIGH_UUID = "'c4ca4238-a0b9-2382-0dcc-509a6f75849b'";

  /** The MD5 sum of 6, which Java takes for a positive number. */
  private static final String LOW_UUID = "'1679091c-5a88-0faf-6fb5-e6087eb1b2dc'";

  private static final Column KEY =
      new Column("id", "uuid PRIMARY KEY", "md5(g::text)::uuid", HIGH_UUID, "UUID " + HIGH_UUID);

  /** Every type that Firn writes but time, with which Spark cannot read a table. */
  private static final List<Column> VALUES =
      List.of(
          new Column("a_uuid", "uuid", "md5(g::text)::uuid", LOW_UUID, "UUID " + LOW_UUID),
          new Column("a_boolean", "boolean", "g % 3 = 0", "true"),
          new Column("an_int", "int", "g - 1500", "-1494"),
          new Column("a_long", "bigint", "(g - 1500) * 10000000000", "-14940000000000"),
          new Column("a_float", "real", "nan(g, g / 4.0 - 9)", "-7.5F", "REAL '-7.5'"),
          new Column("a_double", "float8", "nan(g, g / 4.0 - 9)", "-7.5E0"),
          new Column("a_small_decimal", "numeric(9,2)", "g / 4.0 - 9", "-7.50"),
          new Column("a_long_decimal", "numeric(18,3)", "g / 4.0 - 9", "-7.500"),
          new Column("a_wide_decimal", "numeric(30,4)", "nan(g, g / 4.0 - 9)", "-7.5000"),
          new Column("a_date", "date", "date '1969-12-01' + g", "DATE '1969-12-07'"),
          new Column(
              "a_timestamp",
              "timestamp",
              "timestamp '1969-12-31 23:00' + g * interval '2.000001 s'",
              "TIMESTAMP_NTZ '1969-12-31 23:00:12.000006'",
              "TIMESTAMP '1969-12-31 23:00:12.000006'"),
          new Column(
              "an_instant",
              "timestamptz",
              "timestamptz '1969-12-31 23:00Z' + g * interval '2.000001 s'",
              "TIMESTAMP '1969-12-31 23:00:12.000006 UTC'"),
          new Column("a_string", "text", "'größe 雪 ' || g", "'größe 雪 6'"),
          new Column("a_word", "text", "'kind ' || g % 5", "'kind 1'"),
          new Column("some_bytes", "bytea", "int4send(g * -600000)", "X'ffc91180'"),
          new Column("some_ints", "int[]", "ARRAY[g, NULL, 2]", "6"),
          new Column("some_texts", "text[]", "ARRAY['t' || g]", "'t6'"),
          new Column(
              "some_uuids", "uuid[]", "ARRAY[md5(g::text)::uuid]", LOW_UUID, "UUID " + LOW_UUID));

  private static final String LINEAGE =
      "SELECT id, _row_id, _last_updated_sequence_number FROM firn.public.t";

  @TempDir static Path folder;
  @AutoClose static Engines engines;

  @BeforeAll
  static void start() throws Exception {
    engines =
        new Engines(
            folder,
            """
            [{match: public.log, mode: append},
              {match: public.t, properties: {write.parquet.row-group-size-bytes: '40000'}},
              {match: public.grown}]\
            """);
  }

  @Test
  void everyTypeAndFilterAgreesWithTrinoBeforeAndAfterCompaction() throws Exception {
    engines.source(
        """
        CREATE FUNCTION nan(g int, v numeric) RETURNS numeric
          RETURN CASE WHEN g %% 500 = 0 THEN 'NaN' ELSE v END;
        CREATE TABLE t (id %s, %s)\
        """
            .formatted(
                KEY.type,
                VALUES.stream().map(each -> each.name + " " + each.type).collect(joining(", "))));
    insert(1, 3000);
    engines.firn("sync");
    insert(3001, 3500);
    engines.source(
        "UPDATE t SET a_word = 'changed' WHERE an_int % 10 = 0; DELETE FROM t WHERE an_int > 1900"
            + " OR an_int BETWEEN 1 AND 99");
    engines.firn("sync");
    List<String> rows = assertAgreement();
    List<String> lineage = engines.inSpark(LINEAGE);

    engines.firn("maintain", "--all-files");

    assertThat(engines.inSpark("SELECT content FROM firn.public.t.files")).containsExactly("[0]");
    assertThat(assertAgreement()).hasSizeGreaterThan(3000).isEqualTo(rows);
    assertThat(engines.inSpark(LINEAGE)).isEqualTo(lineage);
    assertThat(
            engines.inTrino(
                "SELECT id, \"$row_id\", \"$last_updated_sequence_number\" FROM firn.public.t"))
        .isEqualTo(lineage);
    // The manifests hold the key's bounds under an id that is no column's.
    assertThat(engines.inSpark("SELECT readable_metrics.id.lower_bound FROM firn.public.t.files"))
        .containsExactly("[null]");
    assertThat(engines.inTrino("SELECT lower_bounds.\"1\" FROM firn.public.\"t$files\""))
        .containsExactly("[null]");
    assertThat(engines.inTrino("SELECT record_count FROM firn.public.\"t$partitions\""))
        .containsExactly("[" + rows.size() + "]");
  }

  @Test
  void aNewColumnsDefaultIsReadInOldRows() throws Exception {
    engines.source("CREATE TABLE grown (id int PRIMARY KEY); INSERT INTO grown VALUES (1)");
    engines.firn("sync");
    engines.source("ALTER TABLE grown ADD n int DEFAULT 7; INSERT INTO grown VALUES (2, 8)");
    engines.firn("sync");

    for (String filter : List.of("true", "n = 7", "n < 8", "n IS NOT NULL")) {
      String query = "SELECT * FROM firn.public.grown WHERE " + filter;
      assertThat(engines.inSpark(query))
          .as(filter)
          .contains("[1, 7]")
          .isEqualTo(engines.inTrino(query));
    }
  }

  @Test
  void aStreamingReadOfAnAppendTableGoesOnPastNewColumns() throws Exception {
    for (String change :
        List.of(
            "CREATE TABLE log (id int PRIMARY KEY)",
            "INSERT INTO log VALUES (1)",
            "ALTER TABLE log ADD v int",
            "INSERT INTO log VALUES (2, 2); DELETE FROM log WHERE id = 1")) {
      engines.source(change);
      engines.firn("sync");
    }

    engines
        .spark()
        .readStream()
        .table("firn.public.log")
        .writeStream()
        .format("memory")
        .queryName("streamed")
        .option("checkpointLocation", folder.resolve("stream").toString())
        .trigger(Trigger.AvailableNow())
        .start()
        .awaitTermination();

    assertThat(engines.inSpark("SELECT __commit_event, id FROM streamed"))
        .containsExactly("[create, 1]", "[create, 2]", "[delete, 1]");
  }

  /** Every seventh row is null but for its key. */
  private static void insert(int first, int last) throws SQLException {
    engines.source(
        "INSERT INTO t SELECT %s, %s FROM generate_series(%d, %d) g"
            .formatted(
                KEY.value,
                VALUES.stream()
                    .map(each -> "CASE WHEN g % 7 > 0 THEN " + each.value + " END")
                    .collect(joining(", ")),
                first,
                last));
  }

  /** Returns every row. */
  private static List<String> assertAgreement() throws SQLException {
    List<String> rows = engines.inSpark("SELECT * FROM firn.public.t");
    assertThat(rows).isEqualTo(engines.inTrino("SELECT * FROM firn.public.t"));

    SoftAssertions softly = new SoftAssertions();
    List<Column> columns = new ArrayList<>(VALUES);
    columns.add(KEY);
    for (Column column : columns) {
      compare(
          softly,
          filters(column, column.inSpark, "array_contains"),
          filters(column, column.inTrino, "contains"));
    }
    List<String> rescued = List.of("_rescued['a_wide_decimal'] = 'NaN'");
    compare(softly, rescued, rescued);
    softly.assertAll();
    return rows;
  }

  private static List<String> filters(Column column, String value, String contains) {
    String name = column.name;
    String nulls = name + (column == KEY ? " IS NOT NULL" : " IS NULL");
    if (column.type.endsWith("[]")) {
      return List.of(nulls, contains + "(" + name + ", " + value + ")");
    }
    // Spark holds NaN to be greater than every number, and Trino does not.
    String number = column.type.matches("real|float8") ? " AND " + name + " < 1E9" : "";
    return List.of(
        nulls, name + " = " + value, name + " <= " + value, name + " >= " + value + number);
  }

  /** Each filter has a scan of its own, and must find some row. */
  private static void compare(SoftAssertions softly, List<String> inSpark, List<String> inTrino)
      throws SQLException {
    List<String> found = engines.inSpark(union(inSpark));
    softly.assertThat(found).as("%s", inSpark).isEqualTo(engines.inTrino(union(inTrino)));
    softly
        .assertThat(found.stream().map(line -> line.charAt(1)).distinct())
        .as("the filters among %s that find a row", inSpark)
        .hasSameSizeAs(inSpark);
  }

  private static String union(List<String> filters) {
    return IntStream.range(0, filters.size())
        .mapToObj(i -> "SELECT " + i + ", id FROM firn.public.t WHERE " + filters.get(i))
        .collect(joining(" UNION ALL "));
  }
}
