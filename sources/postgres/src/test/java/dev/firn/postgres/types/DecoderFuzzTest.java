package dev.firn.postgres.types;

import static dev.firn.columnar.batch.ChangeBatch.Operation.INSERT;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.types.PostgresType.Kind;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.testing.BatchRows;
import dev.firn.source.testing.ByteMutations;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Any bytes are either refused with an {@link IllegalArgumentException} or read as the value that
 * the JDK makes of them, whatever lies around them. An input's first byte picks the column, its
 * second the form, and the rest is the value.
 */
class DecoderFuzzTest {
  private static final int TEXT = 0;
  private static final int ARRAY = 1;
  private static final int FASTEST = 2;
  private static final int FORMS = 3;

  private record Column(Kind kind, Type target) {}

  private static final List<Column> COLUMNS = columns();

  @Test
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void changedSamplesAreReadRightOrRefused() {
    ByteMutations.check(seeds(), 20_000, DecoderFuzzTest::check);
  }

  /** Off by default, as Jazzer would instrument every other test in this JVM too. */
  @EnabledIfEnvironmentVariable(named = "JAZZER_FUZZ", matches = "1")
  @MethodSource("seeds")
  @FuzzTest(maxDuration = "30s")
  void anyBytesAreReadRightOrRefused(byte[] input) {
    check(input);
  }

  static List<byte[]> seeds() {
    List<byte[]> seeds = new ArrayList<>();
    for (int column = 0; column < COLUMNS.size(); column++) {
      Kind kind = COLUMNS.get(column).kind;
      for (String text : texts(kind).split("\\|", -1)) {
        seeds.add(input(column, TEXT, text));
        seeds.add(
            input(column, ARRAY, "{NULL,\"" + text.replace("\\", "\\\\") + "\"," + text + "}"));
      }
      for (String hex : binaries(kind).split(" ", -1)) {
        seeds.add(input(column, FASTEST, new String(HexFormat.of().parseHex(hex), ISO_8859_1)));
      }
    }
    return seeds;
  }

  private static void check(byte[] input) {
    if (input == null || input.length < 2) {
      return;
    }
    Column column = COLUMNS.get((input[0] & 0xff) % COLUMNS.size());
    int form = (input[1] & 0xff) % FORMS;
    byte[] value = Arrays.copyOfRange(input, 2, input.length);
    if (column.kind == Kind.NUMERIC && form == FASTEST && isAstronomical(value)) {
      return;
    }
    PostgresType source = new PostgresType(column.kind, -1, form == ARRAY ? ',' : 0);
    Type target = form == ARRAY ? Types.ListType.ofOptional(50, column.target) : column.target;
    Projection.Output output =
        new Projection.Output(new SourceColumn(1, "c0", "", target, true, false), target, null, 0);
    Function<ColumnWriter, PostgresColumnDecoder> decoder =
        writer ->
            form == FASTEST
                ? PostgresColumnDecoder.preferBinary(source, writer)
                : PostgresColumnDecoder.ofText(source, writer);
    boolean binary =
        form == FASTEST
            && column.kind != Kind.OID
            && column.kind != Kind.OTHER
            && (column.kind != Kind.NUMERIC || target instanceof Types.DecimalType);

    String raw = new String(value, ISO_8859_1);
    Optional<List<@Nullable Object>> expected =
        (binary ? BinaryOracle.print(column.kind, value) : Optional.of(raw))
            .flatMap(text -> TextOracle.read(target, text).map(reading -> row(reading, text)));
    for (String around : List.of("", "1111111111111111")) {
      assertEquals(
          expected,
          decode(decoder, output, (around + raw + around).getBytes(ISO_8859_1), around.length()),
          () -> column + (binary ? " from binary" : " from the text " + raw));
    }
  }

  /** A few bytes can stand for a sound number of 131,072 digits, which only slows the search. */
  private static boolean isAstronomical(byte[] numeric) {
    return numeric.length >= 4 && Math.abs(numeric[2]) > 1;
  }

  private static List<@Nullable Object> row(TextOracle.Reading reading, String text) {
    return Arrays.asList(
        INSERT, reading.value(), reading.exact() ? null : Map.of("c0", TextOracle.utf8(text)));
  }

  /** The middle one of three rows, whose neighbours must stay empty; or nothing if refused. */
  private static Optional<List<@Nullable Object>> decode(
      Function<ColumnWriter, PostgresColumnDecoder> decoder,
      Projection.Output output,
      byte[] bytes,
      int margin) {
    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch = ChangeBatch.standalone(List.of(output.type()), allocator)) {
      ColumnWriter writer =
          RowBatcher.ofCopy(List.of(output), Integer.MAX_VALUE, () -> batch, full -> full)
              .column(0);
      batch.endRow(INSERT);
      try {
        decoder.apply(writer).decode(bytes, margin, bytes.length - margin);
      } catch (IllegalArgumentException refused) {
        return Optional.empty();
      }
      batch.endRow(INSERT);
      batch.endRow(INSERT);
      List<List<@Nullable Object>> rows = BatchRows.of(batch);
      assertEquals(Arrays.asList(INSERT, null, null), rows.get(0));
      assertEquals(Arrays.asList(INSERT, null, null), rows.get(2));
      return Optional.of(rows.get(1));
    }
  }

  private static List<Column> columns() {
    List<Column> columns = new ArrayList<>();
    for (Kind kind : Kind.values()) {
      columns.add(new Column(kind, new PostgresType(kind, -1, (char) 0).icebergType()));
    }
    for (String type : List.of("decimal(12,2)", "decimal(18,18)", "decimal(19,0)", "int", "long")) {
      columns.add(new Column(Kind.NUMERIC, Types.fromPrimitiveString(type)));
    }
    return columns;
  }

  private static String texts(Kind kind) {
    return switch (kind) {
      case BOOL -> "t|f";
      case INT2, INT4, INT8, OID -> "-17|2147483647|-9223372036854775808";
      case FLOAT4, FLOAT8 -> "1.5|-1.1754944e-38|NaN|-Infinity";
      case NUMERIC -> "-1234.565|0.000000000000000001|999999999999999999|NaN";
      case DATE -> "2024-02-29|0001-12-31 BC|5874897-12-31|infinity";
      case TIME -> "23:59:59.999999|24:00:00|01:02:03.4";
      case TIMESTAMP -> "2024-02-29 12:34:56.789|294276-12-31 23:59:59.999999|-infinity";
      case TIMESTAMPTZ -> "1883-11-18 12:03:57-04:56:02|4714-11-24 00:00:00+00 BC|infinity";
      case UUID -> "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
      case BYTEA -> "\\x|\\x00ff10";
      case TEXT, VARCHAR, BPCHAR, OTHER -> "some words";
    };
  }

  private static String binaries(Kind kind) {
    return switch (kind) {
      case BOOL -> "01";
      case INT2 -> "8001";
      case INT4, FLOAT4, DATE -> "00002279 7fffffff 80000000";
      case INT8, FLOAT8, TIME, TIMESTAMP, TIMESTAMPTZ ->
          "000000141dd76000 0000000000012345 7fffffffffffffff 8000000000000000";
      case NUMERIC ->
          "000200004000000204d215e0 0001fffb000000120064 00000000c0000000"
              + " 00030002000000000063270f0001";
      case UUID -> "a0eebc999c0b4ef8bb6d6bb9bd380a11";
      case OID, BYTEA, TEXT, VARCHAR, BPCHAR, OTHER -> "3132";
    };
  }

  private static byte[] input(int column, int form, String value) {
    return ("" + (char) column + (char) form + value).getBytes(ISO_8859_1);
  }
}
