package dev.firn.engine.plan;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.table.SourceColumn;
import dev.firn.writer.table.StoredColumnReader.Cell;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RescuedNumbersTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          decimal(38,9)  | 0.00000000010                            | decimal(38,10)
          decimal(38,9)  | 1E-38                                    | decimal(38,38)
          decimal(38,9)  | 1E-39                                    | string
          decimal(38,9)  | 1E+29                                    | decimal(38,0)
          decimal(38,9)  | 100000000000000000000000000000.25        | decimal(38,2)
          decimal(38,9)  | 99999999999999999999999999999.9999999995 | string
          decimal(38,9)  | 1E+999999999                             | string
          decimal(38,30) | 100000000                                | decimal(38,9)
          long           | 0.1                                      | double
          long           | 0.12345678901234567891                   | decimal(38,20)
          long           | 9223372036854775809                      | decimal(38,9)
          int            | 0.5                                      | decimal(38,9)
          double         | 1234567890123456800                      | decimal(38,9)
          double         | 1E+400                                   | string
          list<decimal(38,9)> | {NULL,NaN,0.0000000001}             | list<decimal(38,10)>
          list<decimal(38,9)> | [null,"NaN",1E-11]                  | list<decimal(38,11)>
          """)
  void aNumberThatDoesNotFitCallsForAType(String before, String text, String after) {
    RequiredDigits digits =
        RescuedNumbers.digitsBeyond(RescuedNumbers.parse(text, type(before)), type(before));
    assertThat(digits.fitsIn(type(before))).isFalse();
    assertThat(digits.widen(type(before))).isEqualTo(type(after));
    assertThat(digits.fitsIn(type(after))).isTrue();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          decimal(38,9)       | NaN
          decimal(38,9)       | -Infinity
          decimal(38,9)       | 1.50000000000
          long                | many
          list<decimal(38,9)> | {{1E-20}}
          list<decimal(38,9)> | [0:0]={1E-20}
          list<decimal(38,9)> | {NaN,1}
          """)
  void whatNoOtherDecimalWouldHoldCallsForNone(String type, String text) {
    assertThat(RescuedNumbers.digitsBeyond(RescuedNumbers.parse(text, type(type)), type(type)))
        .isEqualTo(RequiredDigits.NONE);
  }

  @Test
  void aStringOfDigitsAmongNumbersIsNotTakenForARoundedNumber() {
    Type from = type("long");
    Type to = type("decimal(38,9)");
    BigDecimal zero = new BigDecimal("0E-9");
    assertThat(RescuedNumbers.convert(new Cell(8L, "7.5"), from, to, true))
        .isEqualTo(new Cell(new BigDecimal("7.500000000"), null));
    assertThat(RescuedNumbers.convert(new Cell(null, "7.5"), from, to, true))
        .isEqualTo(new Cell(null, "7.5"));
    // In a key, it leaves zero.
    assertThat(RescuedNumbers.convert(new Cell(0L, "12"), from, to, true))
        .isEqualTo(new Cell(zero, "12"));
    assertThat(RescuedNumbers.convert(new Cell(0L, "12"), from, type("string"), true))
        .isEqualTo(new Cell("12", "12"));
  }

  @Test
  void theFiniteElementsOfAListBecomeExactBesideARescuedOne() {
    List<BigDecimal> rounded = Arrays.asList(null, new BigDecimal("0E-9"));
    Cell cell =
        RescuedNumbers.convert(
            new Cell(rounded, "{NaN,0.0000000001}"),
            type("list<decimal(38,9)>"),
            type("list<decimal(38,10)>"),
            true);
    assertThat(requireNonNull(cell))
        .isEqualTo(new Cell(Arrays.asList(null, new BigDecimal("1E-10")), "{NaN,0.0000000001}"));
  }

  @Test
  void aValueThatTheNewTypeCannotHoldIsNeverConverted() {
    Cell large = new Cell(new BigDecimal("1E+25").setScale(9), null);
    assertThat(RescuedNumbers.convert(large, type("decimal(38,9)"), type("decimal(38,20)"), false))
        .isNull();
    assertThat(
            RescuedNumbers.convert(
                new Cell((1L << 53) + 1, null), type("long"), type("double"), false))
        .isNull();
  }

  private static Type type(String text) {
    return SourceColumn.parseType(text);
  }
}
