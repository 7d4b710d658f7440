package dev.firn.benchmarks;

import static java.lang.Double.NaN;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.benchmarks.contenders.ContenderKind;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.workload.Phase;
import java.io.StringReader;
import java.util.List;
import java.util.stream.IntStream;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

class PhaseResultsTest {
  @Test
  void printsMediansBesideTheLimit() {
    PhaseResults results = new PhaseResults(Phase.COPY, 2_000_000);
    results.add(ContenderKind.LIMIT, new ProcessCost(1, NaN, NaN, NaN));
    results.add(ContenderKind.LIMIT, new ProcessCost(3, NaN, NaN, NaN));
    results.add(ContenderKind.FIRN_DIRECT, new ProcessCost(50, 7, 300 << 20, 1 << 20));
    results.add(ContenderKind.FIRN_DIRECT, new ProcessCost(4, 9, 100 << 20, 3 << 20));
    results.add(ContenderKind.FIRN_DIRECT, new ProcessCost(5, 8, 200 << 20, 2 << 20));

    assertThat(results.table().lines().map(PhaseResultsTest::cells))
        .containsExactly(
            "Rows copied: 2,000,000 | wall | CPU | peak RSS | written | rows/s | x limit",
            "Limit: COPY to nowhere | 2.00 s | n/a | n/a | n/a | 1,000,000 | 1.0",
            "Firn, reader: direct | 5.00 s | 8.00 s | 200 MB | 2.0 MB | 400,000 | 2.5");
  }

  @Test
  void judgesFirnOnlyWhereFlinkWasRight() {
    PhaseResults copy = race(Phase.COPY);
    PhaseResults changes = race(Phase.CHANGES);
    changes.markWrong(ContenderKind.FLINK, "lost a value");

    assertThat(
            ContenderComparison.targets(copy, changes).stream()
                .map(target -> cells(target.toString())))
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

  private static PhaseResults race(Phase phase) {
    PhaseResults results = new PhaseResults(phase, 1000);
    results.add(ContenderKind.FLINK, new ProcessCost(10, 1, 100, 1));
    results.add(ContenderKind.FIRN_DIRECT, new ProcessCost(2, 1, 60, 1));
    return results;
  }

  private static String cells(String line) {
    return line.strip().replaceAll(" {2,}", " | ");
  }
}
