package dev.firn.mysql.internal.position;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MySqlPositionTest {
  private static final String A = "aaaaaaaa-0000-0000-0000-000000000000";
  private static final String B = "bbbbbbbb-0000-0000-0000-000000000000";
  private static final FileOffset SOMEWHERE = new FileOffset("binlog.000001", 4);

  @Test
  void gtidSetsBehaveAsSets() {
    Random random = new Random(1);
    List<String> sources = List.of(A, A + ":tag", B);
    for (int round = 0; round < 500; round++) {
      List<Set<BinlogTransaction>> models =
          Stream.generate(
                  () ->
                      Stream.generate(
                              () ->
                                  new BinlogTransaction(
                                      sources.get(random.nextInt(3)),
                                      1,
                                      1 + random.nextInt(5),
                                      SOMEWHERE,
                                      0))
                          .limit(random.nextInt(25))
                          .collect(Collectors.toSet()))
              .limit(2)
              .toList();
      BinlogOffset left = of(models.get(0));
      BinlogOffset right = of(models.get(1));
      Set<BinlogTransaction> both =
          models.get(0).stream().filter(models.get(1)::contains).collect(Collectors.toSet());

      assertThat(BinlogOffset.parse(left.toString(), false)).isEqualTo(left);
      assertThat(left.isAtOrAfter(right)).isEqualTo(models.get(0).containsAll(models.get(1)));
      assertThat(left.intersect(right)).isEqualTo(of(both));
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
    assertThat(MySqlPosition.parse(left, true).isAtOrAfter(MySqlPosition.parse(right, true)))
        .isEqualTo(covers);
    assertThat(MySqlPosition.parse(left, true).earliest(MySqlPosition.parse(right, true)))
        .hasToString(earliest);
  }

  private static BinlogOffset of(Set<BinlogTransaction> gtids) {
    BinlogOffset set = BinlogOffset.parse("", false);
    for (BinlogTransaction gtid : gtids) {
      set = set.plus(gtid, SOMEWHERE);
    }
    return set;
  }
}
