package dev.firn.source.column;

import static dev.firn.columnar.batch.ChangeBatch.Operation.BEFORE;
import static dev.firn.columnar.batch.ChangeBatch.Operation.INSERT;
import static dev.firn.columnar.batch.ChangeBatch.Operation.UPDATE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.RescuedNumber;
import dev.firn.source.table.Mask;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.testing.BatchRows;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ColumnWriterTest {
  private static final byte[] ABC = "abc".getBytes(UTF_8);
  private static final String ABC_SHA256 =
      "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  private static final long LAST_MICROS = 253_402_300_799_999_999L;

  /** A call, the value's text, and what a column of a type then holds and rescues. */
  record Call(Consumer<ColumnWriter> write, String text, String type, String held, boolean exact) {}

  static Stream<Call> calls() {
    String uuid = "00000000-0000-0001-0000-000000000002";
    return Stream.of(
        new Call(c -> c.writeBoolean(true), "true", "boolean", "true", true),
        new Call(c -> c.writeBoolean(true), "true", "int", "null", false),
        new Call(c -> c.writeLong(7), "7", "long", "7", true),
        new Call(c -> c.writeLong(7), "7", "decimal(4,2)", "7.00", true),
        new Call(c -> c.writeLong(7), "7", "date", "null", false),
        new Call(c -> c.writeLong(1L << 31), "2147483648", "int", "null", false),
        new Call(c -> c.writeFloat(1.5f), "1.5", "float", "1.5", true),
        new Call(c -> c.writeFloat(1.5f), "1.5", "double", "1.5", true),
        new Call(c -> c.writeDouble(Double.NaN), "NaN", "double", "NaN", true),
        new Call(c -> c.writeDouble(2.5), "2.5", "long", "2", false),
        new Call(c -> c.writeDecimal(150, 2), "1.50", "decimal(4,2)", "1.50", true),
        new Call(c -> c.writeDecimal(15, 1), "1.5", "decimal(4,2)", "1.50", true),
        new Call(c -> c.writeDecimal(-135, 3), "-0.135", "decimal(4,2)", "-0.14", false),
        new Call(c -> c.writeDecimal(10_000, 2), "100.00", "decimal(4,2)", "null", false),
        new Call(c -> c.writeDate(1), "1970-01-02", "date", "1", true),
        new Call(c -> c.writeTime(1000), "00:00:00.001", "time", "1000", true),
        new Call(c -> c.writeTime(86_400_000_000L), "PT24H", "time", "null", false),
        new Call(c -> c.writeTimestamp(0, true), "1970-01-01T00:00:00Z", "timestamptz", "0", true),
        new Call(
            c -> c.writeTimestamp(0, false), "1970-01-01T00:00:00", "timestamptz", "null", false),
        new Call(
            c -> c.writeTimestamp(Long.MAX_VALUE, true),
            "+294247-01-10T04:00:54.775807Z",
            "timestamptz",
            "" + LAST_MICROS,
            false),
        new Call(c -> c.writeInfinity(true), "-infinity", "date", "-719162", false),
        new Call(c -> c.writeUuid(1, 2), uuid, "uuid", uuid, true),
        new Call(c -> c.writeUtf8(ABC, 1, 3), "bc", "string", "bc", true),
        new Call(c -> c.writeUtf8(ABC, 1, 3), "bc", "long", "null", false),
        new Call(c -> c.writeBinary(ABC, 1, 3), "YmM=", "string", "YmM=", true),
        new Call(
            c -> c.writeObject(Arrays.asList(1L, null)),
            "[1,null]",
            "list<int>",
            "[1, null]",
            true),
        new Call(c -> c.writeObject(List.of(1L, "a")), "[1,\"a\"]", "list<int>", "null", false),
        new Call(c -> sql(c, "0.1250"), "0.1250", "decimal(4,2)", "0.12", false),
        new Call(c -> sql(c, "NaN"), "NaN", "long", "null", false),
        new Call(
            c -> sql(c, "1970-01-01 01:00:00.5+01"),
            "1970-01-01 01:00:00.5+01",
            "timestamptz",
            "500000",
            true));
  }

  @ParameterizedTest
  @MethodSource("calls")
  void aValueIsStoredOrRescuedWithItsText(Call call) {
    assertThat(row(output(call.type, null, false), call.write))
        .isEqualTo(call.held + "|" + (call.exact ? "null" : "{c0=" + call.text + "}"));
  }

  @ParameterizedTest
  @MethodSource("calls")
  void aMaskedColumnGetsOnlyTheHashOfThatText(Call call) {
    assertThat(row(output("string", Mask.SHA256, false), call.write))
        .isEqualTo(Mask.SHA256.newHasher().hash(call.text) + "|null");
  }

  @Test
  void aPrinterGivesTheTextOfABinaryForm() {
    Consumer<ColumnWriter> write =
        column ->
            column.write(
                (bytes, from, to, c) -> c.writeDecimal(25, 1),
                (bytes, from, to) -> "abc",
                new byte[1],
                0,
                1);
    assertThat(row(output("int", null, false), write)).isEqualTo("2|{c0=abc}");
    assertThat(row(output("string", Mask.SHA256, false), write)).isEqualTo(ABC_SHA256 + "|null");
  }

  @Test
  void aParsedListKeepsItsNearestElementsAndRescuesItsWholeText() {
    ValueParser list =
        (bytes, from, to, column) -> {
          column.startList();
          column.nextElement();
          column.writeDecimal(25, 1);
          column.nextElement();
          column.nextElement();
          column.writeLong(3);
          column.endList();
        };
    assertThat(row(output("list<int>", null, false), column -> column.write(list, ABC, 0, 3)))
        .isEqualTo("[2, null, 3]|{c0=abc}");
  }

  @Test
  void numbersInAStringHaveOneTextWhateverTheCall() {
    Projection.Output output = output("string", null, true);
    assertThat(row(output, column -> column.writeDecimal(15_000, 2))).isEqualTo("150|null");
    assertThat(row(output, column -> sql(column, "150.00"))).isEqualTo("150|null");
    assertThat(row(output, column -> column.writeUtf8(ABC, 0, 3))).isEqualTo("null|{c0=abc}");
  }

  @Test
  void onlyANumberThatIsNotKnownToBeADecimalMayBecomeADouble() {
    Projection.Output output = output("decimal(4,2)", null, false);
    BigDecimal number = new BigDecimal("0.125");
    Function<ChangeBatch, List<RescuedNumber>> numbers = ChangeBatch::rescuedNumbers;
    assertThat(written(output, column -> column.writeObject(number), numbers))
        .containsExactly(new RescuedNumber(0, "0.125", true));
    assertThat(written(output, column -> column.writeDecimal(number), numbers))
        .containsExactly(new RescuedNumber(0, "0.125", false));
    assertThat(written(output, column -> sql(column, "0.125"), numbers))
        .containsExactly(new RescuedNumber(0, "0.125", false));
  }

  @Test
  void nullUnchangedAndARescuedKeyDiffer() {
    Projection.Output output = output("long", null, false);
    assertThat(row(output, column -> column.writeObject(null))).isEqualTo("null|null");
    assertThat(row(output, ColumnWriter::markUnchanged)).isEqualTo(BatchRows.ABSENT + "|null");
    Consumer<ColumnWriter> key = ColumnWriter::avoidNulls;
    assertThat(row(output, key.andThen(column -> column.writeObject("x")))).isEqualTo("0|{c0=x}");
  }

  @Test
  void aFullBatchIsHandedOnButNeverBetweenAnOldKeyAndItsUpdate() {
    Projection.Output output = output("long", null, false);
    List<String> batches = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator();
        RowBatcher rows =
            RowBatcher.ofCopy(
                List.of(output),
                10,
                () -> ChangeBatch.standalone(List.of(output.type()), allocator),
                full -> {
                  batches.add(BatchRows.of(full).toString());
                  full.close();
                  return ChangeBatch.standalone(List.of(output.type()), allocator);
                })) {
      long value = 0;
      for (ChangeBatch.Operation operation : List.of(INSERT, BEFORE, UPDATE, INSERT)) {
        rows.startRow(null);
        rows.column(0).writeLong(value++);
        rows.endRow(operation, 5);
      }
      rows.flush();
      rows.flush();
    }
    assertThat(batches)
        .containsExactly(
            "[[INSERT, 0, null], [BEFORE, 1, null], [UPDATE, 2, null]]", "[[INSERT, 3, null]]");
  }

  private static void sql(ColumnWriter column, String text) {
    column.write(SqlTextParsers.of(column), text.getBytes(UTF_8), 0, text.length());
  }

  private static Projection.Output output(
      String typeName, @Nullable Mask mask, boolean numberText) {
    Type type = SourceColumn.parseType(typeName);
    return new Projection.Output(
        new SourceColumn(1, "c0", "", type, true, false), type, mask, 0, numberText);
  }

  /** The column's value and the rescued values. */
  private static String row(Projection.Output output, Consumer<ColumnWriter> write) {
    List<@Nullable Object> row = written(output, write, BatchRows::of).get(0);
    return row.get(1) + "|" + row.get(2);
  }

  private static <T> T written(
      Projection.Output output, Consumer<ColumnWriter> write, Function<ChangeBatch, T> result) {
    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch = ChangeBatch.standalone(List.of(output.type()), allocator)) {
      ColumnWriter column = new ColumnWriter(output);
      column.attach(batch);
      write.accept(column);
      batch.endRow(INSERT);
      return result.apply(batch);
    }
  }
}
