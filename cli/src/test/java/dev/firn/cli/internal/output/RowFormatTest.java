package dev.firn.cli.internal.output;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RowFormatTest {
  @ParameterizedTest
  @ValueSource(strings = {"=1+1", "+1", "-1+1", "-", "@SUM(A1)", "\tx", "  =1", "＝1"})
  void textThatASpreadsheetWouldRunIsGuardedInCellsAndHeaders(String text) {
    assertThat(csv(text, text, false)).isEqualTo("'" + text + "\n'" + text + "\n");
    assertThat(csv(text, text, true)).isEqualTo(text + "\n" + text + "\n");
  }

  @Test
  void theGuardGoesInsideTheQuotes() {
    assertThat(csv("v", "=A(\"x\",1)", false)).isEqualTo("v\n\"'=A(\"\"x\"\",1)\"\n");
    assertThat(csv("v", "-1\n+A1", false)).isEqualTo("v\n\"'-1\n+A1\"\n");
  }

  @Test
  void base64IsTextToo() {
    assertThat(csv("v", ByteBuffer.wrap(new byte[] {-8, 0, 0}), false)).isEqualTo("v\n'+AAA\n");
  }

  @Test
  void numbersAndHarmlessTextAreLeftAlone() {
    for (Object value :
        List.of(
            -5, -5L, -1.5e-30, Float.NEGATIVE_INFINITY, new BigDecimal("-0.10"), "-1.5", "a=b")) {
      assertThat(csv("v", value, false)).isEqualTo("v\n" + value + "\n");
    }
  }

  private static String csv(String column, Object value, boolean raw) {
    StringWriter text = new StringWriter();
    RowFormat.CSV
        .printer(List.of(column), raw, new PrintWriter(text))
        .print(new ArrayList<>(List.of(value)));
    return text.toString();
  }
}
