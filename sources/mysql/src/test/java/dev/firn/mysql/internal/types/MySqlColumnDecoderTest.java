package dev.firn.mysql.internal.types;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Mask;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.testing.BatchRows;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MySqlColumnDecoderTest {
  @ParameterizedTest(name = "{1} in a {0}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          date            | 1972-02-29           | 789                  | false
          date            | 1971-02-29           | -719162              | true
          date            | 0000-00-00           | -719162              | true
          datetime        | 2020-00-01 10:00:00  | -62135596800000000   | true
          timestamp(1)    | 1970-01-01 00:00:01.5 | 1500000             | false
          time            | 23:59:59             | 86399000000          | false
          time            | 24:00:00             | null                 | true
          time            | -01:00:00            | null                 | true
          time            | 100:00:00            | null                 | true
          bit(1)          | 1                    | true                 | false
          bigint unsigned | 18446744073709551615 | 18446744073709551615 | false
          float           | 0.10000000149011612  | 0.1                  | false
          """)
  void whatIcebergLacksIsRescuedWithTheServersText(
      String type, String text, String held, boolean rescued) {
    TextRow row = new TextRow(1);
    row.set(0, text);
    assertThat(decode(type, null, row))
        .isEqualTo(held + "|" + (rescued ? "{c0=" + text + "}" : "null"));
  }

  @Test
  void bytesThatUnicodeCannotExpressAreWhatIsRescuedAndMasked() {
    TextRow row = new TextRow(1);
    row.set(0, "?");
    row.keepOriginalBytes(0, new byte[] {(byte) 0x81}, 0, 1);
    assertThat(decode("text", null, row)).isEqualTo("?|{c0=0x81}");
    assertThat(decode("text", Mask.SHA256, row))
        .isEqualTo(Mask.SHA256.newHasher().hash("0x81") + "|null");
  }

  /** The column's value and the rescued values. */
  private static String decode(String declaredType, @Nullable Mask mask, TextRow row) {
    ColumnDefinition definition = new ColumnDefinition(declaredType, "", true, false, "");
    Type type = mask == null ? definition.icebergType() : Types.StringType.get();
    SourceColumn column = new SourceColumn(1, "c0", declaredType, type, true, false);
    List<Projection.Output> outputs = List.of(new Projection.Output(column, type, mask, 0));
    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch = ChangeBatch.standalone(List.of(type), allocator)) {
      RowBatcher rows = RowBatcher.ofCopy(outputs, Integer.MAX_VALUE, () -> batch, full -> full);
      new MySqlColumnDecoder(definition, rows.column(0)).decode(row, 0);
      rows.endRow(ChangeBatch.Operation.INSERT, 0);
      List<@Nullable Object> cells = BatchRows.of(batch).get(0);
      return cells.get(1) + "|" + cells.get(2);
    }
  }
}
