package dev.firn.mongodb;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.mongodb.MongoException;
import com.mongodb.WriteConcern;
import com.mongodb.client.ClientSession;
import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import com.mongodb.client.model.Filters;
import com.mongodb.client.model.UpdateOptions;
import dev.firn.servers.LocalMongo;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceFactories;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSettings;
import dev.firn.source.SourceState;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.contract.ItemChange;
import dev.firn.source.contract.SourceContract;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import org.bson.BsonDocument;
import org.bson.Document;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class MongoSourceContractTest extends SourceContract {
  @AutoClose private static LocalMongo server;
  @AutoClose private MongoClient client;
  private MongoCollection<Document> items;

  @BeforeAll
  static void start() {
    server = LocalMongo.builder().smallOplog().parameter("enableTestCommands", "1").start();
  }

  @Override
  protected Map<String, Object> createSource() {
    client = server.connect();
    client.getDatabase(pipeline()).createCollection("items");
    items = client.getDatabase(pipeline()).getCollection("items");
    return Map.of("type", "mongodb", "url", server.url(pipeline()));
  }

  @Test
  void theIdentityIsThatOfTheDatabaseByAnyAddress() {
    String url = server.url(pipeline());
    assertThat(identity(url))
        .isEqualTo(identity(url.replace("127.0.0.1", "localhost")))
        .isNotEqualTo(identity(server.url("another")));
  }

  /** The fail point holds the majority's commit point, as secondaries that lag would. */
  @Test
  void aWatermarkMovesAlsoWhileTheMajorityIsBehind() {
    Document failPoint = new Document("configureFailPoint", "disableSnapshotting");
    try (Source source = connect(server.url(pipeline()))) {
      SupportsWatermark watermarks = (SupportsWatermark) source;
      client.getDatabase("admin").runCommand(failPoint.append("mode", "alwaysOn"));
      Instant before = watermarks.clock();
      items.withWriteConcern(WriteConcern.W1).insertOne(new Document("_id", -1));
      SourcePosition written = source.currentPosition();

      SupportsWatermark.Watermark watermark = watermarks.watermark(Duration.ZERO).orElseThrow();

      assertThat(watermark.time().plusMillis(1))
          .isBetween(before.truncatedTo(ChronoUnit.SECONDS), watermarks.clock());
      assertThat(source.isAtOrAfter(watermark.position(), written)).isTrue();
    } finally {
      client.getDatabase("admin").runCommand(failPoint.append("mode", "off"));
    }
  }

  private String identity(String url) {
    try (Source source = connect(url)) {
      return source.identity().orElseThrow();
    }
  }

  private Source connect(String url) {
    JsonNode keys = new ObjectMapper().valueToTree(Map.of("type", "mongodb", "url", url));
    SourceSettings settings =
        SourceFactories.load().read(ConfigNode.of("firn.yaml", "source", keys), folder());
    SourceContext context =
        new SourceContext(
            pipeline(),
            settings,
            List.of(),
            folder(),
            folder(),
            0,
            1,
            () -> SourceState.EMPTY,
            SourceMonitor.NONE);
    return settings.connect(context);
  }

  @Override
  protected TableName table() {
    return new TableName(pipeline(), "items");
  }

  @Override
  protected String keyColumn() {
    return "_id";
  }

  @Override
  protected void apply(List<ItemChange> transaction) {
    try (ClientSession session = client.startSession()) {
      session.startTransaction();
      for (ItemChange change : transaction) {
        if (change.after() == null) {
          items.deleteOne(session, Filters.eq(change.id()));
        } else {
          Document update = new Document("$set", change.after().fields());
          items.updateOne(
              session, Filters.eq(change.id()), update, new UpdateOptions().upsert(true));
        }
      }
      session.commitTransaction();
    }
  }

  @Override
  protected void addNoteColumn() {}

  /** Writes elsewhere until the small oplog has lost all that it has now. */
  @Override
  protected void loseLog() {
    MongoDatabase filler = client.getDatabase("filler");
    BsonDocument hello = filler.runCommand(new Document("hello", 1), BsonDocument.class);
    await(
        "the oplog has been trimmed",
        () -> {
          filler.getCollection("filler").insertOne(new Document("text", "x".repeat(200_000)));
          try {
            BsonDocument first =
                client
                    .getDatabase("local")
                    .getCollection("oplog.rs", BsonDocument.class)
                    .find()
                    .limit(1)
                    .first();
            return first.getTimestamp("ts").compareTo(hello.getTimestamp("operationTime")) > 0;
          } catch (MongoException trimmedMeanwhile) {
            return false;
          }
        });
  }
}
