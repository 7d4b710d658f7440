package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql.Flavor;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.TimeZone;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlTypesTest {
  /**
   * A type, its type in the lake, and values. Where a flavour comes first, only that has the type.
   */
  private static final String SAMPLES =
      """
      tinyint | int | -128 ; 127
      tinyint(1) | int | 0 ; 1 ; 5 ; -1
      tinyint unsigned | int | 255
      smallint unsigned | int | 65535
      mediumint | int | -8388608 ; 8388607
      mediumint unsigned | int | 16777215
      int | int | -2147483648 ; 2147483647
      int(12) unsigned zerofill | long | 7 ; 4294967295
      bigint | long | -9223372036854775808 ; 9223372036854775807
      bigint unsigned | decimal(20, 0) | 0 ; 18446744073709551615 ; 9223372036854775808
      bit(1) | boolean | 0 ; 1
      bit(10) | long | 1023 ; 256
      bit(64) | decimal(20, 0) | 18446744073709551615 ; 1
      year | int | 0 ; 1901 ; 2155
      decimal(12,2) | decimal(12, 2) | 0 ; -0.05 ; 9999999999.99 ; 1000000000
      decimal(9,9) | decimal(9, 9) | 0 ; -0.000000001
      decimal(38,0) | decimal(38, 0) | 0 ; -99999999999999999999999999999999999999
      decimal(65,30) | string | 0 ; -99999999999999999999999999999999999.999999999999999999999999999999 ; 1.5
      float | float | 0.1 ; 16777215 ; -3.402823e38 ; 1.4e-45 ; 1.2345678
      float(7,2) | float | 0.1 ; 12345.67
      double | double | 0.1 ; -0e0 ; 5e-324 ; 1.7976931348623157e308 ; 1e15 ; 1e-15 ; 1234567890123456.8e0 ; 2e23
      date | date | '0000-00-00' ; '2020-00-10' ; '2021-02-30' ; '0000-01-01' ; '0001-01-01' ; '1582-10-10' ; '9999-12-31'
      datetime | timestamp | '0000-00-00 00:00:00' ; '2021-03-28 02:30:00' ; '1000-01-01 00:00:00'
      datetime(6) | timestamp | '9999-12-31 23:59:59.999999' ; '2021-04-31 01:02:03.000004' ; '1969-12-31 23:59:59.5'
      timestamp(3) NULL | timestamptz | '0000-00-00 00:00:00' ; '1970-01-01 00:00:01' ; '2038-01-19 03:14:07.999'
      time | time | '-838:59:59' ; '838:59:59' ; '24:00:00' ; '23:59:59' ; '00:00:00'
      time(1) | time | '-00:00:00.1' ; '-01:00:00.9' ; '12:00:00.5'
      time(4) | time | '-00:00:01.0001' ; '100:00:00.9999'
      time(6) | time | '-00:00:00.000001' ; '23:59:59.999999'
      char(5) | string | '' ; 'a  ' ; ' 🙂'
      char(255) | string | REPEAT('東', 255) ; 'x'
      char(3) CHARACTER SET utf32 | string | '🙂 ' ; ''
      varchar(10) | string | 'a  ' ; 'a\\0b' ; ''
      varchar(300) CHARACTER SET latin1 | string | 'Grüße €' ; _latin1 X'818D'
      longtext | string | REPEAT('é', 40000)
      binary(4) | binary | X'0100' ; '' ; X'FFFFFFFF'
      varbinary(4) | binary | X'0100' ; ''
      mediumblob | binary | X'00FFFB'
      enum('a','it''s','b,c','x\\\\y','why?','🙂','é') | string | 'it''s' ; 'b,c' ; 4 ; 'none' ; 'why?' ; '🙂' ; 'é'
      enum('é','ü') CHARACTER SET latin1 | string | 'ü'
      set('a','b','🙂','d','e','f','g','h','i') | string | '' ; 'i,a' ; 'b,🙂'
      json | string | '{"b": [1, 2.50, null], "aa": {"é\\\\n\\\\u0001\\\\u007f": true}}' ; 'null' ; '"x"' ; '[4294967295, -1e300, 18446744073709551615, 1.0, {}]' ; JSON_ARRAY(REPEAT('x', 70000), 70000, -70000, 4294967295)
      geometry | binary | ST_GeomFromText('POINT(1 2)', 4326) ; ST_GeomFromText('LINESTRING(0 0, 1 1)')
      set('','a') | string | 3 ; 1
      MYSQL json | string | JSON_ARRAY(1.50, -0.5, DATE '2020-01-02', TIME '-01:02:03.5', TIMESTAMP '2020-01-02 03:04:05') ; JSON_ARRAY(X'01FF', CAST(REPEAT('x', 114) AS BINARY), CAST(7 AS UNSIGNED))
      MARIADB uuid | uuid | '123e4567-e89b-12d3-a456-426614174000' ; '00000000-0000-0000-0000-000000000000' ; '018f6b2c-7a10-7abc-8def-0123456789ab'
      MARIADB inet4 | string | '10.0.0.0'
      MARIADB inet6 | string | '::' ; '::1' ; '2001:db8::' ; '::ffff:1.2.3.4' ; '1:0:2:3:4:5:6:7' ; '1:0:0:2:0:0:0:3' ; '::1.2.3.4'
      """;

  /** Each row comes twice: by copy, and under the negated id by log. */
  @ParameterizedTest
  @EnumSource
  void everyTypeArrivesExactlyByCopyAndByLog(Flavor flavor) throws SQLException {
    List<String[]> samples =
        SAMPLES
            .lines()
            .map(line -> line.replaceFirst("^" + flavor + " ", ""))
            .filter(line -> Character.isLowerCase(line.charAt(0)))
            .map(line -> line.split(" \\| ", -1))
            .toList();
    TimeZone zone = TimeZone.getDefault();
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(
          "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY"
              + each(samples, i -> ", c" + i + " " + samples.get(i)[0])
              + ")");
      for (int row = 0; row < 9; row++) {
        int r = row;
        pipeline.sql(
            "INSERT INTO t VALUES ("
                + (row + 1)
                + each(
                    samples,
                    i ->
                        ", "
                            + Stream.of(samples.get(i)[2].split(" ; ", -1))
                                .skip(r)
                                .findFirst()
                                .orElse("NULL"))
                + ")");
      }
      pipeline.sql(
          "CREATE TABLE masked LIKE t; CREATE TABLE texts LIKE t; INSERT INTO masked SELECT * FROM"
              + " t; INSERT INTO texts SELECT * FROM t");
      pipeline.settings(
          "tables: [{match: $.t}, {match: $.masked, columns: {%s}}, {match: $.texts, columns: {%s}}]"
              .formatted(
                  each(samples, i -> "c" + i + ": {mask: sha256}, "),
                  each(samples, i -> "c" + i + ": {type: string}, ")));
      String columns = each(samples, i -> ", c" + i);
      try {
        TimeZone.setDefault(TimeZone.getTimeZone("Europe/Berlin"));
        pipeline.sql("SET GLOBAL time_zone = '+05:45'");
        pipeline.sync();
        Stream.of("t", "masked", "texts")
            .forEach(
                table ->
                    pipeline.sql(
                        "INSERT INTO %s SELECT -id%s FROM %1$s".formatted(table, columns)));
        assertThat(pipeline.sync().rowsCopied()).isZero();
      } finally {
        TimeZone.setDefault(zone);
        pipeline.sql("SET GLOBAL time_zone = '+00:00'");
      }

      pipeline.assertEqual("t");
      assertThat(
              pipeline
                  .lake()
                  .table(pipeline.inLake("t"))
                  .schema()
                  .columns()
                  .subList(1, samples.size() + 1))
          .map(field -> field.type().toString())
          .isEqualTo(samples.stream().map(sample -> sample[1]).toList());
      assertMasksAndTexts(pipeline, columns);
      pipeline.assertVerified();
    }
  }

  @ParameterizedTest
  @EnumSource
  void randomValuesInTheLogPrintAsTheServerPrintsThem(Flavor flavor) throws SQLException {
    Random random = new Random(1);
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.step(
          "CREATE TABLE t (id int PRIMARY KEY, d double, f float, j json, n decimal(50,13), m"
              + " decimal(18,9), t time(3), s timestamp(5) NULL)");
      pipeline.step(
          IntStream.range(0, 500)
              .mapToObj(
                  id -> {
                    double real =
                        id % 2 == 0
                            ? Double.longBitsToDouble(random.nextLong() >>> 2)
                            : random.nextInt(2000) * Math.pow(10, random.nextInt(44) - 22);
                    String exact = String.format(Locale.ROOT, "%.17e", real);
                    return String.format(
                        Locale.ROOT,
                        "(%d, %s, %s, JSON_ARRAY(%2$s), %s, %s, SEC_TO_TIME(%s),"
                            + " FROM_UNIXTIME(%s))",
                        id,
                        exact,
                        (double) (random.nextFloat() * 1000),
                        new BigDecimal(new BigInteger(random.nextInt(160), random), 13)
                            .multiply(BigDecimal.valueOf(1 - id % 3))
                            .toPlainString(),
                        BigDecimal.valueOf(random.nextLong() >> (5 + random.nextInt(58)), 9)
                            .toPlainString(),
                        BigDecimal.valueOf(random.nextInt() >> random.nextInt(30), 3)
                            .toPlainString(),
                        BigDecimal.valueOf(100_000 + random.nextLong(2_000_000_000L * 100_000), 5)
                            .toPlainString());
                  })
              .collect(joining(", ", "INSERT INTO t VALUES ", "")));
      assertThat(pipeline.log()).as("the rows came from the log").doesNotContain("Copying");
      assertThat(pipeline.lake().table(pipeline.inLake("t")).schema().findType("n"))
          .hasToString("string");
    }
  }

  @ParameterizedTest
  @EnumSource
  void everyCharacterSetIsReadAsTheServerReadsIt(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      List<String> sets =
          JdbcRows.lines(
              pipeline.session(),
              "SELECT CHARACTER_SET_NAME FROM information_schema.CHARACTER_SETS WHERE"
                  + " CHARACTER_SET_NAME <> 'binary'");
      String values = each(sets, i -> ", CONVERT(@text USING " + sets.get(i) + ")");
      pipeline.sql("SET sql_mode = '', @text = 'a~[\\\\ éßž €Яα שع ก ა ա 東京表ｱ 한 丂🙂'");
      pipeline.step(
          """
          CREATE TABLE t (id int PRIMARY KEY%s); INSERT INTO t VALUES (1%s);
          CREATE TABLE odd (k varchar(4) CHARACTER SET cp932 COLLATE cp932_bin PRIMARY KEY, v varchar(4) CHARACTER SET cp1250, u varchar(4) CHARACTER SET ucs2)
          """
              .formatted(
                  each(sets, i -> ", in_%s text CHARACTER SET %1$s".formatted(sets.get(i))),
                  values));
      // Two codes of one character, a byte that has none, and half a surrogate pair.
      pipeline.sql(
          "INSERT INTO t VALUES (2"
              + values
              + "); INSERT INTO odd VALUES (X'81E0', X'61', X'0061'), (X'8790', X'6181', X'D800')");
      pipeline.sync();

      pipeline.assertEqual("t");
      assertThat(
              pipeline.query(
                  "SELECT k, v, element_at(_rescued, 'k'), element_at(_rescued, 'v'),"
                      + " element_at(_rescued, 'u') FROM $.odd"))
          .containsExactlyInAnyOrder("≒|a|null|null|null", "≒|a\uFFFD|0x8790|0x6181|0xd800");
      pipeline.assertVerified();
    }
  }

  private static void assertMasksAndTexts(MySqlPipeline pipeline, String columns) {
    for (String table : List.of("masked", "texts")) {
      assertThat(
              pipeline.query(
                  "SELECT -id%s FROM $.%s WHERE id < 0 ORDER BY 1".formatted(columns, table)))
          .hasSize(9)
          .isEqualTo(
              pipeline.query(
                  "SELECT id%s FROM $.%s WHERE id > 0 ORDER BY 1".formatted(columns, table)));
    }
    assertThat(pipeline.query("SELECT c9, c21, c29, c35 FROM $.masked WHERE id = -2"))
        .containsExactly(
            pipeline.value(
                "SELECT SHA2(c9, 256), SHA2(c21, 256), SHA2(c29, 256), SHA2(c35, 256) FROM t"
                    + " WHERE id = 2"));
    assertThat(pipeline.lake().fieldIds(pipeline.inLake("masked"))).doesNotContainKey("_rescued");
    assertThat(pipeline.query("SELECT c21, c25, c35 FROM $.texts WHERE id = -1"))
        .containsExactly("0000-00-00|-838:59:59|0x01000000");
    assertThat(pipeline.query("SELECT CAST(c21 AS varchar), c25 FROM $.t WHERE id = -1"))
        .containsExactly("0001-01-01|null");
  }

  private static String each(List<?> list, IntFunction<String> text) {
    return IntStream.range(0, list.size()).mapToObj(text).collect(joining());
  }
}
