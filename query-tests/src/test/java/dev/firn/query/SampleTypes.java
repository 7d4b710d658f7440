package dev.firn.query;

import static dev.firn.query.SampleType.among;
import static dev.firn.query.SampleType.of;
import static java.util.stream.Collectors.joining;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Stream;

/** Samples of every built-in type, and of each kind of type that users and extensions define. */
final class SampleTypes {
  static final String DEFINITIONS =
      """
      CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
      CREATE TYPE mood AS ENUM ('fine', '', 'NULL', 'a "b", {c}\\');
      CREATE TYPE pair AS (n numeric, note text, at timestamptz, moods mood[]);
      CREATE TYPE float_range AS RANGE (subtype = float8);
      CREATE DOMAIN price AS numeric(9,2);
      CREATE DOMAIN net_price AS price;
      CREATE DOMAIN moment AS timestamptz;
      CREATE DOMAIN label AS text;
      CREATE DOMAIN scores AS int[];
      """;

  private static final List<String> LATIN1_PIECES =
      List.of(
          "a", "Z", "0", " ", "\t", "\n", "\r", "\\", "\"", "'", ",", ";", "{", "}", "(", ")",
          "\\N", "NULL", "\\x00", "\u0001", "\u007f", "é", "ß", "\u00a0", "ÿ");
  private static final List<String> WIDE_PIECES =
      List.of("€", "雪", "\ud83c\udf28", "\u2028", "\ufeff", "\ufffd", "e\u0301", "ı");

  private final List<String> pieces = new ArrayList<>(LATIN1_PIECES);

  SampleTypes(PostgresTestDatabase database) {
    if (database.value("SHOW server_encoding").equals("UTF8")) {
      pieces.addAll(WIDE_PIECES);
    }
  }

  List<SampleType> all() {
    return Stream.of(numbers(), times(), texts(), ranges(), others(), internals(), defined())
        .flatMap(List::stream)
        .toList();
  }

  static SampleType numeric(int precision, int scale) {
    BigDecimal most = new BigDecimal(BigInteger.TEN.pow(precision).subtract(BigInteger.ONE), scale);
    return of(
        "numeric(" + precision + "," + scale + ")",
        random -> digits(random, 1 + random.nextInt(precision), scale),
        most.toPlainString(),
        most.negate().toPlainString(),
        most.ulp().negate().toPlainString(),
        "0",
        "NaN");
  }

  private static List<SampleType> numbers() {
    return List.of(
        among("bool", "t", "f"),
        of("int2", random -> "" + (short) random.nextInt(), "-32768", "32767", "0", "-1"),
        of("int4", random -> "" + random.nextInt(), "-2147483648", "2147483647", "0"),
        of("int8", random -> "" + random.nextLong(), "" + Long.MIN_VALUE, "" + Long.MAX_VALUE, "0"),
        of("oid", random -> "" + random.nextLong(1L << 32), "0", "4294967295"),
        of(
            "float4",
            random -> "" + Float.intBitsToFloat(random.nextInt()),
            words("NaN Infinity -Infinity -0 0.1 1e-45 3.4028235e38 7.038531e-26")),
        of(
            "float8",
            random -> "" + Double.longBitsToDouble(random.nextLong()),
            words("NaN Infinity -Infinity -0 0.1 5e-324 1.7976931348623157e308 2e23")),
        of(
            "numeric",
            random -> digits(random, 1 + random.nextInt(45), random.nextInt(-4, 16)),
            words(
                "NaN Infinity -Infinity 0 0.0000000000000 1.500 0.0000000005 -0.0000000015 1e29"
                    + " 1e-400 99999999999999999999999999999.9999999995 9223372036.854775808"
                    + " 1e1000")),
        numeric(39, 0),
        numeric(200, 100),
        of(
            "money",
            random -> digits(random, 15, 2),
            "92233720368547758.07",
            "-92233720368547758.08"));
  }

  private static List<SampleType> times() {
    String[] timestamps =
        """
        infinity
        -infinity
        4714-11-24 00:00:00+00 BC
        0001-12-31 23:59:59.999999+00 BC
        0001-01-01 00:00:00+00
        1582-10-10 12:00:00+00
        1883-11-18 12:03:57-04:56:02
        1969-12-31 23:59:59.999999+00
        2021-03-14 02:30:00-05
        2021-11-07 01:30:00-04
        2021-11-07 01:30:00-05
        9999-12-31 23:59:59.999999+00
        10000-01-01 00:00:00+00
        73326-09-11 20:14:45.247+00
        73326-09-11 20:14:45.247001+00
        73326-09-11 20:14:45.248+00
        294247-01-10 04:00:53.775807+00
        294247-01-10 04:00:54.775807+00
        294276-12-31 23:59:59.999999+00\
        """
            .split("\n");
    SampleType timestamp = of("timestamp", random -> day(random, " " + clock(random)), timestamps);
    return List.of(
        of(
            "date",
            random -> day(random, ""),
            "infinity",
            "-infinity",
            "4714-11-24 BC",
            "0001-02-29 BC",
            "0001-01-01",
            "1582-10-04",
            "1582-10-10",
            "1582-10-15",
            "1969-12-31",
            "10000-01-01",
            "5874897-12-31"),
        of("time", SampleTypes::clock, words("00:00 24:00 23:59:59.999999 00:00:10 10:00:00.1")),
        of("timetz", random -> clock(random) + "-03:30", "24:00-15:59", "00:00+15:59:59"),
        timestamp,
        timestamp.as("timestamptz"),
        timestamp.as("moment"),
        of("timestamp(0)", random -> day(random, " " + clock(random)), "1999-12-31 23:59:59.5"),
        of(
            "interval",
            random ->
                "%s months %s days %s microseconds"
                    .formatted(random.nextInt(-99, 99), random.nextInt(-99, 99), random.nextInt()),
            "0",
            "178000000 years",
            "-1 year +2 days -00:00:00.000001",
            "-1 day +1 hour",
            "720 hours"));
  }

  private List<SampleType> texts() {
    SampleType text =
        of("text", this::text, "", " ", "NULL", "null", "\\N", "\\.", "a\\\"b", "{}", "trailing ");
    SampleType json =
        of(
            "json",
            random -> "{\"k\": [%s, %s]}".formatted(jsonString(text(random)), random.nextDouble()),
            "null",
            "\"\"",
            " {\"a\": 1,\n\"a\": 2} ",
            "1e400",
            "\"\\u00e9\\\\\\/\"");
    return List.of(
        text,
        text.as("varchar"),
        text.as("varchar(5)"),
        text.as("char(7)"),
        text.as("name"),
        text.as("citext"),
        text.as("label"),
        text.as("refcursor"),
        among("\"char\"", "a", "", "\\", "\"", " "),
        of("bytea", random -> "\\x" + hex(random), "\\x", "\\x00", "\\x5c78", "\\xff00ff"),
        json,
        json.as("jsonb"),
        among("jsonpath", "$", "strict $.a[*] ? (@ > 1.50 && @.\"b c\" like_regex \"^\\\\d\")"),
        among("xml", "", "<a b='&quot;'> é&amp;\n</a>", "text <b/><!-- c -->"),
        among("tsvector", "", "a:1A,2 'b c':3 'it''s' 'back\\\\slash'"),
        among("tsquery", "a & !(b | 'c d':*AB) <2> e", "'it''s'"));
  }

  private static List<SampleType> ranges() {
    List<SampleType> ranges =
        List.of(
            among("int4range", "empty", "(,)", "[-2147483648,5]"),
            among("int8range", "empty", "(1,9223372036854775807)"),
            among("numrange", "[1.50,1.50]", "(-Infinity,NaN)", "(,1e-30]"),
            among("daterange", "[0044-03-15 BC,infinity]", "[2020-02-01,2020-03-04]"),
            among("tsrange", "[-infinity,1582-10-10 01:02:03.000004)", "empty"),
            among("tstzrange", "[2021-11-07 01:30-04,2021-11-07 01:30-05]", "(,)"),
            among("float_range", "[0.1,0.30000000000000004)", "empty"));
    Stream<SampleType> multiranges =
        ranges.stream()
            .map(
                range ->
                    among(
                        range.declared().replace("range", "multirange"),
                        "{}",
                        "{" + range.edges().get(0) + "}",
                        "{" + String.join(",", range.edges()) + "}"));
    return Stream.concat(ranges.stream(), multiranges).toList();
  }

  private static List<SampleType> others() {
    return List.of(
        of(
            "uuid",
            random -> new UUID(random.nextLong(), random.nextLong()).toString(),
            new UUID(0, 0).toString(),
            new UUID(-1, -1).toString()),
        among("bit(3)", "000", "101"),
        of("varbit", random -> Long.toBinaryString(random.nextLong()), "", "0", "000000001"),
        among("inet", "192.0.2.1", "192.0.2.1/24", "::ffff:192.0.2.1", "2001:db8::1/64"),
        among("cidr", "192.0.2.1/32", "0.0.0.0/0", "2001:db8::/32"),
        among("macaddr", "08:00:2b:01:02:03"),
        among("macaddr8", "08:00:2b:01:02:03:04:05"),
        of("point", SampleTypes::point, "(NaN,-0)", "(1e308,Infinity)"),
        among("line", "{0.1,-1,0.30000000000000004}"),
        of("lseg", random -> point(random) + "," + point(random), "(0,0),(0,0)"),
        of("box", random -> point(random) + "," + point(random), "(0,0),(1,1)"),
        of("path", random -> "[" + point(random) + "," + point(random) + "]", "((0,0),(1,1))"),
        of("polygon", random -> point(random) + ",(0,0)," + point(random), "((0,0))"),
        of("circle", random -> "<" + point(random) + ",0.1>", "<(0,0),0>"));
  }

  private static List<SampleType> internals() {
    return List.of(
        among("pg_lsn", "0/0", "FFFFFFFF/FFFFFFFF"),
        among("tid", "(0,0)", "(4294967295,65535)"),
        among("xid", "0", "4294967295"),
        among("cid", "0", "4294967295"),
        among("xid8", "0", "18446744073709551615"),
        among("pg_snapshot", "10:20:10,14", "1:1:"),
        among("txid_snapshot", "10:20:10,14", "1:1:"),
        among("int2vector", "1 -2 3", "7"),
        among("oidvector", "1 4294967295", "7"),
        among("aclitem", "postgres=r*w/postgres", "=r/postgres"),
        among("regclass", "pg_class", "information_schema.tables", "-"),
        among("regcollation", "\"C\""),
        among("regconfig", "english"),
        among("regdictionary", "simple"),
        among("regnamespace", "public"),
        among("regoper", "||/"),
        among("regoperator", "+(int4,int4)"),
        among("regproc", "now"),
        among("regprocedure", "abs(int4)"),
        among("regrole", "postgres"),
        among("regtype", "timestamptz", "int[]", "mood"));
  }

  private List<SampleType> defined() {
    return List.of(
        among("mood", "fine", "", "NULL", "a \"b\", {c}\\"),
        of(
            "pair",
            random ->
                "(1.50,%s,%s,{fine})".formatted(escaped(text(random)), day(random, " 01:02:03")),
            "(,,,)",
            "(NaN,\"\",infinity,{})"),
        numeric(9, 2).as("price"),
        numeric(9, 2).as("net_price"),
        among("scores", "{}", "{1,NULL}", "{{1},{2}}", "[2:2]={5}"),
        of("hstore", random -> escaped(text(random)) + "=>" + escaped(text(random)), "", "a=>NULL"),
        among("ltree", "", "top.science.astronomy"));
  }

  private String text(Random random) {
    return Stream.generate(() -> pieces.get(random.nextInt(pieces.size())))
        .limit(random.nextInt(12))
        .collect(joining());
  }

  private static String escaped(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  private static String jsonString(String text) {
    return escaped(text)
        .codePoints()
        .mapToObj(
            c -> c < ' ' ? "\\u" + HexFormat.of().toHexDigits((char) c) : Character.toString(c))
        .collect(joining());
  }

  private static String hex(Random random) {
    byte[] bytes = new byte[random.nextInt(40)];
    random.nextBytes(bytes);
    return HexFormat.of().formatHex(bytes);
  }

  private static String digits(Random random, int count, int scale) {
    BigInteger whole = new BigInteger(4 * count + 8, random).mod(BigInteger.TEN.pow(count));
    return new BigDecimal(random.nextBoolean() ? whole : whole.negate(), scale).toPlainString();
  }

  private static String point(Random random) {
    return "(" + random.nextGaussian() + "," + random.nextGaussian() + ")";
  }

  private static String clock(Random random) {
    return LocalTime.ofNanoOfDay(random.nextLong(86_400_000_000L) * 1000).toString();
  }

  private static String day(Random random, String time) {
    int span = List.of(30_000, 2_400_000, 100_000_000).get(random.nextInt(3));
    LocalDate date = LocalDate.ofEpochDay(random.nextInt(-Math.min(span, 2_400_000), span));
    int year = date.getYear();
    return String.format(
        Locale.ROOT,
        "%04d-%02d-%02d%s%s",
        year > 0 ? year : 1 - year,
        date.getMonthValue(),
        date.getDayOfMonth(),
        time,
        year > 0 ? "" : " BC");
  }

  private static String[] words(String text) {
    return text.split(" ");
  }
}
