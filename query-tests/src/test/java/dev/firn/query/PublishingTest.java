package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.publish.PublishingState;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.feed.ChangeFeed;
import dev.firn.servers.LocalKafka;
import dev.firn.source.support.JsonTrees;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Instant;
import java.util.Map;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class PublishingTest {
  private static final String ORDERS =
      """
      CREATE TABLE orders (id bigint PRIMARY KEY, note text, total numeric(10,2));
      INSERT INTO orders VALUES (1, 'é"', 1.5), (2, NULL, 2);
      """;
  private static final String IMPATIENT =
      "properties: {max.block.ms: 1000, request.timeout.ms: 1000, delivery.timeout.ms: 1100}";

  private final LocalKafka kafka = SharedServers.kafka();
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final TopicReader orders = topic("orders");

  @Test
  void aSyncPublishesEachKindOfChangeOnce() {
    publish("");
    pipeline.sql(ORDERS);
    pipeline.sync();
    pipeline.sql(
        "UPDATE orders SET total = 'NaN' WHERE id = 1; DELETE FROM orders WHERE id = 2;"
            + " INSERT INTO orders VALUES (3, '', 0)");
    pipeline.sync();
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);
    pipeline.sync();

    String one = "{'id':1,'note':'é\\'','total':";
    assertThat(orders.values().stream().map(PublishingTest::essence))
        .containsExactly(
            "read {'id':1} null " + one + "'1.50'}",
            "read {'id':2} null {'id':2,'note':null,'total':'2.00'}",
            "update {'id':1} "
                + one
                + "'1.50','_rescued':null} "
                + one
                + "null,'_rescued':{'total':'NaN'}}",
            "delete {'id':2} {'id':2,'note':null,'total':'2.00','_rescued':null} null",
            "insert {'id':3} null {'id':3,'note':'','total':'0.00','_rescued':null}");
    Snapshot changes = pipeline.lake().snapshots("orders", "changes").get(0);
    var last = orders.records().get(4);
    JsonNode value = JsonTrees.parse(last.value());
    assertThat(last.key()).isEqualTo("{\"id\":3}");
    assertThat(value.get("table").asText()).isEqualTo("public.orders");
    assertThat(value.get("snapshot_id").asLong()).isEqualTo(changes.snapshotId());
    assertThat(Instant.parse(value.get("timestamp").asText()))
        .isEqualTo(changes.summary().get(CommittedPosition.SOURCE_TIME));
    assertThat(pipeline.lake().refs("orders"))
        .containsExactlyInAnyOrder("main", "firn-consumer-publish-" + pipeline.name());

    pipeline.sql("DELETE FROM orders WHERE id = 3; INSERT INTO orders VALUES (4, 'new', 4)");
    pipeline.recopy("public.orders");

    assertThat(orders.values().stream().skip(5).map(PublishingTest::essence))
        .as("a new copy gives only what differs")
        .containsExactly(
            "delete {'id':3} {'id':3,'note':'','total':'0.00','_rescued':null} null",
            "insert {'id':4} null {'id':4,'note':'new','total':'4.00','_rescued':null}");
  }

  @Test
  void operationsAndTablesChooseAndATableOfEventsHasNoKey() {
    pipeline.settings(
        "tables: [{match: public.log, mode: append}, {match: '*'}]\n"
            + block("operations: [delete, truncate], tables: [public.ord*, public.log]"));
    pipeline.sql(
        ORDERS
            + "CREATE TABLE other (id int PRIMARY KEY); CREATE TABLE log (id int PRIMARY KEY);"
            + " INSERT INTO other VALUES (1); INSERT INTO log VALUES (1)");
    pipeline.sync();
    pipeline.sql(
        "UPDATE orders SET total = 7; DELETE FROM orders WHERE id = 2; DELETE FROM other; TRUNCATE"
            + " log");
    pipeline.sync();

    assertThat(orders.values().stream().map(PublishingTest::essence))
        .containsExactly("delete {'id':2} {'id':2,'note':null,'total':'2.00'} null");
    assertThat(topic("log").values().stream().map(PublishingTest::essence))
        .containsExactly("truncate null null null");
    assertThat(topic("other").records()).isEmpty();
  }

  @Test
  void aServiceOutlastsItsBrokerAndTakesNewSettings() {
    kafka.createTopic(orders.name(), 3);
    pipeline.sql(ORDERS + "INSERT INTO orders SELECT g, 'n', g FROM generate_series(3, 300) g");
    String often = "commit: {interval: 50ms}\n";
    pipeline.settings(often + block("flush-interval: 20ms, batch-size: 7, " + IMPATIENT));
    IngestEngine engine = pipeline.engine();
    PublishingState state = engine.control().activity().publishing();
    try (BackgroundRun service = new BackgroundRun(engine)) {
      service.await("the rows are published", () -> state.recordsSent() >= 300);
      churn(service, engine.control(), 5);
      kafka.stop();
      try {
        churn(service, engine.control(), 3);
        service.await("the outage shows", () -> !state.failures().isEmpty());
        churn(service, engine.control(), 1);
        service.await("the backlog shows", () -> state.backlogCommits() >= 4);
        assertThat(state.oldestUnpublished()).isPresent();
        assertThat(engine.control().activity().failure()).isEmpty();
        assertThat(pipeline.log()).contains("Cannot publish to " + kafka.address());
      } finally {
        kafka.resume();
      }
      service.await(
          "it has caught up", () -> state.backlogCommits() == 0 && state.failures().isEmpty());
      assertThat(orders.rows())
          .containsExactlyInAnyOrderElementsOf(pipeline.source().query("SELECT * FROM orders"));

      pipeline.settings(often + block("topic-prefix: moved-" + pipeline.name()));
      engine.changeSettings(PipelineFile.load(pipeline.file(), Map.of()));
      pipeline.sql("INSERT INTO orders VALUES (0, 'last', 0)");
      TopicReader moved = new TopicReader("moved-" + orders.name());
      service.await("the new topic has it", () -> moved.rows().contains("0|last|0.00"));
    }
  }

  @Test
  void aSyncWithoutABrokerSucceedsAndTheNextStartsWhereItWouldHave() {
    pipeline.sql(ORDERS);
    try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"))) {
      pipeline.settings(
          "publish: {brokers: '127.0.0.1:%d', budget: 1ms}".formatted(silent.getLocalPort()));
      pipeline.sync();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    assertThat(pipeline.log()).contains("did not catch up within publish.budget");

    publish("");
    pipeline.sql("DELETE FROM orders WHERE id = 1");
    pipeline.sync();
    assertThat(
            orders.values().stream()
                .map(value -> value.get("op").asText() + value.get("key").get("id")))
        .containsExactly("read1", "read2", "delete1");
  }

  @Test
  void everySyncFinishesACommitHoweverSmallItsBudget() {
    kafka.createTopic(orders.name(), 1);
    publish("budget: 1ms");
    pipeline.sql(ORDERS + "INSERT INTO orders SELECT g, 'n', g FROM generate_series(3, 3000) g");
    pipeline.sync();
    assertThat(orders.rows())
        .containsExactlyInAnyOrderElementsOf(pipeline.source().query("SELECT * FROM orders"));

    pipeline.settings("");
    pipeline.sql("INSERT INTO orders VALUES (-1, 'first', 0)");
    pipeline.sync();
    pipeline.sql("INSERT INTO orders VALUES (-2, 'second', 0)");
    publish("budget: 1ms");
    pipeline.sync();
    assertThat(orders.rows()).contains("-1|first|0.00").doesNotContain("-2|second|0.00");
    assertThat(pipeline.log()).containsOnlyOnce("did not catch up within publish.budget");

    pipeline.sync();
    assertThat(orders.rows()).contains("-2|second|0.00");
    assertThat(orders.records()).hasSize(3002);
  }

  @Test
  void aTableThatCannotBePublishedIsLoudAndHoldsNoOtherBack() {
    publish("properties: {max.request.size: 2000}");
    pipeline.sql(
        ORDERS
            + "CREATE TABLE large (id int PRIMARY KEY, body text); CREATE TABLE lost (id int"
            + " PRIMARY KEY)");
    pipeline.sync();
    pipeline.settings("");
    pipeline.sql(
        "INSERT INTO lost VALUES (1); INSERT INTO large VALUES (1, repeat('x', 3000)); DELETE FROM"
            + " orders WHERE id = 1");
    pipeline.sync();
    Table lost = pipeline.lake().table("lost");
    lost.manageSnapshots().removeTag("firn-consumer-publish-" + pipeline.name()).commit();
    lost.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();

    publish("properties: {max.request.size: 2000}");
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("has expired")
        .hasMessageContaining(
            "firn changes public.lost --consumer publish-" + pipeline.name() + " --forget");
    assertThat(pipeline.log()).contains("Cannot publish public.large", "Raise max.request.size");
    assertThat(orders.rows()).containsExactly("2|null|2.00");

    ChangeFeed.of(lost).consumer("publish-" + pipeline.name()).forget();
    publish("");
    pipeline.sync();
    assertThat(topic("lost").rows()).containsExactly("1");
    assertThat(topic("large").rows()).containsExactly("1|" + "x".repeat(3000));
  }

  @Test
  void aBrokenLoginIsNeverShown() {
    publish(
        "properties: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: PLAIN, sasl.jaas.config:"
            + " 'org.apache.kafka.common.security.plain.PlainLoginModule required username=a"
            + " password=open sesame;'}");
    pipeline.sql(ORDERS);
    pipeline.sync();
    assertThat(pipeline.log()).contains("Cannot publish to").doesNotContain("sesame");
  }

  /** Commits changes to the same keys again and again. */
  private void churn(BackgroundRun service, PipelineControl control, int commits) {
    for (int i = 0; i < commits; i++) {
      long before = control.activity().commits().count();
      pipeline.sql(
          """
          BEGIN;
          UPDATE orders SET total = total + 1 WHERE id %% 2 = 0;
          DELETE FROM orders WHERE id %% 7 = %d;
          INSERT INTO orders SELECT g, 'back', 0 FROM generate_series(1, 100) g ON CONFLICT DO NOTHING;
          COMMIT;
          """
              .formatted(i));
      service.await("it is committed", () -> control.activity().commits().count() > before);
    }
  }

  private void publish(String keys) {
    pipeline.settings(block(keys));
  }

  private String block(String keys) {
    return "publish: {brokers: '%s', %s}".formatted(kafka.address(), keys);
  }

  private TopicReader topic(String table) {
    return new TopicReader(pipeline.name() + ".public." + table);
  }

  private static String essence(JsonNode value) {
    return "%s %s %s %s"
        .formatted(
            value.get("op").asText(), value.get("key"), value.get("before"), value.get("after"))
        .replace('"', '\'');
  }
}
