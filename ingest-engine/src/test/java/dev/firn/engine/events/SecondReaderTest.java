package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsSecondReader;
import dev.firn.source.ability.SupportsSecondReader.Loan;
import dev.firn.source.support.Polling;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * A table that has to go back in the log does so on a second reader. The test holds that reader up,
 * and sees another table commit meanwhile.
 */
@Timeout(300)
class SecondReaderTest {
  private static final String RULES = "commit: {interval: 20ms}\ntables: [%s]";

  @TempDir private Path folder;

  private final AtomicInteger passes = new AtomicInteger();
  private final AtomicInteger waiting = new AtomicInteger();
  private volatile boolean held;
  private volatile Runnable beforePass = () -> {};

  private EventPipeline files;
  private IngestEngine engine;
  private CompletableFuture<Void> service = CompletableFuture.completedFuture(null);
  private int goodRows;

  @BeforeEach
  void readFiles() {
    files = new EventPipeline(folder);
    files.settings(RULES.formatted("{match: '*.*', key: id}"));
    addGoodRow();
  }

  @AfterEach
  void stop() {
    held = false;
    if (!service.isDone()) {
      engine.control().stop();
    }
    service.join();
  }

  @Test
  void aReplayAndALaterSnapshotHoldUpNoOtherTable() throws Exception {
    files.add("1", insert("t", "{'id':1,'n':1}"), insert("t", "{'id':2,'n':2}"));
    files.sync();
    start();

    commitsBeside(() -> files.add("1", insert("t", "{'id':3,'n':'three'}")));
    awaitRows("mill.t", "1|1", "2|2", "3|three");

    commitsBeside(
        () ->
            files.add(
                "1",
                files.read("t", "{'id':2,'n':'two'}", "first"),
                files.read("t", "{'id':4,'n':'four'}", "last")));
    awaitRows("mill.t", "2|two", "4|four");

    CompletableFuture<CompletableFuture<?>> recopy = new CompletableFuture<>();
    commitsBeside(() -> recopy.complete(engine.control().tasks().recopy("mill.t")));
    assertThat(recopy.get().get()).isEqualTo(Optional.empty());
    files.add("1", insert("t", "{'id':5,'n':'five'}"));
    awaitRows("mill.t", "2|two", "4|four", "5|five");

    // What the second readers have learned is stored, so no later run does their work again.
    stop();
    int commits = files.summaries("mill.t").size();
    files.sync();
    assertThat(files.summaries("mill.t")).hasSize(commits);
  }

  @Test
  void aTableThatComesBackBringsItsNewColumnsAndDeadLetters() {
    files.settings(RULES.formatted("{match: mill.log, mode: append}, {match: mill.good, key: id}"));
    files.add("1", insert("log", "{'id':1}"), insert("log", "{'id':2,'id':2}"));
    files.add("1", insert("log", "{'id':3}"), insert("log", "{'id':4,'n':4}"));
    files.add("1", insert("late", "{'id':1}"), insert("log", "{'id':5,'id':5}"));
    files.syncParking("mill.log");

    files.source("on-bad-event: dead-letter");
    files.settings(RULES.formatted("{match: mill.log, mode: append}, {match: '*.*', key: id}"));
    commitsBeside(this::start);
    awaitRows("mill.late", "1");
    await(() -> files.rows("mill.log").size() == 3);
    files.add("1", insert("log", "{'id':6}"));
    await(() -> files.rows("mill.log").size() >= 4);

    assertThat(files.select("mill.log", "id", "n"))
        .containsExactly("1|null", "3|null", "4|4", "6|null");
    assertThat(files.select("firn_meta.dead_letters_events", "place"))
        .containsExactly("1, line 3", "1, line 7");
  }

  @Test
  void aRecopyOfTheDeadLettersKeepsThoseOfATableThatIsAway() throws Exception {
    String letters = "firn_meta.dead_letters_events";
    files.source("on-bad-event: dead-letter");
    files.add("1", insert("t", "{'id':1,'n':1}"), insert("t", "{}"), insert("good", "{}"));
    files.sync();
    files.add("1", insert("t", "{'id':2,'n':'two'}"));

    // The first pass finds t's bad event again, and the second takes it for recorded.
    beforePass = () -> held = passes.get() == 2;
    start();
    await(() -> waiting.get() > 0);
    assertThat(engine.control().tasks().recopy(letters).get()).isEqualTo(Optional.empty());
    held = false;
    awaitRows("mill.t", "1|1", "2|two");

    assertThat(files.select(letters, "place")).containsExactly("1, line 3", "1, line 4");
  }

  /** A sync commits in the second reader's place. A plan must not store the older history. */
  @Test
  void aLentTableIsDescribedWithTheHistoryThatItHasCommitted() {
    files.add("1", insert("t", "{'id':1}"));
    files.sync();
    try (Source lender = connect(files.load())) {
      TableFingerprint before = fingerprintOfT(lender);
      Loan loan = ((SupportsSecondReader) lender).lend(Set.of(new TableName("mill", "t")));
      files.add("1", files.read("t", "{'id':2}", "first"), files.read("t", "{'id':3}", "last"));
      files.sync();
      loan.end();

      try (Source fresh = connect(files.load())) {
        assertThat(fingerprintOfT(lender)).isEqualTo(fingerprintOfT(fresh)).isNotEqualTo(before);
      }
    }
  }

  @Test
  void aTableCommitsUpToItsNextBadEvent() {
    files.add("1", insert("t", "{'id':1}"));
    files.sync();
    files.settings(RULES.formatted("{match: mill.good, key: id}"));
    files.add("1", insert("t", "{'id':2}"), insert("t", "{}"), insert("t", "{'id':3}"));
    files.sync();

    files.settings(RULES.formatted("{match: '*.*', key: id}"));
    commitsBeside(this::start);
    await(() -> passes.get() >= 2);
    assertThat(files.rows("mill.t")).containsExactly("1", "2");
    stop();
    assertThat(files.syncParking("mill.t")).contains("1, line 4");
  }

  @Test
  void aReplayEndsAlthoughBadEventsKeepComing() {
    files.source("on-bad-event: dead-letter");
    files.add("1", insert("t", "{'id':1,'n':1}"));
    files.sync();
    files.add("1", insert("t", "{'id':2,'n':'two'}"), insert("t", "{}"));
    beforePass = () -> files.add("1", insert("t", "{}"));

    start();
    await(() -> passes.get() > 5 || files.rows("mill.t").size() == 2);
    assertThat(files.rows("mill.t")).containsExactly("1|1", "2|two");
    stop();
    files.sync();
    assertThat(files.rows("firn_meta.dead_letters_events")).hasSize(1 + passes.get());
  }

  @Test
  void theStreamTakesALaterSnapshotItselfIfTheSecondReaderFails() {
    files.add("1", insert("t", "{'id':1}"));
    files.sync();
    files.add("1", files.read("t", "{'id':2}", "first"), files.read("t", "{'id':3}", "last"));
    beforePass =
        () -> {
          throw new FirnException.OutsideFailure("Too many connections.");
        };

    start();
    await(() -> passes.get() > 2 || !files.rows("mill.t").contains("1"));
    assertThat(files.rows("mill.t")).containsExactly("2", "3");
    assertThat(passes).hasValue(1);
  }

  @Test
  void aCommandThatReplaysToHideAColumnEndsOnlyAfterThePurge() {
    files.add("1", insert("t", "{'id':1,'mail':'x'}"));
    files.sync();
    files.settings(
        RULES.formatted(
            "{match: mill.t, key: id, columns: {mail: {exclude: true}}}, {match: '*.*', key: id}"));

    assertThat(files.recopy("mill.t")).isEmpty();
    assertThat(files.states("mill.t")).containsExactly(List.of("1"));
  }

  /** Does something that needs a second reader, and holds that up until another table commits. */
  private void commitsBeside(Runnable cause) {
    held = true;
    cause.run();
    await(() -> waiting.get() > 0);
    addGoodRow();
    await(() -> files.rows("mill.good").size() == goodRows);
    held = false;
    await(() -> waiting.get() == 0);
  }

  private void start() {
    PipelineSettings settings = files.load();
    engine =
        new IngestEngine(settings, settings.lake()::open, () -> holdingLoans(connect(settings)));
    service = CompletableFuture.runAsync(engine::run, task -> new Thread(task).start());
  }

  private static Source connect(PipelineSettings settings) {
    return settings.connect(() -> SourceStateReader.read(settings, settings.lake()::open));
  }

  private static TableFingerprint fingerprintOfT(Source source) {
    return source.describeTables(table -> table.table().equals("t")).get(0).fingerprint();
  }

  private Source holdingLoans(Source source) {
    return (Source)
        Proxy.newProxyInstance(
            getClass().getClassLoader(),
            source.getClass().getInterfaces(),
            (proxy, method, arguments) -> {
              try {
                Object result = method.invoke(source, arguments);
                return result instanceof Loan loan ? new HeldLoan(loan) : result;
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }

  private void addGoodRow() {
    goodRows++;
    files.add("1", insert("good", "{'id':" + goodRows + "}"));
  }

  private String insert(String table, String row) {
    return files.change(table, "c", row);
  }

  private void awaitRows(String table, String... rows) {
    await(() -> files.tables().contains(table) && files.rows(table).equals(List.of(rows)));
  }

  private void await(BooleanSupplier condition) {
    Polling.until(
        () -> service.isDone() || condition.getAsBoolean(),
        Duration.ofMinutes(1),
        Duration.ofMillis(50));
    assertThat(service).isNotDone();
    assertThat(condition.getAsBoolean()).isTrue();
  }

  private final class HeldLoan implements Loan {
    private final Loan loan;

    HeldLoan(Loan loan) {
      this.loan = loan;
    }

    @Override
    public Source connect() {
      passes.incrementAndGet();
      beforePass.run();
      if (held) {
        waiting.incrementAndGet();
        Polling.until(() -> !held, Duration.ofMinutes(3), Duration.ofMillis(10));
        waiting.decrementAndGet();
      }
      return loan.connect();
    }

    @Override
    public boolean hasUnrecordedDeadLetters() {
      return loan.hasUnrecordedDeadLetters();
    }

    @Override
    public boolean end() {
      return loan.end();
    }
  }
}
