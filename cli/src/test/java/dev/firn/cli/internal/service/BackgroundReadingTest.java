package dev.firn.cli.internal.service;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.FirnException;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Queue;
import org.junit.jupiter.api.Test;

class BackgroundReadingTest {
  private final Queue<Runnable> started = new ArrayDeque<>();
  private Instant now = Instant.parse("2030-01-01T00:00:00Z");
  private int secondsToRead;
  private boolean failing;
  private int readings;
  private final BackgroundReading<Integer> reading =
      new BackgroundReading<>(this::read, started::add, () -> now);

  @Test
  void aRequestStartsOneReadingAndDoesNotWaitForIt() {
    assertThat(reading.get().value()).isEmpty();
    now = now.plusSeconds(600);
    assertThat(reading.get().value()).isEmpty();
    assertThat(started).hasSize(1);

    started.remove().run();

    assertThat(reading.get().current(now)).contains(1);
  }

  @Test
  void oneTimeoutCausesNoLongRestButASlowCatalogDoes() {
    assertThat(restAfterReadingFor(0)).isOne();
    assertThat(restAfterReadingFor(90)).isOne();
    assertThat(restAfterReadingFor(0)).isOne();
    assertThat(restAfterReadingFor(3)).isOne();
    assertThat(restAfterReadingFor(3)).isEqualTo(30);
    assertThat(restAfterReadingFor(40)).isEqualTo(30);
    assertThat(restAfterReadingFor(40)).isEqualTo(60);
    failing = true;
    assertThat(restAfterReadingFor(90)).isOne();
  }

  @Test
  void aValueIsNotCurrentAfterAFailureOrWhenItIsOld() {
    Instant first = now;
    restAfterReadingFor(0);
    assertThat(reading.last().current(first.plusSeconds(179))).contains(1);
    assertThat(reading.last().current(first.plusSeconds(181))).isEmpty();

    failing = true;
    restAfterReadingFor(0);

    assertThat(reading.last().current(now)).isEmpty();
    assertThat(reading.last().time()).contains(first);
    assertThat(reading.last().problem().orElseThrow()).contains("No answer");
  }

  /** Returns the seconds until a caller that asks every second gets the next reading started. */
  private int restAfterReadingFor(int seconds) {
    secondsToRead = seconds;
    reading.get();
    started.remove().run();
    int rest = 0;
    for (reading.get(); started.isEmpty(); reading.get()) {
      now = now.plusSeconds(1);
      rest++;
    }
    return rest;
  }

  private Integer read() {
    now = now.plusSeconds(secondsToRead);
    if (failing) {
      throw new FirnException.OutsideFailure("No answer");
    }
    return ++readings;
  }
}
