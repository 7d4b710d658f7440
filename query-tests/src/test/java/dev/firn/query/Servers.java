package dev.firn.query;

import dev.firn.servers.LocalPostgres;
import dev.firn.servers.LocalTrino;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/** The servers that all tests share. Each starts when first needed, and ends with the JVM. */
final class Servers {
  private static final CompletableFuture<LocalTrino> TRINO =
      CompletableFuture.supplyAsync(LocalTrino::start, task -> new Thread(task).start());
  private static final Map<Integer, LocalPostgres> BY_VERSION = new ConcurrentHashMap<>();
  private static LocalPostgres postgres;

  private Servers() {}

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
}
