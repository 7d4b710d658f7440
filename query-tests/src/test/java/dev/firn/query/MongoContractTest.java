package dev.firn.query;

import com.mongodb.client.ClientSession;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.model.Filters;
import dev.firn.servers.LocalMongo;
import dev.firn.source.contract.ItemChange;
import java.util.List;
import org.bson.Document;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;

class MongoContractTest extends PipelineContract {
  private static LocalMongo server;

  @BeforeAll
  static void start() {
    server = LocalMongo.builder().smallOplog().start();
  }

  @AfterAll
  static void stop() {
    if (server != null) {
      server.close();
    }
  }

  @Override
  SourceUnderTest open(PipelineFixture fixture) {
    MongoTestDatabase documents = new MongoTestDatabase(server, fixture);
    documents.database().createCollection("items");
    MongoCollection<Document> items = documents.database().getCollection("items");
    return new SourceUnderTest() {
      @Override
      public String yaml() {
        return documents.yaml();
      }

      @Override
      public String rule() {
        return "match: " + table();
      }

      @Override
      public String table() {
        return fixture.name() + ".items";
      }

      @Override
      public String keyColumn() {
        return "_id";
      }

      @Override
      public void apply(List<ItemChange> changes) {
        try (ClientSession session = documents.client().startSession()) {
          session.startTransaction();
          for (ItemChange change : changes) {
            if (change.after() == null) {
              items.deleteOne(session, Filters.eq(change.before().id()));
            } else if (change.before() == null) {
              items.insertOne(
                  session,
                  new Document(change.after().fields()).append("_id", change.after().id()));
            } else {
              items.updateOne(
                  session,
                  Filters.eq(change.after().id()),
                  new Document("$set", new Document(change.after().fields())));
            }
          }
          session.commitTransaction();
        }
      }

      @Override
      public void addNoteColumn() {}

      @Override
      public void loseLog() {
        documents.overflowOplog();
      }

      @Override
      public void close() {
        documents.close();
      }
    };
  }
}
