package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.concurrent.RequestLimit;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.catalog.Namespace;
import org.junit.jupiter.api.Test;

/** A REST catalog that answers 429, or takes its time. */
class ThrottledCatalogTest {
  @Test
  void aThrottledRequestIsRepeatedAndACommitIsAppliedOnce() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      PostgresPipeline pipeline = site.pipeline;
      pipeline.sql(
          "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
      pipeline.sync();
      pipeline.sql("INSERT INTO t VALUES (3, 'c')");
      site.rest.takeRequests();
      Set<String> refused = ConcurrentHashMap.newKeySet();
      site.rest.failBefore(
          request -> request.matches("(GET|POST) .*/t") && refused.add(request) ? 429 : 0);
      // A gateway may throttle the reply to a commit that the catalog has applied.
      site.rest.failAfter(request -> request.matches("POST .*/t") ? 429 : 0);

      pipeline.sync();

      assertThat(refused).hasSize(2);
      assertThat(site.rest.takeRequests())
          .filteredOn(request -> request.matches("POST .*/t"))
          .hasSize(3);
      assertThat(pipeline.lake().history("t")).hasSize(2);
      assertThat(pipeline.lake().query("SELECT v FROM t")).containsExactlyInAnyOrder("a", "b", "c");
      assertKeepsToTheLimit(site);
    }
  }

  private static void assertKeepsToTheLimit(CatalogKind.Deployment site) {
    AtomicInteger inFlight = new AtomicInteger();
    AtomicInteger peak = new AtomicInteger();
    Lake lake = site.pipeline.lake().open();
    site.rest.failBefore(
        request -> {
          peak.accumulateAndGet(inFlight.incrementAndGet(), Math::max);
          LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
          inFlight.decrementAndGet();
          return 0;
        });

    ParallelTasks.forEach(
        Collections.nCopies(90, Namespace.of("public")), 90, lake.namespaces()::namespaceExists);

    assertThat(peak).hasValueBetween(2, RequestLimit.MAX_REQUESTS / 2);
  }
}
