package dev.firn.query;

import dev.firn.servers.LocalKafka;
import dev.firn.servers.LocalMongo;
import dev.firn.servers.LocalMySql;
import dev.firn.servers.LocalPostgres;
import dev.firn.servers.LocalS3;
import dev.firn.servers.LocalServer;
import dev.firn.servers.LocalTrino;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The servers that all tests share. Each starts when first needed, and ends with the JVM. */
final class SharedServers {
  private static final CompletableFuture<LocalTrino> TRINO =
      CompletableFuture.supplyAsync(SharedServers::startTrino, task -> new Thread(task).start());
  private static final Map<Integer, LocalPostgres> BY_VERSION = new ConcurrentHashMap<>();
  private static final Map<String, LocalServer> OTHERS = new HashMap<>();
  private static LocalPostgres postgres;

  private SharedServers() {}

  /** The version that {@code firn.postgres.version} names, else the installed one. */
  static synchronized LocalPostgres postgres() {
    if (postgres == null) {
      postgres = LocalPostgres.start();
      BY_VERSION.putIfAbsent(postgres.majorVersion(), postgres);
    }
    return postgres;
  }

  static LocalPostgres postgres(int majorVersion) {
    return BY_VERSION.computeIfAbsent(
        majorVersion, version -> LocalPostgres.builder().majorVersion(version).start());
  }

  static LocalTrino trino() {
    return TRINO.join();
  }

  static LocalMySql mysql(LocalMySql.Flavor flavor) {
    return (LocalMySql) shared(flavor.name(), () -> LocalMySql.start(flavor));
  }

  static LocalMongo mongo() {
    return (LocalMongo)
        shared("mongo", () -> LocalMongo.builder().parameter("enableTestCommands", "1").start());
  }

  static LocalS3 s3() {
    return (LocalS3) shared("s3", LocalS3::start);
  }

  /** A test that stops it resumes it, whatever happens. */
  static LocalKafka kafka() {
    return (LocalKafka) shared("kafka", LocalKafka::start);
  }

  /** With the plugin as the build has compiled it, and with rules that restrict a few users. */
  private static LocalTrino startTrino() {
    try {
      Path target = Path.of("../trino-plugin/target").toAbsolutePath().normalize();
      List<Path> plugin = new ArrayList<>(List.of(target.resolve("classes")));
      for (String entry :
          Files.readString(target.resolve("plugin.classpath")).strip().split(File.pathSeparator)) {
        plugin.add(Path.of(entry));
      }
      return LocalTrino.builder()
          .firnPlugin(plugin)
          .accessRules(Files.readString(Path.of("src/test/resources/trino-rules.json")))
          .start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Skips the calling test on a machine that cannot have the server. */
  private static synchronized LocalServer shared(String name, Supplier<LocalServer> start) {
    return OTHERS.computeIfAbsent(name, absent -> start.get());
  }
}
