package dev.firn.query;

import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import dev.firn.servers.LocalMongo;
import java.util.Arrays;
import java.util.List;
import org.bson.BsonDocument;
import org.bson.Document;

/** A fresh MongoDB database, named after a pipeline and set as its source. */
final class MongoTestDatabase implements AutoCloseable {
  private final MongoClient client;
  private final MongoDatabase database;
  private final String yaml;

  MongoTestDatabase(LocalMongo server, PipelineFixture fixture) {
    this.client = server.connect();
    this.database = client.getDatabase(fixture.name());
    this.yaml = "{type: mongodb, url: '" + server.url(fixture.name()) + "'}";
    fixture.sourceKeys(yaml);
  }

  String yaml() {
    return yaml;
  }

  MongoClient client() {
    return client;
  }

  MongoDatabase database() {
    return database;
  }

  MongoCollection<BsonDocument> collection(String name) {
    return database.getCollection(name, BsonDocument.class);
  }

  void insert(String collection, String... documents) {
    collection(collection).insertMany(Arrays.stream(documents).map(BsonDocument::parse).toList());
  }

  /** Takes an update's operators, or in brackets the one stage of a pipeline. */
  void update(String collection, String filter, String update) {
    if (update.startsWith("[")) {
      collection(collection)
          .updateMany(
              BsonDocument.parse(filter),
              List.of(BsonDocument.parse(update.substring(1, update.length() - 1))));
    } else {
      collection(collection).updateMany(BsonDocument.parse(filter), BsonDocument.parse(update));
    }
  }

  /** Writes elsewhere until the oplog, which must be small, has lost all that it has now. */
  void overflowOplog() {
    MongoDatabase filler = client.getDatabase("filler");
    long now =
        filler
            .runCommand(new Document("hello", 1), BsonDocument.class)
            .getTimestamp("operationTime")
            .getValue();
    Await.until(
        "the oplog has been trimmed",
        () -> {
          filler.getCollection("filler").insertOne(new Document("text", "x".repeat(200_000)));
          try {
            return client
                    .getDatabase("local")
                    .getCollection("oplog.rs", BsonDocument.class)
                    .find()
                    .limit(1)
                    .first()
                    .getTimestamp("ts")
                    .getValue()
                > now;
          } catch (com.mongodb.MongoException trimmedMeanwhile) {
            return false;
          }
        });
    filler.drop();
  }

  @Override
  public void close() {
    try (client) {
      database.drop();
    }
  }
}
