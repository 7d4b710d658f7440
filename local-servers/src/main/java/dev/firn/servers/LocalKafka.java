package dev.firn.servers;

import dev.firn.servers.process.BundledResources;
import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ProcessDaemon;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicCollection;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.errors.RetriableException;

/**
 * A Kafka broker that is its own KRaft controller, in a process of its own. It has the version of
 * the client on the class path.
 */
public final class LocalKafka extends LocalServer {
  private static final String CONFIG =
      """
      process.roles=broker,controller
      node.id=1
      listeners=PLAINTEXT://%1$s:%2$s,CONTROLLER://%1$s:%3$s
      controller.listener.names=CONTROLLER
      controller.quorum.voters=1@%1$s:%3$s
      log.dirs=data
      log.cleaner.dedupe.buffer.size=4194304
      log.cleaner.backoff.ms=100
      log.index.size.max.bytes=262144
      group.initial.rebalance.delay.ms=0
      offsets.topic.num.partitions=1
      offsets.topic.replication.factor=1
      transaction.state.log.num.partitions=1
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1
      share.coordinator.state.topic.replication.factor=1
      share.coordinator.state.topic.min.isr=1
      broker.heartbeat.interval.ms=500
      authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
      allow.everyone.if.no.acl.found=true
      """;

  /** Its later keys take the place of those above. */
  private static final String FURTHER_BROKER =
      """
      process.roles=broker
      node.id=%s
      listeners=PLAINTEXT://%s:%s
      """;

  private static final int ATTEMPTS = 1_500;
  private static final int PAUSE_MILLIS = 20;

  private final String config;
  private final String clusterId;

  private LocalKafka(int port, String config, String clusterId, String jars) {
    super(ProcessDaemon.create("Kafka", folder -> setUp(folder, config, clusterId, jars)), port);
    this.config = config;
    this.clusterId = clusterId;
  }

  /** Starts a broker that creates a topic of one partition when a client first names it. */
  public static LocalKafka start() {
    String jars = KafkaJars.classPath();
    int port = Loopback.freePort();
    String config = CONFIG.formatted(Loopback.HOST, port, Loopback.freePort());
    return started(new LocalKafka(port, config, Uuid.randomUuid().toString(), jars));
  }

  /** Starts another broker of this one's cluster. This one has the id 1. */
  public LocalKafka addBroker(int id) {
    int port = Loopback.freePort();
    String further = config + FURTHER_BROKER.formatted(id, Loopback.HOST, port);
    return started(new LocalKafka(port, further, clusterId, KafkaJars.classPath()));
  }

  private static ProcessBuilder setUp(Path folder, String config, String clusterId, String jars)
      throws IOException {
    Files.writeString(folder.resolve("server.properties"), config);
    Path main = folder.resolve(KafkaMain.class.getName().replace('.', '/') + ".class");
    Files.createDirectories(main.getParent());
    Files.write(main, BundledResources.bytes(main.getFileName().toString()));
    ProcessBuilder command =
        Commands.of(
            Path.of(System.getProperty("java.home"), "bin", "java"),
            List.of("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
            "-Djava.io.tmpdir=" + folder,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            KafkaMain.class.getName(),
            "server.properties",
            clusterId);
    command.environment().put("CLASSPATH", "." + File.pathSeparator + jars);
    return command;
  }

  /** A new client, which the caller closes. */
  public Admin admin() {
    return Admin.create(Map.<String, Object>of("bootstrap.servers", address()));
  }

  /** Returns once every partition takes records. */
  public void createTopic(String name, int partitions) {
    try (Admin admin = admin()) {
      Uuid id =
          admin
              .createTopics(List.of(new NewTopic(name, partitions, (short) 1)))
              .topicId(name)
              .get();
      awaitKnown(admin, id);
      // Until the broker leads a partition it refuses batches, and if it then takes a producer's
      // second batch first, it never takes the first. Only a leader has offsets.
      admin
          .listOffsets(
              IntStream.range(0, partitions)
                  .boxed()
                  .collect(
                      Collectors.toMap(
                          partition -> new TopicPartition(name, partition),
                          partition -> OffsetSpec.latest())))
          .all()
          .get();
    } catch (ExecutionException e) {
      throw new LocalServerException("Cannot create the topic " + name, e);
    } catch (InterruptedException e) {
      throw LocalServerException.interrupted(e);
    }
  }

  /** The broker hears of a topic after the controller, and may still have an older of its name. */
  private static void awaitKnown(Admin admin, Uuid topic)
      throws ExecutionException, InterruptedException {
    for (int attempt = 1; ; attempt++) {
      try {
        admin.describeTopics(TopicCollection.ofTopicIds(List.of(topic))).allTopicIds().get();
        return;
      } catch (ExecutionException e) {
        if (attempt == ATTEMPTS || !(e.getCause() instanceof RetriableException)) {
          throw e;
        }
        Thread.sleep(PAUSE_MILLIS);
      }
    }
  }

  @Override
  boolean isReady() {
    try (Admin admin = admin()) {
      return !admin.describeCluster().nodes().get().isEmpty();
    } catch (ExecutionException e) {
      return false;
    } catch (InterruptedException e) {
      throw LocalServerException.interrupted(e);
    }
  }
}
