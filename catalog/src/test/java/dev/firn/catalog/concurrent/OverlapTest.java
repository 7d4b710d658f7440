package dev.firn.catalog.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 100, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class OverlapTest {
  private final Gauge requests = new Gauge();
  private final Gauge held = new Gauge();

  /** How many of something there are, and the most that there have been. */
  private static final class Gauge {
    final AtomicInteger now = new AtomicInteger();
    final AtomicInteger peak = new AtomicInteger();

    void up() {
      peak.accumulateAndGet(now.incrementAndGet(), Math::max);
    }

    void down() {
      now.decrementAndGet();
    }
  }

  @Test
  void tasksThatMakeNoRequestUseNoOtherThread() {
    Set<Thread> threads = ConcurrentHashMap.newKeySet();

    Overlap.forEach(
        numbers(20), file -> Overlap.map(numbers(20), page -> threads.add(Thread.currentThread())));

    assertThat(threads).containsExactly(Thread.currentThread());
  }

  @Test
  void requestsAreInFlightTogether() {
    CountDownLatch all = new CountDownLatch(Overlap.MAX_FILES);

    List<Integer> results =
        Overlap.map(
            numbers(200),
            file -> {
              request("table", () -> arriveAndAwait(all));
              return file;
            });

    assertThat(results).isEqualTo(numbers(200));
  }

  @Test
  void nestedWorkEndsAndKeepsToTheLimitsOnRequestsAndThreads() {
    AtomicInteger done = new AtomicInteger();

    Overlap.forEachTable(
        numbers(70),
        table ->
            Overlap.forEach(
                numbers(8),
                file -> {
                  held.up();
                  Overlap.map(
                      numbers(8),
                      page -> {
                        request("table " + table, () -> LockSupport.parkNanos(5_000_000));
                        return done.incrementAndGet();
                      });
                  held.down();
                }));

    assertThat(done).hasValue(70 * 8 * 8);
    assertThat(requests.peak).hasValueBetween(2, RequestLimit.MAX_REQUESTS);
    assertThat(held.peak).hasValueLessThanOrEqualTo(3 * RequestLimit.MAX_REQUESTS + 1);
  }

  @Test
  void whatIsReadAheadFitsInMemory() {
    long budget = Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 8);

    try (ReadAhead<Integer> ahead = Overlap.readAhead(numbers(50), n -> budget / 8, this::load)) {
      ahead.forEachRemaining(
          result -> {
            LockSupport.parkNanos(1_000_000);
            held.down();
          });
    }

    // Half of the budget, the one that is being used, and one that the caller has fetched itself.
    assertThat(held.peak).hasValueBetween(2, 6);
    assertThat(Overlap.map(numbers(3), this::load)).containsExactly(0, 1, 2);
  }

  @Test
  void anItemThatIsLargerThanAllMemoryIsReadAlone() {
    Overlap.forEach(
        numbers(5),
        n -> Long.MAX_VALUE / 4,
        n -> {
          load(n);
          held.down();
        });

    assertThat(held.peak).hasValue(1);
  }

  @Test
  void aFailureIsThrownOnceNothingRunsAndAllThatWasReadIsClosed() {
    RuntimeException failure = new IllegalStateException("no such file");
    AtomicInteger started = new AtomicInteger();

    assertThatThrownBy(
            () -> {
              try (ReadAhead<AutoCloseable> ahead =
                  Overlap.readAhead(
                      numbers(1000),
                      n -> 0,
                      n -> {
                        started.incrementAndGet();
                        if (n == 20) {
                          throw failure;
                        }
                        load(n);
                        return held::down;
                      })) {
                while (ahead.hasNext()) {
                  ahead.next().close();
                }
              }
            })
        .isSameAs(failure);

    assertThat(requests.now).hasValue(0);
    assertThat(held.now).hasValue(0);
    assertThat(started).hasValueLessThan(100);
  }

  @Test
  void oneTablesFailureStopsNoOther() {
    Set<Integer> done = ConcurrentHashMap.newKeySet();

    assertThatThrownBy(
            () ->
                Overlap.forEachTable(
                    numbers(200),
                    table ->
                        Overlap.forEach(
                            numbers(3),
                            file -> {
                              if (table == 0) {
                                throw new IllegalStateException("table 0");
                              }
                              done.add(load(table * 3 + file));
                            })))
        .hasMessage("table 0");

    assertThat(done).hasSize(199 * 3);
  }

  @Test
  void anInterruptEndsAllTasksAndStaysSet() throws Exception {
    CountDownLatch waiting = new CountDownLatch(10);
    FutureTask<Boolean> call =
        new FutureTask<>(
            () -> {
              assertThatThrownBy(
                      () ->
                          Overlap.forEach(
                              numbers(100),
                              n ->
                                  request(
                                      "table",
                                      () -> {
                                        waiting.countDown();
                                        await(new CountDownLatch(1));
                                      })))
                  .isInstanceOf(CancellationException.class);
              return Thread.interrupted() && requests.now.get() == 0;
            });
    Thread caller = new Thread(call);
    caller.start();
    waiting.await();

    caller.interrupt();

    assertThat(call.get()).isTrue();
  }

  @Test
  void stalledTablesAndLargeUploadsLeaveRoomForACommit() throws Exception {
    RequestLimit limit = new RequestLimit(16);
    CountDownLatch end = new CountDownLatch(1);
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < 60; i++) {
      String group =
          i < 30
              ? RequestLimit.groupOf("w/copied" + i + "/data/a.parquet", 32 << 20)
              : RequestLimit.groupOf("s3://b/w/stalled/data/" + i + "/a.parquet", 0);
      Thread thread = new Thread(() -> send(limit, group, () -> await(end)));
      threads.add(thread);
      thread.start();
      while (thread.getState() != Thread.State.WAITING) {
        Thread.yield();
      }
    }
    assertThat(requests.now).hasValue(8 + 4);

    send(limit, RequestLimit.groupOf("w/copied1/data/b.parquet", 1000), () -> {});
    threads.get(59).interrupt();
    threads.get(59).join();
    end.countDown();

    for (Thread thread : threads) {
      thread.join();
    }
    assertThat(requests.peak).hasValueLessThanOrEqualTo(16);
  }

  @Test
  void aStalledTableLeavesThreadsForTheOthers() {
    CountDownLatch both = new CountDownLatch(2);
    FutureTask<Boolean> others =
        new FutureTask<>(
            () -> Overlap.forEachTable(numbers(2), table -> arriveAndAwait(both)), true);

    stall(
        14,
        new CountDownLatch(1),
        () -> {
          new Thread(others).start();
          assertThat(others).succeedsWithin(Duration.ofSeconds(20));
        });
  }

  @Test
  void aRequestWithinARequestNeedsNoSecondPlace() {
    RequestLimit limit = new RequestLimit(1);

    assertThat(limit.send("files", () -> limit.send("catalog", () -> "token"))).isEqualTo("token");
  }

  /** Nests calls, each of which takes all the helpers that it can get and keeps them waiting. */
  private static void stall(int depth, CountDownLatch end, Runnable meanwhile) {
    Overlap.forEach(
        numbers(Overlap.MAX_FILES),
        file -> {
          if (file > 0) {
            await(end);
            return;
          }
          try {
            numbers(Overlap.MAX_FILES).forEach(unused -> Overlap.beforeWaiting());
            if (depth > 1) {
              stall(depth - 1, end, meanwhile);
            } else {
              meanwhile.run();
            }
          } finally {
            end.countDown();
          }
        });
  }

  private int load(int number) {
    held.up();
    request("table", () -> LockSupport.parkNanos(2_000_000));
    return number;
  }

  private void request(String group, Runnable reply) {
    send(RequestLimit.ofProcess(), group, reply);
  }

  private void send(RequestLimit limit, String group, Runnable reply) {
    limit.send(
        group,
        () -> {
          requests.up();
          try {
            reply.run();
            return true;
          } finally {
            requests.down();
          }
        });
  }

  private static void arriveAndAwait(CountDownLatch latch) {
    latch.countDown();
    await(latch);
  }

  private static void await(CountDownLatch latch) {
    try {
      latch.await();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
  }

  private static List<Integer> numbers(int count) {
    return IntStream.range(0, count).boxed().toList();
  }
}
