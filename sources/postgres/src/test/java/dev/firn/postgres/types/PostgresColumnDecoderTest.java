package dev.firn.postgres.types;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable.InitialValue;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Random;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What stands in a column for each text, which a comparison with the source cannot see. */
class PostgresColumnDecoderTest {
  @ParameterizedTest(name = "{1} as {0}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          decimal(4,2)  | 0.125                | 0.12                 | false
          decimal(4,2)  | -0.135               | -0.14                | false
          decimal(4,2)  | 1.500                | 1.50                 | true
          decimal(4,2)  | 99.995               | null                 | false
          decimal(4,2)  | NaN                  | null                 | false
          decimal(19,0) | 9223372036854775808  | 9223372036854775808  | true
          long          | -9223372036854775808 | -9223372036854775808 | true
          long          | 9223372036854775808  | null                 | false
          int           | 2147483648           | null                 | false
          int           | 2.5                  | 2                    | false
          int           | 3.000                | 3                    | true
          """)
  void numbersRoundHalfEvenOrAreLeftNull(String type, String text, String stored, boolean exact) {
    InitialValue value =
        decode(scalar(PostgresType.Kind.NUMERIC), Types.fromPrimitiveString(type), text);
    assertThat(String.valueOf(value.value())).isEqualTo(stored);
    assertThat(value.exact()).isEqualTo(exact);
  }

  @Test
  void datesAgreeWithTheIsoCalendarOverPostgresWholeRange() {
    Random random = new Random(0);
    for (int i = 0; i < 2000; i++) {
      int day = random.nextInt(-2_440_588, i % 2 == 0 ? 3_000_000 : 2_145_042_905);
      assertThat(decode(scalar(PostgresType.Kind.DATE), PostgresValuePrinter.date(day)).value())
          .isEqualTo(day);
    }
    assertThat(PostgresValuePrinter.date(LocalDate.of(0, 2, 29).toEpochDay()))
        .isEqualTo("0001-02-29 BC");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          2020-01-01 00:00:00.5+05:30  | 2019-12-31 18:30:00.5+00      | true
          1883-11-18 12:03:57-04:56:02 | 1883-11-18 16:59:59+00        | true
          0001-01-01 00:00:00+01       | 0001-12-31 23:00:00+00 BC     | true
          73327-01-01 00:00:00+00      | 9999-12-31 23:59:59.999999+00 | false
          -infinity                    | 0001-01-01 00:00:00+00        | false
          """)
  void timestampsBecomeUtcOrTheNearestReadableYear(String text, String stored, boolean exact) {
    PostgresType type = scalar(PostgresType.Kind.TIMESTAMPTZ);
    InitialValue value = decode(type, text);
    assertThat(PostgresValuePrinter.print(type.icebergType(), value.value())).isEqualTo(stored);
    assertThat(value.exact()).isEqualTo(exact);
  }

  @Test
  void arraysTellNullFromItsNameAndHonourTheirDelimiter() {
    InitialValue value =
        decode(
            new PostgresType(PostgresType.Kind.OTHER, -1, ';'),
            "{NULL;\"NULL\";a,b;\"\";\"\\\";\\\\\"}");
    assertThat(value.value()).isEqualTo(Arrays.asList(null, "NULL", "a,b", "", "\";\\"));
  }

  @ParameterizedTest
  @CsvSource({
    "INT4, secret",
    "NUMERIC, 1e999999999",
    "DATE, secret",
    "TIME, secret",
    "UUID, secret"
  })
  void aTextOfAnotherTypeIsRefusedWithoutRepeatingIt(PostgresType.Kind kind, String text) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> decode(scalar(kind), text))
        .withMessageNotContaining(text);
  }

  private static PostgresType scalar(PostgresType.Kind kind) {
    return new PostgresType(kind, -1, (char) 0);
  }

  private static InitialValue decode(PostgresType type, String text) {
    return decode(type, type.icebergType(), text);
  }

  private static InitialValue decode(PostgresType type, Type target, String text) {
    SourceColumn column = new SourceColumn(1, "c", "", type.icebergType(), true, false);
    return PostgresColumnDecoder.initialValue(
        type, new Projection.Output(column, target, null, 0), text);
  }
}
