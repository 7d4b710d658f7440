package dev.firn.servers;

import com.mongodb.client.MongoClient;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.bson.Document;

/** A sharded MongoDB cluster from conda-forge: a config server, two shards and a router. */
public final class LocalMongoCluster implements AutoCloseable {
  public static final List<String> SHARDS = List.of("first", "second");

  /** The router comes first. */
  private final Deque<LocalMongo> nodes = new ArrayDeque<>();

  private LocalMongoCluster() {}

  public static LocalMongoCluster start() {
    LocalMongoCluster cluster = new LocalMongoCluster();
    try {
      cluster.startNodes();
      return cluster;
    } catch (RuntimeException e) {
      cluster.close();
      throw e;
    }
  }

  public LocalMongo router() {
    return nodes.element();
  }

  @Override
  public void close() {
    nodes.forEach(LocalMongo::close);
  }

  private void startNodes() {
    nodes.add(LocalMongo.startNode("configsvr", "config"));
    nodes.addFirst(LocalMongo.startRouter(nodes.element()));
    try (MongoClient client = router().connect()) {
      for (String name : SHARDS) {
        LocalMongo shard = LocalMongo.startNode("shardsvr", name);
        nodes.add(shard);
        client
            .getDatabase("admin")
            .runCommand(new Document("addShard", shard.seed()).append("name", name));
      }
    }
  }
}
