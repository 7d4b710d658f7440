package dev.firn.mongodb;

import com.mongodb.MongoException;
import com.mongodb.client.ClientSession;
import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import com.mongodb.client.model.Filters;
import com.mongodb.client.model.UpdateOptions;
import dev.firn.servers.LocalMongo;
import dev.firn.source.contract.ItemChange;
import dev.firn.source.contract.SourceContract;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import org.bson.BsonDocument;
import org.bson.Document;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

@Tag("server")
class MongoSourceContractTest extends SourceContract {
  @AutoClose private static LocalMongo server;
  @AutoClose private MongoClient client;
  private MongoCollection<Document> items;

  @BeforeAll
  static void start() {
    server = LocalMongo.builder().smallOplog().start();
  }

  @Override
  protected Map<String, Object> createSource() {
    client = server.connect();
    client.getDatabase(pipeline()).createCollection("items");
    items = client.getDatabase(pipeline()).getCollection("items");
    return Map.of("type", "mongodb", "url", server.url(pipeline()));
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
