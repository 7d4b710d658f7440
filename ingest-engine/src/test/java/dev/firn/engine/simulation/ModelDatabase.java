package dev.firn.engine.simulation;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.table.Projection;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * The source and the model in one: seeded transactions, the rows after each, and a slot. A position
 * is the number of transactions so far. Thread-safe.
 */
final class ModelDatabase {
  static final int KEYS = 12;

  /** A row's id, title and body. */
  record Row(long id, String title, String body) {
    static Row of(List<?> values) {
      return new Row((Long) values.get(0), (String) values.get(1), (String) values.get(2));
    }

    void addTo(ChangeBatch batch, Projection projection, boolean withBody) {
      Object[] values = {id, title, body};
      for (Projection.Output output : projection.outputs()) {
        int column = output.column().id() - 1;
        if (column == values.length - 1 && !withBody) {
          batch.markAbsent(output.batchColumn());
        } else {
          VectorValues.set(batch.vector(output.batchColumn()), batch.size(), values[column]);
        }
      }
    }

    @Override
    public String toString() {
      return id + "/" + title + "/" + body;
    }
  }

  /** An insert has no row before, a delete none after, and a truncation neither. */
  record Change(ModelTable table, Row before, Row after) {}

  private final SplittableRandom random;
  private final List<ModelTable> tables = new ArrayList<>();
  private final List<List<Change>> transactions = new ArrayList<>();
  private final List<Map<String, List<Row>>> states = new ArrayList<>();
  private final List<Integer> transactionIds = new ArrayList<>();
  private final List<Instant> commitTimes = new ArrayList<>();
  private final TableTrouble trouble = new TableTrouble();

  /** Where each promoted standby's log left its primary's, by the standby's incarnation. */
  private final NavigableMap<Integer, Integer> forks = new TreeMap<>();

  private Instant lastTime = Instant.EPOCH;
  private int nextTransactionId;
  private int slotCreatedAt;
  private int lateAcknowledgement = -1;
  private boolean down;
  private OptionalInt slot = OptionalInt.empty();
  private Object lockHolder;
  private int incarnation;
  private int latestSnapshot;

  ModelDatabase(SplittableRandom random) {
    this.random = random;
    tables.add(new ModelTable(new TableName("shop", "orders"), true, random.nextInt(2, 4)));
    tables.add(new ModelTable(new TableName("shop", "visits"), false, random.nextInt(1, 3)));
    if (random.nextInt(4) == 0) {
      tables.add(new ModelTable(new TableName("shop", "items"), true, 1));
    }
    Map<String, List<Row>> empty = new HashMap<>();
    tables.forEach(table -> empty.put(table.identity(), List.of()));
    states.add(empty);
    work(random.nextInt(12));
  }

  List<ModelTable> tables() {
    return tables;
  }

  TableTrouble trouble() {
    return trouble;
  }

  /** Tells a transaction from one that a lost log had at the same position. */
  synchronized int transactionId(int position) {
    return transactionIds.get(position - 1);
  }

  /** Its clock is hours ahead of Firn's, and never shows a time twice. */
  synchronized Instant clock() {
    Instant now = Instant.now().plus(3, ChronoUnit.HOURS).truncatedTo(ChronoUnit.MICROS);
    lastTime = now.isAfter(lastTime) ? now : lastTime.plus(1, ChronoUnit.MICROS);
    return lastTime;
  }

  /** The position after the last transaction that was committed up to a time. */
  synchronized int positionAt(Instant time) {
    return (int) commitTimes.stream().filter(committed -> !committed.isAfter(time)).count();
  }

  /** The transaction that ends at a position. */
  synchronized ChangeOrigin origin(int position) {
    return new ChangeOrigin(
        DateTimeUtil.microsFromInstant(commitTimes.get(position - 1)),
        (long) transactionId(position),
        null,
        null);
  }

  synchronized int end() {
    return transactions.size();
  }

  synchronized List<Row> rows(String table, int position) {
    return states.get(position).get(table);
  }

  /** The transaction that follows a position, unless the log has been recycled past it. */
  synchronized Optional<List<Change>> transactionAfter(int position) {
    return slot.isPresent() && position >= slot.getAsInt()
        ? Optional.of(transactions.get(position))
        : Optional.empty();
  }

  synchronized int takeSnapshot() {
    latestSnapshot = end();
    return latestSnapshot;
  }

  synchronized int latestSnapshot() {
    return latestSnapshot;
  }

  synchronized OptionalInt slot() {
    return slot;
  }

  synchronized int restartSlot() {
    slot = OptionalInt.of(end());
    slotCreatedAt = end();
    return end();
  }

  synchronized void advanceSlot(int position) {
    slot = OptionalInt.of(Math.max(slot.orElseThrow(), position));
  }

  /** The newcomer always gets the lock, as it does when the holder's connection was lost. */
  synchronized void lock(Object holder) {
    lockHolder = holder;
  }

  synchronized boolean isLockedBy(Object holder) {
    return holder.equals(lockHolder);
  }

  synchronized int incarnation() {
    return incarnation;
  }

  synchronized void restart() {
    incarnation++;
    lateAcknowledgement = -1;
  }

  /** Takes an acknowledgement from a frozen connection. It arrives with some later transaction. */
  synchronized void acknowledgeLate(int position) {
    lateAcknowledgement = position;
  }

  synchronized void goDown() {
    down = true;
  }

  synchronized boolean isDown() {
    return down;
  }

  /**
   * Promotes a standby, and returns where its log ends. It has no slot if that was made later.
   *
   * @param lost how many transactions it lacks
   * @param slotLag by how many its copy of the slot is behind
   */
  synchronized int failOver(int lost, int slotLag) {
    int fork = Math.max(0, end() - lost);
    transactions.subList(fork, transactions.size()).clear();
    transactionIds.subList(fork, transactionIds.size()).clear();
    commitTimes.subList(fork, commitTimes.size()).clear();
    states.subList(fork + 1, states.size()).clear();
    slot =
        slot.stream()
            .map(confirmed -> Math.min(fork, Math.max(slotCreatedAt, confirmed - slotLag)))
            .filter(confirmed -> confirmed >= slotCreatedAt)
            .findAny();
    restart();
    forks.put(incarnation, fork);
    down = false;
    return fork;
  }

  /** The end of what the log has in common with that of an earlier incarnation. */
  synchronized Optional<Integer> forkSince(int earlier) {
    return forks.tailMap(earlier, false).values().stream().min(Integer::compare);
  }

  /** Commits some more transactions. A few are empty, as those on other tables would be. */
  synchronized void work(int count) {
    for (int i = 0; i < count; i++) {
      Map<String, List<Row>> state = new HashMap<>();
      states.get(end()).forEach((table, rows) -> state.put(table, new ArrayList<>(rows)));
      List<Change> changes = new ArrayList<>();
      for (int left = random.nextInt(5); left > 0; left--) {
        ModelTable table = tables.get(random.nextInt(tables.size()));
        changes.add(change(table, state.get(table.identity())));
      }
      transactions.add(changes);
      transactionIds.add(nextTransactionId++);
      commitTimes.add(clock());
      states.add(state);
    }
    if (lateAcknowledgement >= 0 && end() % 4 == 0) {
      advanceSlot(lateAcknowledgement);
      lateAcknowledgement = -1;
    }
  }

  private Change change(ModelTable table, List<Row> rows) {
    if (!table.keyed() && random.nextInt(40) == 0) {
      rows.clear();
      return new Change(table, null, null);
    }
    Row before =
        random.nextInt(KEYS - 3) < rows.size() ? rows.remove(random.nextInt(rows.size())) : null;
    if (before != null && random.nextInt(4) == 0) {
      return new Change(table, before, null);
    }
    Row after =
        table.keyed() ? keyedRow(before, rows) : new Row(random.nextInt(2) * 7L, "seen", text(2));
    rows.add(after);
    return new Change(table, before, after);
  }

  private Row keyedRow(Row before, List<Row> others) {
    long[] free =
        LongStream.range(0, KEYS)
            .filter(id -> others.stream().noneMatch(row -> row.id == id))
            .toArray();
    return new Row(
        before == null || random.nextInt(3) == 0 ? free[random.nextInt(free.length)] : before.id,
        "at" + (end() + 1),
        before == null || random.nextInt(3) == 0 ? text(10) : before.body);
  }

  private String text(int choices) {
    int choice = random.nextInt(choices);
    return choice == 0 ? null : "text" + choice;
  }
}
