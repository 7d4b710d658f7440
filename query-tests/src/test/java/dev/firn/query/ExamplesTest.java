package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.examples.support.CheckoutCommand;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * The two downstream jobs of {@code examples} stay equal to the source through every kind of
 * change.
 */
class ExamplesTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void theJavaJobAndTheSqlModelFollowTheSource() throws IOException {
    pipeline.settings(
        "maintenance: {retain: 1ms}\n"
            + "tables: [{match: public.orders, deletes: soft, metadata-columns: true}]");
    pipeline.sql(
        """
        CREATE TABLE orders (id bigint PRIMARY KEY, status text, total numeric(10,2), note text);
        INSERT INTO orders SELECT g, 'new', g * 1.25 FROM generate_series(1, 50) g;
        """);
    pipeline.sync();
    runAndCompare();

    pipeline.sql(
        "UPDATE orders SET status = 'paid' WHERE id % 3 = 0; DELETE FROM orders WHERE id < 8");
    pipeline.sync();
    pipeline.sql(
        "UPDATE orders SET id = 100, note = 'moved' WHERE id = 9; INSERT INTO orders VALUES (1,"
            + " 'back', 0.01)");
    pipeline.sync();
    assertThat(pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH)).isOne();
    runAndCompare();

    pipeline.sql(
        "DELETE FROM orders WHERE id > 40; UPDATE orders SET total = 7 WHERE id = 10; SELECT"
            + " pg_drop_replication_slot("
            + TransferWorkload.slot(pipeline)
            + ")");
    pipeline.engine().recopyAll();
    runAndCompare();
  }

  private void runAndCompare() throws IOException {
    assertThat(
            Examples.run("RevenueJob", pipeline.folder(), "lake", "revenue")
                .replace(' ', '|')
                .lines())
        .containsExactlyInAnyOrderElementsOf(
            pipeline.source().query("SELECT status, sum(total) FROM orders GROUP BY 1"));

    for (String statement :
        CheckoutCommand.resource(getClass(), "/dev/firn/examples/order_facts.sql")
            .strip()
            .split(";")) {
      pipeline.lake().execute(statement);
    }
    assertThat(
            pipeline
                .lake()
                .query(
                    "SELECT id, status, cents FROM mart.order_facts WHERE NOT deleted ORDER BY id"))
        .isEqualTo(
            pipeline
                .source()
                .query("SELECT id, status, (total * 100)::bigint FROM orders ORDER BY id"));
  }
}
