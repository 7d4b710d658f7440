package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.SQLException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;

/** A REST catalog that answers 429. */
class ThrottledCatalogTest {
@Test
void aThrottledRequestIsRepeatedAndACommitIsAppliedOnce() throws SQLException {
try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
PostgresPipeline pipeline = site.pipeline;
pipeline.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
pipeline.sync();
pipeline.sql("INSERT INTO t VALUES (3, 'c')");
site.rest.takeRequests();
Set<String> refused = ConcurrentHashMap.newKeySet();
site.rest.failBefore(request -> request.matches("(GET|POST) .*/t") && refused.add(request) ? 429 : 0);
// A gateway may throttle the reply to a commit that the catalog has applied.
site.rest.failAfter(request -> request.matches("POST .*/t") ? 429 : 0);

pipeline.sync();

assertThat(refused).hasSize(2);
assertThat(site.rest.takeRequests()).filteredOn(request -> request.matches("POST .*/t")).hasSize(3);
assertThat(pipeline.lake().history("t")).hasSize(2);
assertThat(pipeline.lake().query("SELECT v FROM t")).containsExactlyInAnyOrder("a", "b", "c");
}
}
}
