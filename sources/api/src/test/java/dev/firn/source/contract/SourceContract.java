package dev.firn.source.contract;

import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.catalog.FirnException;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourceFactories;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSettings;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.Hosts;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.Polling;
import dev.firn.source.table.Mask;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * What every source promises. A subclass says how to change a real database, and inherits the
 * tests. They find the source through its factory, call it as the engine would, and compare the
 * values of its batches with a model.
 *
 * <p>The database has one table of {@link Item items}, with a key, the text {@code name} and the
 * 64-bit integer {@code qty}.
 */
public abstract class SourceContract {
  private static final AtomicInteger PIPELINES = new AtomicInteger();

  private final String pipeline = "contract" + PIPELINES.incrementAndGet();
  private final ItemModel model = new ItemModel();
  private final List<ItemChange> changes = new ArrayList<>();
  private final List<Map<Long, Item>> rowsAfterTransactions = new ArrayList<>();
  private Path folder;
  private SourceSettings settings;
  private boolean promisesWatermarks;
  private SourceDriver driver;

  /**
   * Makes a fresh database with an empty table. It is called before each test.
   *
   * @return the keys and values of {@code source} in a pipeline file
   */
  protected abstract Map<String, Object> createSource() throws Exception;

  protected abstract TableName table();

  protected String keyColumn() {
    return "id";
  }

  /** Makes the changes in order, and as one transaction unless {@link #hasTransactions} says no. */
  protected abstract void apply(List<ItemChange> transaction) throws Exception;

  protected boolean hasTransactions() {
    return true;
  }

  /** Adds the nullable text column {@code note}. Where no columns are declared, does nothing. */
  protected abstract void addNoteColumn() throws Exception;

  /** Has the database lose its log of the changes so far, or at least of the last transaction. */
  protected abstract void loseLog() throws Exception;

  /** The pipeline's name, which no other test of this process has. */
  protected final String pipeline() {
    return pipeline;
  }

  /** A folder of this test's own, from which relative paths start. */
  protected final Path folder() {
    return folder;
  }

  /** Waits for what must happen sooner or later. */
  protected static void await(String what, BooleanSupplier condition) {
    assertThat(Polling.until(condition, SourceDriver.TIMEOUT, Duration.ofMillis(50)))
        .as(what)
        .isTrue();
  }

  @BeforeEach
  void fillSource(@TempDir Path temporary) throws Exception {
    folder = temporary;
    JsonNode keys = new ObjectMapper().valueToTree(createSource());
    ConfigNode source = ConfigNode.of("firn.yaml", "source", keys);
    settings = SourceFactories.load().read(source, folder);
    promisesWatermarks = SourceFactories.load().hasWatermarks(source);
    commit(model.inserts(200));
  }

  @AfterEach
  void closeSource() {
    if (driver != null) {
      driver.close();
    }
  }

  @Test
  void aCopyShowsOnePositionAndTheLogHasAllAfterIt() {
    connect(Map.of());
    assertThat(driver.restart()).as("the log of a new pipeline").isEmpty();
    Map<Long, Item> before = Map.copyOf(model.rows());

    driver.restartLog(() -> churn(5));

    if (hasRows()) {
      assertThat(driver.rows()).isEqualTo(before);
      changes.subList(0, before.size()).clear();
    }
    driver.catchUp();
    assertCaughtUp();
    assertThat(driver.source().check(driver.source().describeTables(table()::equals)))
        .noneMatch(CheckFinding::isFailure);
  }

  @Test
  void transactionsComeWholeAndInOrder() {
    firstSync(Map.of());
    churn(20);

    List<Map<Long, Item>> seen = new ArrayList<>();
    driver.streamTo(driver.source().currentPosition(), () -> seen.add(Map.copyOf(driver.rows())));

    assertCaughtUp();
    if (hasTransactions()) {
      assertThat(driver.changes()).isEqualTo(changes);
      assertThat(seen.stream().map(rowsAfterTransactions::indexOf).toList())
          .doesNotContain(-1)
          .isSorted();
    }
  }

  @Test
  void aNewProcessResumesFromAnyPositionWithoutLossOrRepeat() {
    firstSync(Map.of());
    Map<SourcePosition, SourceDriver.Commit> commits = new LinkedHashMap<>();
    for (int round = 0; round < 2; round++) {
      churn(3);
      driver.streamTo(
          driver.source().currentPosition(),
          () -> commits.put(driver.position(), driver.lastCommit()));
    }

    List<SourceDriver.Commit> all = List.copyOf(commits.values());
    for (int i = 0; i < all.size(); i += 1 + all.size() / 5) {
      driver.restartFrom(all.get(i));
      driver.catchUp();
      assertCaughtUp();
    }
  }

  @Test
  void aStreamStopsExactlyAtItsLimit() {
    firstSync(Map.of());
    churn(3);
    SourcePosition limit = driver.source().currentPosition();
    Map<Long, Item> atLimit = Map.copyOf(model.rows());
    churn(3);

    driver.streamTo(limit, () -> {});

    assertThat(driver.rows()).isEqualTo(atLimit);
    assertThat(driver.source().isAtOrAfter(driver.position(), limit)).isTrue();
    assertThat(driver.source().isAtOrAfter(limit, driver.position())).isTrue();
    assertThat(driver.source().isAtOrAfter(limit, driver.source().currentPosition())).isFalse();
    driver.catchUp();
    assertCaughtUp();
  }

  @Test
  void aWatermarkHasEveryTransactionUpToItsTimeAndMovesWhileIdle() {
    firstSync(Map.of());
    assertThat(driver.source() instanceof SupportsWatermark)
        .as("what the factory's hasWatermarks says")
        .isEqualTo(promisesWatermarks);
    if (!(driver.source() instanceof SupportsWatermark source)) {
      return;
    }
    for (int transactions : List.of(3, 0)) {
      churn(transactions);
      Instant committed = source.clock();
      await("the clock moves", () -> source.clock().isAfter(committed));

      SupportsWatermark.Watermark watermark = source.watermark(SourceDriver.TIMEOUT).orElseThrow();

      assertThat(watermark.time()).isAfter(committed).isBeforeOrEqualTo(source.clock());
      driver.streamTo(watermark.position(), () -> {});
      assertCaughtUp();
      assertThat(
              driver.source().isAtOrAfter(driver.source().currentPosition(), watermark.position()))
          .isTrue();
    }
  }

  @Test
  void theLogAfterAnAcknowledgedPositionIsKept() {
    firstSync(Map.of());
    churn(3);
    driver.catchUp();
    churn(3);

    driver.source().acknowledge(driver.position());

    assertThat(continuesFromLake(driver.restart())).isTrue();
    driver.catchUp();
    assertCaughtUp();
  }

  @Test
  void aMaskedColumnHasOnlyHashesInTheCopyAndTheLog() {
    firstSync(Map.of("name", TableRule.ColumnRule.masked(Mask.SHA256)));
    churn(3);
    driver.catchUp();

    Mask.Hasher hasher = Mask.SHA256.newHasher();
    model
        .rows()
        .replaceAll(
            (id, item) ->
                new Item(
                    id, item.name() == null ? null : hasher.hash(item.name()), item.qty(), null));
    assertThat(driver.rows()).isEqualTo(model.rows());
  }

  @Test
  void aValueThatItsColumnCannotHoldIsRescuedExactly() {
    firstSync(Map.of("qty", TableRule.ColumnRule.typed(Types.IntegerType.get(), "")));
    assertThat(driver.rescuedValues()).isEqualTo(model.rows().size());

    churn(3);
    driver.catchUp();

    assertCaughtUp();
  }

  @Test
  void aSecondWriterIsLockedOutUntilTheFirstHasClosed() {
    firstSync(Map.of());

    try (Source second = driver.connect()) {
      assertThatThrownBy(second::lock)
          .isInstanceOfSatisfying(
              FirnException.OutsideFailure.class,
              failure -> assertThat(LockFailures.holder(failure)).isPresent())
          .hasMessageContaining(pipeline);
      assertThat(continuesFromLake(second.logState())).as("what a reader sees").isTrue();
    }

    assertThat(continuesFromLake(driver.restart())).isTrue();
  }

  @Test
  void aLockInTheServerIsTakenOnlyFromTheProcessThatIsNamed() {
    connect(Map.of());
    try (Source first = driver.connect();
        Source second = driver.connect()) {
      if (!(second instanceof SupportsServerLock server)) {
        return;
      }
      long pid = ProcessHandle.current().pid();
      assertThat(server.isLocked()).isFalse();
      first.lock();
      assertThat(second.identity()).isPresent().isEqualTo(first.identity());

      server.breakLock(pid + 1, Hosts.localName());
      // Containers give all their processes the same few ids.
      server.breakLock(pid, "another-" + Hosts.localName());
      assertThat(server.isLocked()).isTrue();
      server.breakLock(pid, Hosts.localName());

      second.lock();
    }
  }

  @Test
  void aLostLogIsReportedAndCanBeStartedAfresh() throws Exception {
    firstSync(Map.of());
    List<ItemChange> lost = model.inserts(20);
    commit(lost);
    loseLog();

    assertThat(continuesFromLake(driver.restart())).isFalse();

    driver.restartLog(() -> {});
    commit(model.inserts(5));
    driver.catchUp();
    if (!hasRows()) {
      lost.forEach(change -> model.rows().remove(change.id()));
    }
    assertThat(driver.rows()).isEqualTo(model.rows());
  }

  @Test
  void aNewColumnArrivesFromTheMiddleOfABacklog() throws Exception {
    firstSync(Map.of());
    churn(3);
    addNoteColumn();
    model.addNotes();
    churn(3);

    driver.restart();
    driver.catchUp();

    assertThat(driver.rows()).isEqualTo(model.rows());
  }

  private void connect(Map<String, TableRule.ColumnRule> columns) {
    TableRule rule =
        TableRule.plain(table().toString(), null, SchemaCompatibility.BACKWARD, "firn.yaml")
            .withColumns(columns);
    driver = new SourceDriver(pipeline, settings, rule, table(), keyColumn(), folder);
  }

  private void firstSync(Map<String, TableRule.ColumnRule> columns) {
    connect(columns);
    driver.restart();
    driver.restartLog(() -> {});
    driver.catchUp();
    driver.changes().clear();
    changes.clear();
  }

  private void churn(int transactions) {
    for (int i = 0; i < transactions; i++) {
      commit(model.mixedChanges());
    }
  }

  private void commit(List<ItemChange> transaction) {
    try {
      apply(transaction);
    } catch (Exception e) {
      throw new AssertionError("The database refused a change", e);
    }
    changes.addAll(transaction);
    rowsAfterTransactions.add(Map.copyOf(model.rows()));
  }

  private boolean hasRows() {
    return !(driver.source() instanceof SupportsReplay);
  }

  private boolean continuesFromLake(Optional<Source.LogState> log) {
    return log.isPresent()
        && log.get().broken().isEmpty()
        && driver.source().isAtOrAfter(driver.position(), log.get().start())
        && driver.source().isAtOrAfter(log.get().end(), driver.position());
  }

  /** A log of several partitions keeps the order of each row's changes, and no other. */
  private void assertCaughtUp() {
    assertThat(driver.rows()).isEqualTo(model.rows());
    assertThat(driver.changes().stream().collect(groupingBy(ItemChange::id)))
        .isEqualTo(changes.stream().collect(groupingBy(ItemChange::id)));
  }
}
