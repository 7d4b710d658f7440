package dev.firn.engine.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CompatibilityCheckerTest {
  private record Described(TableName name, String identity, List<SourceColumn> columns)
      implements SourceTable {
    @Override
    public List<Integer> key() {
      return List.of();
    }
  }

  /**
   * A column is its name, its type in the lake, and perhaps the words required and default. Where
   * the source's declaration says more, it follows the word "as".
   */
  @ParameterizedTest(name = "{0} to {1}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
                           | a int                   | true  | true
                           | a uuid required default | true  | true
                           | a int required          | true  | true
          a int            |                         | true  | true
          a int required   |                         | true  | false
          a int required default |                   | true  | true
          a int            | b int                   | true  | true
          a int required   | b int required          | true  | false
          a int required   | a int                   | true  | false
          a int            | a int required          | true  | true
          a int            | a long                  | true  | false
          a float          | a double                | true  | false
          a int            | a double                | true  | false
          a int            | a float                 | false | false
          a long           | a double                | false | false
          a boolean        | a int                   | true  | false
          a int            | a string                | true  | false
          a uuid           | a string                | true  | false
          a string         | a binary                | true  | true
          a int            | a date                  | false | false
          a date           | a timestamp             | true  | false
          a date           | a timestamptz           | true  | false
          a timestamp      | a timestamptz           | true  | false
          a time           | a timestamp             | false | false
          a list<int>      | a list<long>            | true  | false
          a list<date>     | a list<timestamp>       | true  | false
          a list<int>      | a string                | true  | false
          a int            | a list<int>             | false | false
          a decimal(6,2)   | a decimal(12,2)         | true  | false
          a decimal(8,2)   | a decimal(12,4)         | true  | false
          a decimal(8,2)   | a decimal(8,4)          | false | false
          a decimal(15,2)  | a double                | true  | false
          a decimal(16,2)  | a double                | false | false
          a decimal(9,0)   | a int                   | true  | false
          a decimal(10,0)  | a int                   | false | true
          a int            | a decimal(12,2)         | true  | false
          a int            | a decimal(11,2)         | false | false
          a long           | a decimal(19,0)         | true  | false
          a long           | a decimal(18,0)         | false | true
          a int as smallint         | a decimal(7,2)                   | true  | false
          a long as int unsigned    | a decimal(12,2)                  | true  | false
          a long as int unsigned    | a int                            | false | true
          a decimal(20,12)          | a decimal(38,9) as numeric       | true  | false
          a decimal(38,9)           | a decimal(38,9) as numeric       | true  | false
          a list<long>              | a list<decimal(38,9)> as numeric[] | true | false
          a double                  | a decimal(38,9) as numeric       | false | false
          a decimal(10,2)           | a string as decimal(65,30)       | true  | false
          a string as numeric(65,30) | a string as text                | true  | false
          a string as numeric(65,30) | a string as numeric(65,2)       | false | false
          a string as varchar(50)   | a string as varchar(20)          | true  | true
          """)
  void changesAreJudgedInEachDirection(String old, String now, boolean backward, boolean forward) {
    assertThat(accepts(SchemaCompatibility.BACKWARD, old, now)).isEqualTo(backward);
    assertThat(accepts(SchemaCompatibility.FORWARD, old, now)).isEqualTo(forward);
    assertThat(accepts(SchemaCompatibility.FULL, old, now)).isEqualTo(backward && forward);
    assertThat(accepts(SchemaCompatibility.NONE, old, now)).isTrue();
    if (old != null && now != null && !(old + now).contains("required")) {
      assertThat(accepts(SchemaCompatibility.BACKWARD, now, old)).as("undone").isEqualTo(forward);
    }
  }

  private static boolean accepts(SchemaCompatibility mode, String old, String now) {
    TableState state =
        new TableState(
            TableState.Status.LIVE,
            "",
            "1",
            TableFingerprint.NONE,
            columns(old).stream().map(column -> new TableState.Column(column, "", 1)).toList(),
            List.of());
    SourceTable table = new Described(new TableName("public", "t"), "1", columns(now));
    TableRule rule = TableRule.plain("*", null, mode, "firn.yaml");
    return new CompatibilityChecker(state, table, rule).findViolation().isEmpty();
  }

  private static List<SourceColumn> columns(String text) {
    if (text == null) {
      return List.of();
    }
    List<String> words = List.of(text.split(" "));
    return List.of(
        new SourceColumn(
            1,
            words.get(0),
            text.contains(" as ") ? text.split(" as ", 2)[1] : words.get(1),
            SourceColumn.parseType(words.get(1)),
            !words.contains("required"),
            words.contains("default")));
  }
}
