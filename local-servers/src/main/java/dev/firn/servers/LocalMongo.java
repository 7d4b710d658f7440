package dev.firn.servers;

import com.mongodb.MongoException;
import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoClients;
import com.mongodb.client.MongoDatabase;
import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ProcessDaemon;
import dev.firn.servers.programs.ContainerDaemon;
import dev.firn.servers.programs.ServerProgram;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.bson.Document;

/** A MongoDB replica set of one node, or a router. It asks for no password. */
public final class LocalMongo extends LocalServer {
  private static final String CONDA_PACKAGE = "mongodb=8.0";
  private static final ServerProgram MONGOD =
      new ServerProgram(
          "MongoDB", "mongod", "FIRN_MONGOD", "mongo:8.0", CONDA_PACKAGE, file -> true);
  private static final String REPLICA_SET = "firn";

  private final String replicaSet;

  /** Takes no replica set's name for a router. */
  private LocalMongo(Daemon daemon, int port, String replicaSet) {
    super(daemon, port);
    this.replicaSet = replicaSet;
  }

  /** Starts a node of a sharded cluster, whose role is {@code configsvr} or {@code shardsvr}. */
  static LocalMongo startNode(String role, String replicaSet) {
    Path mongod = ServerProgram.fromConda(CONDA_PACKAGE, "mongod");
    Builder builder = builder();
    if (role.equals("configsvr")) {
      builder.parameter("reshardingMinimumOperationDurationMillis", "0");
    }
    return builder.start(Optional.of(mongod), replicaSet, List.of("--" + role));
  }

  static LocalMongo startRouter(LocalMongo config) {
    Path mongos = ServerProgram.fromConda(CONDA_PACKAGE, "mongos");
    int port = Loopback.freePort();
    List<String> words =
        List.of(
            "--port=" + port,
            "--nounixsocket",
            "--configdb=" + config.seed(),
            "--setParameter=diagnosticDataCollectionEnabled=false");
    Daemon daemon =
        ProcessDaemon.create(
            MONGOD.title(), folder -> Commands.of(mongos, words, "--bind_ip=" + Loopback.HOST));
    return started(new LocalMongo(daemon, port, ""));
  }

  /** As other nodes name it. */
  String seed() {
    return replicaSet + "/" + address();
  }

  /** Starts a server with the defaults of {@link Builder}. */
  public static LocalMongo start() {
    return builder().start();
  }

  public static Builder builder() {
    return new Builder();
  }

  /** A connection string. The database may be empty. */
  public String url(String database) {
    return "mongodb://"
        + address()
        + "/"
        + database
        + (replicaSet.isEmpty() ? "" : "?replicaSet=" + replicaSet);
  }

  /** A new client, which the caller closes. */
  public MongoClient connect() {
    return MongoClients.create(url(""));
  }

  @Override
  boolean isReady() {
    try (MongoClient client =
        MongoClients.create(
            "mongodb://" + address() + "/?directConnection=true&serverSelectionTimeoutMS=2000")) {
      MongoDatabase admin = client.getDatabase("admin");
      Document hello = admin.runCommand(new Document("hello", 1));
      if (!replicaSet.isEmpty() && !hello.containsKey("setName")) {
        admin.runCommand(
            new Document(
                "replSetInitiate",
                new Document("_id", replicaSet)
                    .append("writeConcernMajorityJournalDefault", !replicaSet.equals(REPLICA_SET))
                    .append("members", List.of(new Document("_id", 0).append("host", address())))));
      }
      return hello.getBoolean("isWritablePrimary", false);
    } catch (MongoException e) {
      return false;
    }
  }

  /** Options for a server. By default it has a 256 MB oplog, which moves each second when idle. */
  public static final class Builder {
    private final Map<String, String> options = new LinkedHashMap<>();
    private final Map<String, String> parameters = new LinkedHashMap<>();

    private Builder() {
      option("oplogSize", "256");
      option("wiredTigerCacheSizeGB", "0.25");
      parameter("diagnosticDataCollectionEnabled", "false");
      parameter("periodicNoopIntervalSecs", "1");
      parameter("shutdownTimeoutMillisForSignaledShutdown", "0");
    }

    /** Sets an option of mongod, such as {@code syncdelay}. */
    private Builder option(String name, String value) {
      options.put(name, value);
      return this;
    }

    /** Sets a server parameter, such as {@code enableTestCommands}. */
    public Builder parameter(String name, String value) {
      parameters.put(name, value);
      return this;
    }

    /** Keeps 1 MB of oplog. MongoDB trims only up to a checkpoint, so it takes one each second. */
    public Builder smallOplog() {
      return option("oplogSize", "1").option("syncdelay", "1");
    }

    /** Returns once the node is the primary. */
    public LocalMongo start() {
      return start(MONGOD.find(), REPLICA_SET, List.of());
    }

    private LocalMongo start(Optional<Path> mongod, String replicaSet, List<String> flags) {
      int port = Loopback.freePort();
      List<String> words =
          new ArrayList<>(List.of("--port=" + port, "--replSet=" + replicaSet, "--nounixsocket"));
      words.addAll(flags);
      options.forEach((name, value) -> words.add("--" + name + "=" + value));
      parameters.forEach((name, value) -> words.add("--setParameter=" + name + "=" + value));

      Daemon daemon =
          mongod.isPresent()
              ? ProcessDaemon.create(
                  MONGOD.title(),
                  folder ->
                      Commands.of(
                          mongod.get(), words, "--bind_ip=" + Loopback.HOST, "--dbpath=" + folder))
              : new ContainerDaemon(MONGOD, words, Map.of(), port);
      return started(new LocalMongo(daemon, port, replicaSet));
    }
  }
}
