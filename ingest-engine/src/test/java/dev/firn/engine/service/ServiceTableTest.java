package dev.firn.engine.service;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServiceTableTest {
  private static final Lease.Holder HOLDER = new Lease.Holder("ab", 1, "there");

  @TempDir Path folder;

  @Test
  void aLostRaceIsRepeatedAndNoChangeLeavesAFileBehind() throws IOException {
    Machine machine = new Machine(folder, "one", "maintenance: {orphan-age: 1ms}");
    try (ServiceTable table = machine.serviceTable();
        ServiceTable rival = machine.serviceTable()) {
      assertThat(table.read()).isEqualTo(ServiceState.VACANT);
      assertThat(folder.resolve("lake")).doesNotExist();
      table.update(ServiceTableTest::renewed);

      AtomicBoolean raced = new AtomicBoolean();
      table.update(
          state -> {
            if (!raced.getAndSet(true)) {
              rival.update(ServiceTableTest::renewed);
            }
            return renewed(state);
          });
      for (int change = 3; change < ServiceTable.CHANGES_PER_CLEANUP; change++) {
        table.update(ServiceTableTest::renewed);
      }

      assertThat(rival.read().lease().orElseThrow().renewals())
          .isEqualTo(ServiceTable.CHANGES_PER_CLEANUP);
    }
    try (Stream<Path> files = Files.walk(folder.resolve("lake"))) {
      List<String> names = files.filter(Files::isRegularFile).map(Path::toString).toList();
      assertThat(names).hasSize(12).filteredOn(name -> name.endsWith(".avro")).hasSize(1);
    }
  }

  @Test
  void aMachineCanAnswerOneWhoseClockIsADayAhead() throws IOException {
    Machine machine = new Machine(folder, "one", "");
    try (ServiceTable ahead = machine.serviceTable()) {
      ahead.update(ServiceTableTest::renewed);
    }
    String tomorrow = "-ms\":" + (System.currentTimeMillis() + Duration.ofDays(1).toMillis());
    try (Stream<Path> files = Files.walk(folder.resolve("lake"))) {
      for (Path file : files.filter(path -> path.toString().endsWith(".json")).toList()) {
        Files.writeString(file, Files.readString(file).replaceAll("-ms\":\\d{13}", tomorrow));
      }
    }

    try (ServiceTable behind = machine.serviceTable()) {
      behind.update(ServiceTableTest::renewed);
      behind.update(ServiceTableTest::renewed);

      assertThat(behind.read().lease().orElseThrow().renewals()).isEqualTo(3);
    }
  }

  private static ServiceState renewed(ServiceState state) {
    long renewals = state.lease().map(Lease::renewals).orElse(0L);
    return state.withLease(new Lease(HOLDER, Duration.ofSeconds(1), true, renewals + 1, false));
  }
}
