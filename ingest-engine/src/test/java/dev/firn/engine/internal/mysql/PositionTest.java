package dev.firn.engine.internal.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PositionTest {
  private static final String A = "aaaaaaaa-0000-0000-0000-000000000000";
  private static final String B = "bbbbbbbb-0000-0000-0000-000000000000";
  private static final Coordinates SOMEWHERE = new Coordinates("binlog.000001", 4);

  @Test
  void gtidSetsBehaveAsSets() {
    Random random = new Random(1);
    List<String> sources = List.of(A, A + ":tag", B);
    for (int round = 0; round < 500; round++) {
      List<Set<Begin>> models =
          Stream.generate(
                  () ->
                      Stream.generate(
                              () ->
                                  new Begin(
                                      sources.get(random.nextInt(3)),
                                      1,
                                      1 + random.nextInt(5),
                                      SOMEWHERE,
                                      0))
                          .limit(random.nextInt(25))
                          .collect(Collectors.toSet()))
              .limit(2)
              .toList();
      Progress left = of(models.get(0));
      Progress right = of(models.get(1));
      Set<Begin> both =
          models.get(0).stream().filter(models.get(1)::contains).collect(Collectors.toSet());

      assertThat(Progress.parse(left.toString(), false)).isEqualTo(left);
      assertThat(left.covers(right)).isEqualTo(models.get(0).containsAll(models.get(1)));
      assertThat(left.common(right)).isEqualTo(of(both));
      assertThat(models.get(1)).allMatch(gtid -> left.includes(gtid) == both.contains(gtid));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          binlog.1000000:4 | binlog.999999:900 | true  | binlog.999999:900
          0-1-7,1-1-2      | 0-2-5,1-1-3       | false | 0-2-5,1-1-2
          0-2-7            | 0-1-7             | false | 0-2-7
          0-1-7            | none              | true  | none
          1/0-1-1          | 0-1-7             | true  | 0-1-7
          1/0-1-9          | 2/binlog.000001:4 | false | 1/0-1-9
          """)
  void ordersTheOtherForms(String left, String right, boolean covers, String earliest) {
    assertThat(Position.parse(left, true).covers(Position.parse(right, true))).isEqualTo(covers);
    assertThat(Position.parse(left, true).earliest(Position.parse(right, true)))
        .hasToString(earliest);
  }

  private static Progress of(Set<Begin> gtids) {
    Progress set = Progress.parse("", false);
    for (Begin gtid : gtids) {
      set = set.plus(gtid, SOMEWHERE);
    }
    return set;
  }
}
