package dev.firn.mongodb.internal;

import com.fasterxml.jackson.databind.node.TextNode;
import com.mongodb.ClientSessionOptions;
import com.mongodb.MongoClientSettings;
import com.mongodb.MongoConnectionPoolClearedException;
import com.mongodb.MongoException;
import com.mongodb.MongoExecutionTimeoutException;
import com.mongodb.MongoSecurityException;
import com.mongodb.MongoServerException;
import com.mongodb.MongoSocketException;
import com.mongodb.MongoTimeoutException;
import com.mongodb.ReadPreference;
import com.mongodb.client.ClientSession;
import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoClients;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import com.mongodb.client.MongoIterable;
import com.mongodb.client.model.Aggregates;
import com.mongodb.client.model.Filters;
import com.mongodb.connection.ServerDescription;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.source.SourceMonitor;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.support.Timeouts;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.bson.BsonDocument;
import org.bson.Document;
import org.bson.RawBsonDocument;
import org.bson.conversions.Bson;
import org.jspecify.annotations.Nullable;

/** A client of the source, whose failures say who must act. Thread-safe. */
final class MongoSession implements AutoCloseable {
  static final int HISTORY_LOST = 286;

  static final Set<Integer> SNAPSHOT_GONE = Set.of(239, 246);

  private static final int UNAUTHORIZED = 13;
  private static final int ATLAS_REFUSAL = 8000;

  /** What members and routers answer while a primary steps down, stops or is being elected. */
  private static final Set<Integer> ELECTION_CODES =
      Set.of(6, 7, 89, 91, 133, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436);

  private static final Duration RETRY_PAUSE = Duration.ofMillis(200);

  /** An earlier server does not tell a dot in a name from one in a path. */
  private static final int WIRE_VERSION_OF_7_0 = 21;

  private static final int TIMEOUT_SECONDS = 10;

  /** A primary without a majority must be reported as that, and not as one that does not answer. */
  private static final int CONFIRMATIONS_PER_STALL_LIMIT = 20;

  /**
   * Under load a majority can be seconds behind, which a stream must not sit out at each commit.
   */
  private static final long BRIEF_CONFIRMATION_MILLIS = 100;

  private final MongoSettings settings;
  private final MongoClient client;
  private final MongoDatabase database;
  private final CallWatchdog watchdog;
  private final SourceMonitor monitor;
  private boolean sharded;

  private MongoSession(MongoSettings settings, SourceMonitor monitor, MongoClient client) {
    this.monitor = monitor;
    this.settings = settings;
    this.client = client;
    this.watchdog = new CallWatchdog(settings);
    this.database = client.getDatabase(settings.database());
  }

  static MongoSession connect(MongoSettings settings, SourceMonitor monitor) {
    MongoSession server;
    try {
      // A secondary may be behind the lake, which would look like a database that was put back.
      server =
          new MongoSession(
              settings,
              monitor,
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

  /**
   * Whether a majority still follows the primary, as far as a moment's wait shows. One that is cut
   * off takes a while to notice, and another may meanwhile take writes. The read leaves a no-op in
   * the oplog.
   *
   * @param brief whether a stream stands still meanwhile
   */
  boolean confirmPrimary(boolean brief) {
    long millis = Timeouts.stall().toMillis() / CONFIRMATIONS_PER_STALL_LIMIT;
    Document read =
        new Document("distinct", "firn_no_such_collection")
            .append("key", "_id")
            .append("readConcern", new Document("level", "linearizable"))
            .append("maxTimeMS", brief ? Math.min(millis, BRIEF_CONFIRMATION_MILLIS) : millis);
    try {
      return !command(read).containsKey("writeConcernError");
    } catch (FirnException e) {
      if (errorCode(e) < 0 && !(e.getCause() instanceof MongoExecutionTimeoutException)) {
        throw e;
      }
      return false;
    }
  }

  BsonDocument command(String name) {
    return command(new Document(name, 1));
  }

  BsonDocument command(Document command) {
    return call(() -> database.runCommand(command, RawBsonDocument.class));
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

  /** Runs an aggregation for as long as the server works on it, and returns all its results. */
  List<BsonDocument> scan(TableName table, List<BsonDocument> stages) {
    String comment = newComment();
    MongoIterable<BsonDocument> query =
        collection(table).aggregate(stages).allowDiskUse(true).comment(comment);
    return forTable(table, () -> callLong(comment, () -> query.into(new ArrayList<>())));
  }

  long estimateCount(TableName table) {
    return forTable(table, () -> call(collection(table)::estimatedDocumentCount));
  }

  /**
   * Runs work that uses the driver, and explains its failure. The work is repeated while the
   * replica set changes its primary.
   */
  <T> T call(Supplier<T> work) {
    return outlastElections(() -> watchdog.await(work, () -> false));
  }

  /** The same for work that may take long, and whose commands have a {@link #newComment}. */
  <T extends @Nullable Object> T callLong(String comment, Supplier<T> work) {
    return outlastElections(() -> watchdog.await(work, () -> isRunning(comment)));
  }

  /** By this, an operation is found among those that the server is running. */
  static String newComment() {
    return "firn " + UUID.randomUUID();
  }

  /** Runs calls that read one collection. If the server refuses them, only its table is parked. */
  <T> T forTable(TableName table, Supplier<T> calls) {
    try {
      return calls.get();
    } catch (FirnException.OutsideFailure e) {
      if (e.getCause() instanceof MongoServerException refusal && !isElection(refusal)) {
        throw new TableUnavailableException(
            table,
            "MongoDB cannot read it: error %d (%s). The server's log has the cause."
                .formatted(refusal.getCode(), refusal.getErrorCodeName()));
      }
      throw e;
    }
  }

  /** Closes something of the driver's, without waiting for a server that does not answer. */
  void close(Runnable closing) {
    watchdog.close(closing);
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
    close(client::close);
  }

  private <T extends @Nullable Object> T outlastElections(Supplier<T> work) {
    try {
      return work.get();
    } catch (MongoException e) {
      if (!isElection(e)) {
        throw explain(settings, e);
      }
    }
    long deadline = System.nanoTime() + Timeouts.stall().toNanos();
    SourceMonitor.Wait wait =
        monitor.waiting("MongoDB at %s has no primary just now.".formatted(settings));
    try (wait) {
      while (true) {
        LockSupport.parkNanos(RETRY_PAUSE.toNanos());
        try {
          return work.get();
        } catch (MongoException e) {
          if (!isElection(e) || System.nanoTime() - deadline > 0) {
            throw explain(settings, e);
          }
        }
      }
    }
  }

  /** If no member answers at all, there is no election to wait for. */
  private boolean isElection(MongoException failure) {
    if (failure instanceof MongoTimeoutException) {
      return client.getClusterDescription().getServerDescriptions().stream()
          .anyMatch(ServerDescription::isOk);
    }
    return failure instanceof MongoSocketException
        || failure instanceof MongoConnectionPoolClearedException
        || failure.hasErrorLabel("ResumableChangeStreamError")
        || ELECTION_CODES.contains(failure.getCode());
  }

  /** A user needs no right to see its own operations. */
  private boolean isRunning(String comment) {
    List<Bson> stages =
        List.of(
            new Document("$currentOp", new Document("localOps", true)),
            Aggregates.match(
                Filters.or(
                    Filters.eq("command.comment", comment),
                    Filters.eq("cursor.originatingCommand.comment", comment))));
    boolean running = client.getDatabase("admin").aggregate(stages).first() != null;
    if (running) {
      monitor.progressed();
    }
    return running;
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
