package dev.firn.engine.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.admin.PipelineStatus.Health;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.Polling;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A service whose source has its lock in a server. */
@Timeout(120)
class ServiceSourceTest {
  @TempDir Path folder;
  @AutoClose private ServiceTable table;
  private PipelineSettings settings;
  private IngestEngine service;
  private CompletableFuture<Void> ended = CompletableFuture.completedFuture(null);
  private final Server server = new Server("old");

  @BeforeEach
  void prepare() {
    Machine machine = new Machine(folder, "one", "tables: [{match: '*.*', key: id}]");
    settings = machine.settings();
    table = machine.serviceTable();
    service = server.engine();
  }

  @AfterEach
  void stop() {
    System.clearProperty("firn.lease.grace-ms");
    System.clearProperty("firn.lock.max-poll-ms");
    service.control().stop();
    await(ended::isDone);
  }

  @Test
  void aCommandWithAnotherSourceIsRefusedAndLeavesTheLeaseAlone() {
    start();
    await(this::isWriting);
    Lease.Holder holder = table.read().lease().orElseThrow().holder();

    assertThatThrownBy(new Server("new").engine()::recopyAll)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("another source");

    assertThat(table.read().isHeldBy(holder)).isTrue();
    assertThat(server.engine().recopyAll().complete()).isTrue();
  }

  @Test
  void theLockOfAFrozenHolderIsBrokenAgainIfThatHasFailed() {
    System.setProperty("firn.lease.grace-ms", "0");
    Lease frozen =
        new Lease(new Lease.Holder("ab", 1, "there"), Duration.ofMillis(10), true, 0, false);
    table.update(state -> state.withLease(frozen));
    server.lockedBy.set(1);
    server.breaksToFail.set(1);

    start();

    await(() -> isWriting() && !table.read().isHeldBy(frozen.holder()));
  }

  @Test
  void aServiceBreaksTheLockThatItsOwnFrozenConnectionHas() {
    start();
    await(this::isWriting);

    server.freezes.set(true);
    service.control().endSession();

    await(() -> server.locksTaken.get() > 2);
    await(() -> service.control().activity().health().standby().isEmpty());
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aFrozenCommandIsReplacedByAStandbyOrALaterSync(boolean standby) {
    server.engine().sync();
    System.setProperty("firn.lease.grace-ms", "0");
    System.setProperty("firn.lock.max-poll-ms", "100");
    server.lockedBy.set(1);

    if (standby) {
      start();
      await(this::isWriting);
    } else {
      assertThat(server.engine().sync().complete()).isTrue();
    }
  }

  @Test
  void aCommandThatAnswersKeepsItsLockAndSoDoesOneOfAnotherLake() {
    server.lockedBy.set(1);
    assertThatThrownBy(server.engine()::sync).hasMessageContaining("already being written");
    assertThat(table.read()).isEqualTo(ServiceState.VACANT);
    server.lockedBy.set(0);
    server.engine().sync();

    server.beforeLogState =
        () -> {
          server.beforeLogState = () -> {};
          assertThatThrownBy(server.engine()::sync).hasMessageContaining("already being written");
        };
    assertThat(server.engine().sync().complete()).isTrue();
    assertThat(server.locksTaken).hasValue(2);
  }

  /** Neither answers: a service has only its lease, and a short command does not look. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aStartingServiceKeepsItsLockAndSoDoesAProcessThatTakesItAgainAndAgain(boolean isService) {
    server.engine().sync();
    System.setProperty("firn.lease.grace-ms", "0");
    System.setProperty("firn.lock.max-poll-ms", "100");
    server.lockedBy.set(1);
    Lease lease = new Lease(new Lease.Holder("ab", 1, ""), Duration.ofSeconds(1), true, 0, false);
    server.beforeIsLocked =
        isService
            ? () -> table.update(state -> state.withLease(lease))
            : server.locksTaken::incrementAndGet;

    assertThatThrownBy(server.engine()::sync).hasMessageContaining("already being written");
    assertThat(server.lockedBy).hasValue(1);
  }

  @Test
  void theStatusTellsOfAServiceThatFailsOrIsSilent() {
    start();
    await(() -> server.engine().status().health() == Health.OK);
    server.beforeLock =
        () -> {
          throw new FirnException.OutsideFailure("The server is full.");
        };
    service.control().endSession();
    await(() -> server.engine().status().health() == Health.STALLED);
    assertThat(server.engine().status().problems()).singleElement().asString().contains("is full");
    server.beforeLock = () -> {};
    await(() -> server.engine().status().health() == Health.OK);
    Lease lease = table.read().lease().orElseThrow();
    stop();

    ServiceReport old = new ServiceReport(Instant.now().minus(Duration.ofMinutes(6)), "");
    table.update(state -> state.withLease(lease).withReport(old));
    Optional<Instant> before = Optional.of(old.time());
    assertThat(ServiceReport.findStall(settings, settings.lake()::open, before))
        .get()
        .asString()
        .contains("no sign of life");
    assertThat(server.engine().status().health())
        .as("after a later checkpoint")
        .isEqualTo(Health.OK);
  }

  @Test
  void anErrorOnTheThreadOfTheLeaseEndsTheService() {
    Error error = new OutOfMemoryError("of this test");
    try (ServiceLease lease =
        new ServiceLease(service.control(), settings.lake()::open, server::connect)) {
      lease.start(
          () -> {
            throw error;
          });

      assertThat(
              Polling.until(
                  service.control()::isStopped, Duration.ofSeconds(20), Duration.ofMillis(50)))
          .isTrue();
      assertThatThrownBy(lease::throwIfBroken).isSameAs(error);
    }
  }

  private void start() {
    ended = CompletableFuture.runAsync(service::run, task -> new Thread(task).start());
  }

  /** Throws the failure that has ended the service, as a wait would only time out. */
  private boolean isWriting() {
    if (ended.isDone()) {
      ended.join();
    }
    return table.read().lease().filter(Lease::writing).isPresent();
  }

  private static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, Duration.ofMinutes(1), Duration.ofMillis(50))).isTrue();
  }

  /** Gives a source of files an identity, and a lock like a database's. */
  private final class Server {
    private final String identity;
    private final AtomicLong lockedBy = new AtomicLong();
    private final AtomicInteger locksTaken = new AtomicInteger();
    private final AtomicInteger breaksToFail = new AtomicInteger();
    private volatile Runnable beforeLock = () -> {};
    private volatile Runnable beforeLogState = () -> {};
    private volatile Runnable beforeIsLocked = () -> {};

    /** Whether the next connection that takes the lock fails, and keeps it. */
    private final AtomicBoolean freezes = new AtomicBoolean();

    Server(String identity) {
      this.identity = identity;
    }

    IngestEngine engine() {
      return new IngestEngine(settings, settings.lake()::open, this::connect);
    }

    private Source connect() {
      Source files =
          settings.connect(() -> SourceStateReader.read(settings, settings.lake()::open));
      AtomicBoolean locked = new AtomicBoolean();
      return (Source)
          Proxy.newProxyInstance(
              getClass().getClassLoader(),
              Stream.concat(
                      Arrays.stream(files.getClass().getInterfaces()),
                      Stream.of(SupportsServerLock.class))
                  .toArray(Class<?>[]::new),
              (proxy, method, arguments) -> {
                if (method.getName().equals("logState")) {
                  beforeLogState.run();
                }
                switch (method.getName()) {
                  case "identity" -> {
                    return Optional.of(identity);
                  }
                  case "isLocked" -> {
                    beforeIsLocked.run();
                    return lockedBy.get() != 0;
                  }
                  case "lock" -> {
                    lock();
                    locked.set(true);
                  }
                  case "breakLock" -> {
                    if (breaksToFail.getAndDecrement() <= 0) {
                      lockedBy.compareAndSet((long) arguments[0], 0);
                    }
                  }
                  case "close" -> {
                    files.close();
                    if (locked.get()) {
                      lockedBy.set(0);
                    }
                  }
                  default -> {
                    try {
                      return method.invoke(files, arguments);
                    } catch (InvocationTargetException e) {
                      throw e.getCause();
                    }
                  }
                }
                return null;
              });
    }

    private void lock() {
      beforeLock.run();
      if (!lockedBy.compareAndSet(0, ProcessHandle.current().pid())) {
        throw LockFailures.alreadyLocked(
            "shop", "firn pid %s, which is connection %s".formatted(lockedBy, locksTaken));
      }
      locksTaken.incrementAndGet();
      if (freezes.getAndSet(false)) {
        throw new FirnException.OutsideFailure("The connection is frozen.");
      }
    }
  }
}
