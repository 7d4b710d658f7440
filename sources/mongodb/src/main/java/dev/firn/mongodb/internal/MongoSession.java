package dev.firn.mongodb.internal;

import com.fasterxml.jackson.databind.node.TextNode;
import com.mongodb.ClientSessionOptions;
import com.mongodb.MongoClientSettings;
import com.mongodb.MongoException;
import com.mongodb.MongoSecurityException;
import com.mongodb.MongoServerException;
import com.mongodb.MongoTimeoutException;
import com.mongodb.ReadPreference;
import com.mongodb.client.ClientSession;
import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoClients;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import com.mongodb.client.MongoIterable;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.bson.BsonDocument;
import org.bson.Document;

/** A client of the source, whose failures say who must act. Thread-safe. */
final class MongoSession implements AutoCloseable {
  static final int HISTORY_LOST = 286;
  static final Set<Integer> SNAPSHOT_GONE = Set.of(239, 246);

  private static final int UNAUTHORIZED = 13;
  private static final int ATLAS_REFUSAL = 8000;
  private static final int EVENT_TOO_LARGE = 10334;

  /** An earlier server does not tell a dot in a name from one in a path. */
  private static final int WIRE_VERSION_OF_7_0 = 21;

  private static final int TIMEOUT_SECONDS = 10;

  private final MongoSettings settings;
  private final MongoClient client;
  private final MongoDatabase database;
  private boolean sharded;

  private MongoSession(MongoSettings settings, MongoClient client) {
    this.settings = settings;
    this.client = client;
    this.database = client.getDatabase(settings.database());
  }

  static MongoSession connect(MongoSettings settings) {
    MongoSession server;
    try {
      // A secondary may be behind the lake, which would look like a database that was put back.
      server =
          new MongoSession(
              settings,
              MongoClients.create(
                  MongoClientSettings.builder()
                      .applicationName("firn")
                      .applyToClusterSettings(
                          cluster ->
                              cluster.serverSelectionTimeout(TIMEOUT_SECONDS, TimeUnit.SECONDS))
                      .applyConnectionString(settings.connectionString())
                      .readPreference(ReadPreference.primary())
                      .build()));
    } catch (MongoException e) {
      throw explain(settings, e);
    }
    try {
      server.checkServer();
      return server;
    } catch (RuntimeException e) {
      server.close();
      throw e;
    }
  }

  MongoSettings settings() {
    return settings;
  }

  boolean isSharded() {
    return sharded;
  }

  /** The time of the last operation. */
  long now() {
    return command("hello").getTimestamp("operationTime").getValue();
  }

  BsonDocument command(String name) {
    return command(new Document(name, 1));
  }

  BsonDocument command(Document command) {
    return call(() -> database.runCommand(command, BsonDocument.class));
  }

  MongoDatabase database() {
    return database;
  }

  MongoCollection<BsonDocument> collection(TableName table) {
    return database.getCollection(table.table(), BsonDocument.class);
  }

  /** Runs a query, and returns all its results. */
  List<BsonDocument> list(MongoIterable<BsonDocument> query) {
    return call(() -> query.into(new ArrayList<>()));
  }

  MongoDatabase local() {
    return client.getDatabase("local");
  }

  MongoDatabase config() {
    return client.getDatabase("config");
  }

  /** Runs work that uses the driver, and explains its failure. */
  <T> T call(Supplier<T> work) {
    try {
      return work.get();
    } catch (MongoException e) {
      throw explain(settings, e);
    }
  }

  /** All that a find command gives. Unlike the driver's own find, it can name a cluster time. */
  List<BsonDocument> find(Document command) {
    ClientSessionOptions plain = ClientSessionOptions.builder().causallyConsistent(false).build();
    return call(
        () -> {
          try (ClientSession session = client.startSession(plain)) {
            List<BsonDocument> found = new ArrayList<>();
            BsonDocument cursor =
                database.runCommand(session, command, BsonDocument.class).getDocument("cursor");
            cursor.getArray("firstBatch").forEach(document -> found.add(document.asDocument()));
            while (cursor.getNumber("id").longValue() != 0) {
              Document more =
                  new Document("getMore", cursor.get("id"))
                      .append("collection", command.get("find"));
              cursor = database.runCommand(session, more, BsonDocument.class).getDocument("cursor");
              cursor.getArray("nextBatch").forEach(document -> found.add(document.asDocument()));
            }
            return found;
          }
        });
  }

  /** The server's code for a failure, or -1. */
  static int errorCode(FirnException failure) {
    return failure.getCause() instanceof MongoServerException refusal ? refusal.getCode() : -1;
  }

  @Override
  public void close() {
    client.close();
  }

  private void checkServer() {
    BsonDocument hello = command("hello");
    sharded = hello.containsKey("msg");
    if (hello.getNumber("maxWireVersion").intValue() < WIRE_VERSION_OF_7_0) {
      throw new FirnException.BadSettings(
          settings + " runs a MongoDB older than 7.0, which Firn needs.");
    }
    if (!sharded && !hello.containsKey("setName")) {
      throw new FirnException.BadSettings(
          "MongoDB at %s is a standalone server, which has no change streams. Start it with --replSet rs0 and run rs.initiate()."
              .formatted(settings));
    }
  }

  private static FirnException explain(MongoSettings settings, MongoException failure) {
    if (failure instanceof MongoSecurityException) {
      return new FirnException.BadSettings(
          "MongoDB at %s refused the login. Check the user in source.url, source.password, and ?authSource=admin if the user is defined there."
              .formatted(settings),
          failure);
    }
    if (failure instanceof MongoServerException refusal) {
      // The server's own words quote the command, and with it values.
      return switch (refusal.getCode()) {
        case UNAUTHORIZED, ATLAS_REFUSAL ->
            new FirnException.BadSettings(
                "MongoDB at %s does not let this user read the database. Run: db.grantRolesToUser(USER, [{role: \"read\", db: %s}])"
                    .formatted(settings, TextNode.valueOf(settings.database())),
                failure);
        case EVENT_TOO_LARGE ->
            new FirnException.NeedsDecision(
                "A change in %s is larger than the 16 MB that a change stream can carry. The lake was left as it is. To go on past it: firn recopy --all"
                    .formatted(settings));
        default ->
            new FirnException.OutsideFailure(
                "MongoDB at %s failed with error %d (%s). Nothing is lost; try again."
                    .formatted(settings, refusal.getCode(), refusal.getErrorCodeName()),
                failure);
      };
    }
    return new FirnException.OutsideFailure(
        "%s MongoDB at %s: %s. Nothing is lost. Check source.url, and that the server is up and takes connections from this machine."
            .formatted(
                failure instanceof MongoTimeoutException ? "Cannot reach" : "Lost",
                settings,
                Failures.describe(failure)),
        failure);
  }
}
