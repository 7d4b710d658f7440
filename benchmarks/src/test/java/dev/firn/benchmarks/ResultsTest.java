package dev.firn.benchmarks;

import static java.lang.Double.NaN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.StringReader;
import java.util.List;
import java.util.stream.IntStream;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

class ResultsTest {
  @Test
  void printsMediansBesideTheLimit() {
    Results results = new Results(Phase.COPY, 2_000_000);
    results.add(Entrant.LIMIT, new Cost(1, NaN, NaN, NaN));
    results.add(Entrant.LIMIT, new Cost(3, NaN, NaN, NaN));
    results.add(Entrant.FIRN_DIRECT, new Cost(50, 7, 300 << 20, 1 << 20));
    results.add(Entrant.FIRN_DIRECT, new Cost(4, 9, 100 << 20, 3 << 20));
    results.add(Entrant.FIRN_DIRECT, new Cost(5, 8, 200 << 20, 2 << 20));

    assertThat(results.table().lines().map(ResultsTest::cells))
        .containsExactly(
            "Rows copied: 2,000,000 | wall | CPU | peak RSS | written | rows/s | x limit",
            "Limit: COPY to nowhere | 2.00 s | n/a | n/a | n/a | 1,000,000 | 1.0",
            "Firn, reader: direct | 5.00 s | 8.00 s | 200 MB | 2.0 MB | 400,000 | 2.5");
  }

  @Test
  void judgesFirnOnlyWhereFlinkWasRight() {
    Results copy = race(Phase.COPY);
    Results changes = race(Phase.CHANGES);
    changes.markWrong(Entrant.FLINK, "lost a value");

    assertThat(Comparison.targets(copy, changes).stream().map(target -> cells(target.toString())))
        .containsExactly(
            "Copy, direct: times Flink's speed | 5.00 | at least 5: met",
            "Copy, direct: share of Flink's peak RSS | 0.60 | at most 0.5: missed");
    assertThat(changes.table()).contains("WRONG: lost a value");
  }

  @Test
  void drawsBarsInProportionToSpeed() throws Exception {
    NodeList bars =
        DocumentBuilderFactory.newDefaultInstance()
            .newDocumentBuilder()
            .parse(new InputSource(new StringReader(Chart.svg(List.of(race(Phase.COPY))))))
            .getElementsByTagName("rect");
    int flink = Integer.parseInt(((Element) bars.item(1)).getAttribute("width"));
    int firn = Integer.parseInt(((Element) bars.item(2)).getAttribute("width"));
    assertThat(firn).isPositive().isEqualTo(5 * flink);
  }

  @Test
  void aPercentileIsASampleThatSoManyDoNotExceed() {
    Samples samples = new Samples(IntStream.rangeClosed(1, 150).asDoubleStream());
    assertThat(IntStream.of(50, 99, 100).mapToObj(samples::percentile))
        .containsExactly(75.0, 149.0, 150.0);
  }

  private static Results race(Phase phase) {
    Results results = new Results(phase, 1000);
    results.add(Entrant.FLINK, new Cost(10, 1, 100, 1));
    results.add(Entrant.FIRN_DIRECT, new Cost(2, 1, 60, 1));
    return results;
  }

  private static String cells(String line) {
    return line.strip().replaceAll(" {2,}", " | ");
  }
}
