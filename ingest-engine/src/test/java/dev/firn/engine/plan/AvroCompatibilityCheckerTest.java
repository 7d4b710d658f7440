package dev.firn.engine.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.config.WriteMode;
import dev.firn.source.table.SourceColumn;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AvroCompatibilityCheckerTest {
  /** A column is its name, its type, and perhaps the words required and default. */
  @ParameterizedTest(name = "{0} to {1}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
                         | a int                  | true  | true
                         | a uuid required default | true  | true
                         | a int required         | false | true
          a int          |                        | true  | true
          a int required |                        | true  | false
          a int          | b int                  | true  | true
          a int required | b int required         | true  | false
          a int required | a int                  | true  | false
          a int          | a int required         | false | true
          a int          | a long                 | true  | false
          a long         | a int                  | false | true
          a float        | a double               | true  | false
          a int[]        | a long[]               | true  | false
          a int          | a int[]                | false | false
          a int          | a string               | false | false
          a int          | a date                 | false | false
          a timestamp    | a timestamptz          | false | false
          a decimal(6,2) | a decimal(12,2)        | true  | false
          a decimal(6,2) | a decimal(12,3)        | false | false
          """)
  void changesAreJudgedInEachDirection(String old, String now, boolean backward, boolean forward) {
    assertThat(accepts(SchemaCompatibility.BACKWARD, old, now)).isEqualTo(backward);
    assertThat(accepts(SchemaCompatibility.FORWARD, old, now)).isEqualTo(forward);
    assertThat(accepts(SchemaCompatibility.FULL, old, now)).isEqualTo(backward && forward);
  }

  private static boolean accepts(SchemaCompatibility mode, String old, String now) {
    TableRule rule =
        new TableRule(
            "*",
            null,
            List.of(),
            Map.of(),
            false,
            WriteMode.PLAIN,
            Set.of(),
            false,
            mode,
            Map.of(),
            "firn.yaml");
    return AvroCompatibilityChecker.checkColumn(column(old), column(now), rule).isEmpty();
  }

  private static SourceColumn column(String text) {
    if (text == null) {
      return null;
    }
    List<String> words = List.of(text.split(" "));
    String declared = words.get(1);
    Type element = Types.fromPrimitiveString(declared.replace("[]", ""));
    return new SourceColumn(
        1,
        words.get(0),
        declared,
        declared.endsWith("[]") ? Types.ListType.ofOptional(0, element) : element,
        !words.contains("required"),
        words.contains("default"));
  }
}
