package dev.firn.engine.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.feed.TableRows;
import dev.firn.source.support.Polling;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Services and commands that have only the lake in common, as a source of files has no lock. */
@Tag("slow")
@Timeout(value = 5, unit = TimeUnit.MINUTES)
class TwoMachinesTest {
  private static final String RULES = "tables: [{match: '*.*', key: id}]\n";
  private static final String EVENT =
      "{\"after\":{\"id\":%d},\"source\":{\"db\":\"mill\",\"table\":\"t\"},\"op\":\"c\",\"ts_ms\":1}\n";

  @TempDir Path folder;
  private Machine elsewhere;
  @AutoClose private ServiceTable table;
  @AutoClose private Lake lake;

  @BeforeEach
  void addAnEvent() throws IOException {
    elsewhere = new Machine(folder, "elsewhere", RULES);
    table = elsewhere.serviceTable();
    lake = elsewhere.settings().lake().open();
    add(1);
  }

  @Test
  void aStandbyWaitsForAPausedServiceAndTakesOverWhenItEnds() throws IOException {
    try (Service first = new Service("first")) {
      first.await(() -> ids().equals(List.of(1)));
      assertThatThrownBy(elsewhere.engine()::sync)
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("already being written by firn pid ");
      Lease.Holder holder = lease().holder();

      try (Service second = new Service("second")) {
        second.await(() -> second.health().standby().isPresent());
        first.engine.changeSettings(
            new Machine(folder, "first", RULES + "paused: true").settings());
        first.await(() -> !lease().writing());
        long renewals = lease().renewals();
        add(2);
        assertThat(elsewhere.engine().sync().changes()).as("beside a paused service").isOne();
        add(3);
        assertThat(elsewhere.engine().recopy(Set.of("mill.t")).parked()).isEmpty();
        assertThat(ids()).containsExactly(1, 2, 3);
        assertThat(lease().renewals()).isGreaterThan(renewals);
        assertThat(lease().holder()).isEqualTo(holder);

        add(4);
        first.close();
        second.await(() -> ids().equals(List.of(1, 2, 3, 4)));
        assertThat(second.health().standby()).isEmpty();
      }
    }
    assertThat(table.read()).isEqualTo(ServiceState.VACANT);
    assertThat(folder.resolve("second")).isDirectoryNotContaining("glob:**service*");
  }

  @Test
  void aRequestIsCarriedOutOnlyForTheSameFilesReadInTheSameWay() throws IOException {
    Files.createDirectory(folder.resolve("other"));
    Files.createSymbolicLink(folder.resolve("mounted"), folder.resolve("in"));
    try (Service service = new Service("first")) {
      service.await(() -> ids().equals(List.of(1)) && lease().writing());
      for (String keys : List.of("path: other", "path: in, on-missing-row: fill-null")) {
        assertThatThrownBy(elsewhere.withSource(keys).engine()::recopyAll)
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageContaining("another source");
      }
      assertThat(elsewhere.withSource("path: mounted").engine().recopyAll().complete()).isTrue();
    }
  }

  @Test
  void aSyncWaitsOnceForAServiceThatHasCrashedElsewhere() {
    Lease.Holder crashed = new Lease.Holder("ab", 1, "there");
    table.update(
        state -> state.withLease(new Lease(crashed, Duration.ofMillis(10), true, 0, false)));

    System.setProperty("firn.lease.grace-ms", "200");
    try {
      assertThat(elsewhere.engine().sync().complete()).isTrue();
    } finally {
      System.clearProperty("firn.lease.grace-ms");
    }

    assertThat(ids()).containsExactly(1);
    assertThat(table.read()).isEqualTo(ServiceState.VACANT);
  }

  @Test
  void aServiceThatHasCrashedOnThisMachineIsNotWaitedFor() throws IOException {
    Lease.Holder crashed = new Lease.Holder("ab", 1, "here");
    table.update(state -> state.withLease(new Lease(crashed, Duration.ofDays(1), false, 0, false)));
    Path left = Files.createDirectories(folder.resolve("first")).resolve(".shop.service-ab.lock");
    Files.createFile(left);

    try (Service restarted = new Service("first")) {
      restarted.await(() -> ids().equals(List.of(1)));
    }

    assertThat(left).doesNotExist();
  }

  @Test
  void anIdleServiceWritesNothingAndOneThatIsOvertakenBecomesAStandby() throws IOException {
    try (Service service = new Service("first")) {
      service.await(() -> ids().equals(List.of(1)));
      assertThat(lease().renewals()).isZero();

      Lease rival =
          new Lease(new Lease.Holder("ab", 1, "there"), Duration.ofDays(1), true, 0, false);
      // So a live rival's file looks on a shared disk whose locks do not reach other machines.
      Files.createFile(folder.resolve("first/.shop.service-ab.lock"));
      table.update(state -> state.withLease(rival));
      service.await(
          () -> service.health().standby().isPresent() || !table.read().isHeldBy(rival.holder()));
      assertThat(table.read().isHeldBy(rival.holder())).isTrue();
      assertThat(service.health().standby().orElseThrow()).contains("firn pid 1 on there");

      add(2);
      table.update(state -> ServiceState.VACANT);
      service.await(() -> ids().equals(List.of(1, 2)));
    }
  }

  @Test
  void aServiceThatWaitsForTheRestOfALineIsUpToDate() throws IOException {
    String start = EVENT.substring(0, EVENT.indexOf('%'));
    String rest = EVENT.substring(start.length());
    try (Service service = new Service("first")) {
      PipelineActivity activity = service.engine.control().activity();
      int id = 1;
      for (String file : List.of("in/events", "in/later")) {
        append(file, start);
        Instant written = Instant.now();
        service.await(() -> activity.currentAsOf().filter(written::isBefore).isPresent());
        append(file, rest.formatted(++id));
      }
      service.await(() -> ids().equals(List.of(1, 2, 3)));
    }
  }

  @Test
  void aServiceWaitsAtAGapAndMendsItWhenAsked() throws IOException {
    try (Service service = new Service("first")) {
      service.await(() -> ids().equals(List.of(1)));
      Files.move(
          Files.writeString(folder.resolve("other"), EVENT.formatted(7)),
          folder.resolve("in/events"),
          StandardCopyOption.ATOMIC_MOVE);
      service.await(() -> service.health().decision().isPresent());
      assertThat(service.health().decision().orElseThrow().message()).contains("firn recopy --all");

      assertThat(elsewhere.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isOne();
      SessionOutcome outcome = elsewhere.engine().recopyAll();

      assertThat(outcome.parked()).isEmpty();
      add(8);
      service.await(() -> ids().contains(8) && service.health().decision().isEmpty());
      assertThat(table.read().requests()).isEmpty();
    }
  }

  @Test
  void aCommandWithOtherRulesIsRefusedAndOneThatIsStoppedLeavesNoRequest() {
    String source;
    try (Service service = new Service("first")) {
      service.await(() -> ids().equals(List.of(1)) && lease().writing());
      source = lease().source();
      String hiding = "tables: [{match: '*.*', key: id, columns: {card: {exclude: true}}}]";
      assertThatThrownBy(new Machine(folder, "elsewhere", hiding).engine()::recopyAll)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("other settings");
    }

    Lease slow =
        new Lease(new Lease.Holder("ab", 1, "there"), Duration.ofDays(1), true, 0, false, source);
    table.update(state -> state.withLease(slow));
    IngestEngine command = elsewhere.engine();
    CompletableFuture<SessionOutcome> result = CompletableFuture.supplyAsync(command::recopyAll);
    await(() -> !table.read().requests().isEmpty());
    command.control().stop();

    assertThatThrownBy(result::join).hasMessageContaining("Nothing was changed");
    assertThat(table.read().requests()).isEmpty();
  }

  private Lease lease() {
    return table.read().lease().orElseThrow();
  }

  private void add(int id) throws IOException {
    append("in/events", EVENT.formatted(id));
  }

  private void append(String file, String text) throws IOException {
    Files.writeString(
        folder.resolve(file), text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }

  private List<Integer> ids() {
    List<Integer> ids = new ArrayList<>();
    try {
      TableRows.current(lake.catalog().loadTable(TableIdentifier.of("mill", "t")))
          .forEachRow(row -> ids.add(((Number) row.get(0)).intValue()));
    } catch (NoSuchTableException e) {
      return List.of();
    }
    return ids.stream().sorted().toList();
  }

  private static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, Duration.ofMinutes(2), Duration.ofMillis(50))).isTrue();
  }

  /** {@code firn run} on a machine of its own. */
  private final class Service implements AutoCloseable {
    private final IngestEngine engine;
    private final CompletableFuture<Void> ended;

    Service(String machine) {
      engine = new Machine(folder, machine, RULES).engine();
      ended = CompletableFuture.runAsync(engine::run, task -> new Thread(task).start());
    }

    PipelineHealth health() {
      return engine.control().activity().health();
    }

    void await(BooleanSupplier condition) {
      TwoMachinesTest.await(() -> ended.isDone() || condition.getAsBoolean());
      assertThat(ended).isNotDone();
    }

    @Override
    public void close() {
      engine.control().stop();
      ended.join();
    }
  }
}
