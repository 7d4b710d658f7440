package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import com.mongodb.client.ClientSession;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.servers.LocalMongoCluster;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.bson.BsonDocument;
import org.bson.json.JsonMode;
import org.bson.json.JsonWriterSettings;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** In a sharded collection, {@code _id} is unique only within a shard. */
@Tag("other-servers")
class MongoShardedTest {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static LocalMongoCluster cluster;

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("sharded" + COUNT.incrementAndGet());

  @AutoClose
  private final MongoTestDatabase source = new MongoTestDatabase(cluster.router(), fixture);

  @BeforeAll
  static void start() {
    cluster = LocalMongoCluster.start();
  }

  @AfterAll
  static void stop() {
    if (cluster != null) {
      cluster.close();
    }
  }

  @Test
  void documentsWithOneIdStayApartWhereverTheirShardKeyMoves() {
    shard("region");
    source.insert("t", "{_id: 1, region: 'a', v: 1}", "{_id: 1, region: 'x', v: 2}");
    source.insert("t", "{_id: 2, v: 3}", "{_id: 2, region: 'x', v: 4}");
    fixture.sync();
    source.insert("t", "{_id: 3, region: 'a', v: 5}", "{_id: 3, region: 'x', v: 6}");
    source.insert("t", "{_id: 4, region: 'a', v: 7}");
    source.update("t", "{_id: 2, region: null}", "{$inc: {v: 10}}");
    source.collection("t").deleteOne(BsonDocument.parse("{_id: 3, region: 'x'}"));
    move("{_id: 1, region: 'a'}", "{$set: {region: 'b'}}");
    move("{_id: 4, region: 'a'}", "{$set: {region: 'y'}}");
    move("{_id: 3, region: 'a'}", "{$unset: {region: 1}}");
    fixture.sync();

    assertThat(rows("region"))
        .containsExactly("1|b|1", "1|x|2", "2|x|4", "2|null|13", "3|null|5", "4|y|7");
    assertThat(copies()).isOne();
    assertVerified();
  }

  @Test
  void aNestedShardKeyIsAColumnLiveAndInTheClustersOwnEvents() throws Exception {
    shard("home.zip");
    List<String> events = new ArrayList<>();
    try (var watch =
        source.collection("t").watch().withDocumentClass(BsonDocument.class).cursor()) {
      source.insert("t", "{_id: 1, v: 1}", "{_id: 1, home: {zip: 'x', n: 1}, v: 2}");
      fixture.sync();
      source.update("t", "{'home.zip': 'x'}", "{$set: {'home.n': 2}}");
      move("{_id: 1, 'home.zip': 'x'}", "{$set: {'home.zip': 'y'}}");
      move("{_id: 1, 'home.zip': null}", "{$set: {home: {zip: 'a'}}}");
      fixture.sync();
      while (events.size() < 5) {
        events.add(
            watch
                .next()
                .toJson(JsonWriterSettings.builder().outputMode(JsonMode.EXTENDED).build()));
      }
    }
    assertThat(rows("\"home.zip\"")).containsExactly("1|a|1", "1|y|2");
    assertVerified();

    try (PipelineFixture files = new PipelineFixture(fixture.name() + "files")) {
      DebeziumEvents.append(files.folder().resolve("in"), events.toArray(String[]::new));
      files.sourceKeys("{type: files, path: in, format: mongodb-change-stream}").sync();
      assertThat(files.lake().query(select("\"home.zip\""))).containsExactly("1|a|1", "1|y|2");
    }
  }

  @Test
  void aCopyReadsBothDocumentsOfAnIdAtAPagesEnd() {
    shard("region");
    source.insert(
        "t",
        IntStream.range(1, 9000)
            .mapToObj(i -> "{_id: %d, region: '%s'}".formatted(i / 2, i % 2 == 0 ? "a" : "x"))
            .toArray(String[]::new));
    fixture.sync();

    assertThat(
            fixture
                .lake()
                .query(
                    "SELECT count(*), count(DISTINCT (_id, region)) FROM " + fixture.name() + ".t"))
        .containsExactly("8999|8999");
  }

  @Test
  void theKeyFollowsACollectionThatIsShardedRefinedAndResharded() {
    admin("{enableSharding: '%s', primaryShard: 'first'}");
    source.insert("t", "{_id: 1, region: 'a', zone: 1, v: 1}", "{_id: 2, region: 'a', v: 2}");
    fixture.sync();
    source.collection("t").createIndex(BsonDocument.parse("{region: 1}"));
    shard("region");
    source.insert("t", "{_id: 1, region: 'x', zone: 2, v: 3}");
    fixture.sync();
    assertThat(rows("region")).containsExactly("1|a|1", "1|x|3", "2|a|2");
    assertThat(copies()).as("a table that is right takes the key in place").isOne();

    // This change does not name the zone, which the key has by the time that it is read.
    source.update("t", "{region: 'x'}", "{$inc: {v: 10}}");
    source.collection("t").createIndex(BsonDocument.parse("{region: 1, zone: 1}"));
    admin("{refineCollectionShardKey: '%s.t', key: {region: 1, zone: 1}}");
    fixture.sync();
    assertThat(rows("region")).containsExactly("1|a|1", "1|x|13", "2|a|2");

    source.collection("t").deleteOne(BsonDocument.parse("{_id: 1, region: 'a', zone: 1}"));
    admin("{reshardCollection: '%s.t', key: {_id: 1}, numInitialChunks: 1}");
    fixture.sync();
    source.update("t", "{_id: 2}", "{$inc: {v: 10}}");
    fixture.sync();
    assertThat(rows("region")).containsExactly("1|x|13", "2|a|12");
    assertVerified();
  }

  /** Values from "m" on are in the second shard, and the others and missing ones in the first. */
  private void shard(String field) {
    admin("{enableSharding: '%s', primaryShard: 'first'}");
    admin("{shardCollection: '%s.t', key: {'" + field + "': 1}}");
    admin(
        "{moveRange: '%s.t', min: {'"
            + field
            + "': 'm'}, max: {'"
            + field
            + "': {$maxKey: 1}}, toShard: 'second'}");
  }

  private void admin(String command) {
    source
        .client()
        .getDatabase("admin")
        .runCommand(BsonDocument.parse(command.formatted(fixture.name())));
  }

  private void move(String filter, String update) {
    try (ClientSession session = source.client().startSession()) {
      session.withTransaction(
          () ->
              source
                  .collection("t")
                  .updateOne(session, BsonDocument.parse(filter), BsonDocument.parse(update)));
    }
  }

  private String select(String shardKey) {
    return "SELECT _id, %s, v FROM %s.t ORDER BY 1, 2".formatted(shardKey, fixture.name());
  }

  private List<String> rows(String shardKey) {
    return fixture.lake().query(select(shardKey));
  }

  private long copies() {
    return fixture.lake().copies(fixture.name() + ".t");
  }

  private void assertVerified() {
    List<VerifyResult> verdicts = new ArrayList<>();
    fixture.engine().verify(false, verdicts::add);
    assertThat(verdicts).extracting(VerifyResult::examples).containsExactly(List.of());
  }
}
