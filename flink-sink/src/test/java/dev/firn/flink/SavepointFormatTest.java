package dev.firn.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.flink.internal.state.Committable;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Holds what a savepoint of release 0.1.0 needs. The resource is taken from such a savepoint. */
class SavepointFormatTest {
  @Test
  void readsAndWritesTheReleasesCommittable() throws IOException {
    String stored;
    try (InputStream in = getClass().getResourceAsStream("committable-0.1.0.json")) {
      stored = new String(in.readAllBytes(), UTF_8).strip();
    }
    Committable.Serializer serializer = new Committable.Serializer();

    Committable committable = serializer.deserialize(1, stored.getBytes(UTF_8));

    TableName orders = new TableName("public", "orders");
    assertThat(committable.checkpoint()).isEqualTo(1);
    assertThat(committable.progress().offsets()).isEqualTo("orders@9a01527e=3,4");
    assertThat(committable.progress().seenTables()).containsExactly(orders);
    assertThat(committable.parts())
        .extracting(Committable.TablePart::table)
        .containsExactly(orders, orders);
    assertThat(serializer.getVersion()).isEqualTo(1);
    assertThat(new String(serializer.serialize(committable), UTF_8)).isEqualTo(stored);
  }

  @Test
  void operatorsKeepTheReleasesUids(@TempDir Path folder) {
    StreamExecutionEnvironment environment = new StreamExecutionEnvironment();
    FirnSink.parse(
            "{name: shop, source: {type: flink}, lake: {path: lake}, cache-dir: cache}",
            folder,
            Map.of())
        .write(environment.fromData(1L), id -> Change.upsert("public.orders").key("id", id));

    assertThat(
            environment.getStreamGraph().getStreamNodes().stream()
                .map(StreamNode::getTransformationUID)
                .filter(Objects::nonNull))
        .containsExactlyInAnyOrder(
            "firn-shop-router",
            "firn-shop: gate",
            "firn-shop",
            "firn-shop: gatherer",
            "Sink Committer: firn-shop");
  }
}
