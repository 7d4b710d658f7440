package dev.firn.mysql.internal.log;

import static java.util.stream.Collectors.joining;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.RowCondition;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads one table's rows from the log into batches, whatever columns the table had when they were
 * written.
 */
final class MySqlTableDecoder implements AutoCloseable {
  /** MariaDB turns a list of a thousand values into a join. */
  private static final int KEYS_PER_QUERY = 900;

  private final MySqlServer server;
  private final TableSubscription subscription;
  private final TableSubscription.Receiver receiver;
  private final MySqlTable table;
  private final BinlogOffset from;
  private final @Nullable BinlogOffset readBackUntil;
  private final RowBatcher batches;
  private final MySqlRowWriter writer;
  private final int[] key;
  private final TextRow before;
  private final TextRow after;

  /** The keys to read back from the snapshot, as SQL. */
  private final Set<String> keysToReadBack = new LinkedHashSet<>();

  private int layout;
  private @Nullable RowImageReader reader;

  /**
   * @param start where the stream starts. The table needs no change before it
   */
  MySqlTableDecoder(MySqlServer server, TableSubscription subscription, BinlogOffset start) {
    this.server = server;
    this.subscription = subscription;
    this.receiver = subscription.receiver();
    this.table = (MySqlTable) subscription.projection().table();
    this.from = server.parseOffset(subscription.from().text());
    this.readBackUntil =
        subscription
            .readBack()
            .map(snapshot -> server.parseOffset(snapshot.position().text()))
            .orElse(null);
    this.batches =
        RowBatcher.ofLog(
            subscription.projection().outputs(), RowBatcher.SMALL_BATCH_BYTES, receiver);
    this.writer = new MySqlRowWriter(subscription.projection(), batches);
    this.key = table.keyIndexes();
    this.before = new TextRow(table.columnCount());
    this.after = new TextRow(table.columnCount());
    this.layout =
        (int)
            table.layouts().stream()
                .flatMap(rowLayout -> Stream.ofNullable(rowLayout.since()))
                .filter(statement -> from.includes(statement) || start.includes(statement))
                .count();
  }

  MySqlTable table() {
    return table;
  }

  boolean needsTransaction(BinlogTransaction transaction) {
    return !from.includes(transaction);
  }

  /**
   * Whether the transaction lies between the snapshots of a resumed copy. Its rows are then read
   * back from the latest snapshot, not taken from the log.
   */
  boolean isReadBack(BinlogTransaction transaction) {
    return readBackUntil != null && readBackUntil.includes(transaction);
  }

  /** Goes on to the next layout. Returns false if the description does not know the statement. */
  boolean advanceLayout(BinlogTransaction transaction) {
    boolean known =
        layout + 1 < table.layouts().size()
            && transaction.equals(table.layouts().get(layout + 1).since());
    layout += known ? 1 : 0;
    reader = null;
    return known;
  }

  /** Returns the number of changes. */
  int readRows(BinlogTransaction transaction, ChangeOrigin origin, RowsEvent rows) {
    try {
      RowImageReader images = reader;
      if (images == null || !images.tableMap().equals(rows.tableMap())) {
        images =
            new RowImageReader(
                server,
                table,
                table.layouts().get(layout),
                rows.tableMap(),
                MySqlRowWriter.columnIndexes(subscription.projection()));
        reader = images;
      }
      int count = 0;
      boolean readsBack = isReadBack(transaction);
      for (int at = rows.start(); at < rows.end(); count++) {
        at =
            readsBack
                ? readBackKeys(images, rows, at, origin)
                : readChange(images, rows, at, origin);
      }
      return count;
    } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
      throw new TableOutOfSyncException(table.name(), "in the log, " + e.getMessage());
    } finally {
      before.clear();
      after.clear();
    }
  }

  void truncate(ChangeOrigin origin) {
    flush();
    receiver.truncate(origin);
  }

  void flush() {
    batches.flush();
    if (!keysToReadBack.isEmpty()) {
      String condition =
          "(%s) IN (%s)".formatted(table.quotedNames(key), String.join(", ", keysToReadBack));
      keysToReadBack.clear();
      subscription.readBackRows(new RowCondition(condition));
    }
  }

  @Override
  public void close() {
    batches.close();
  }

  private int readChange(RowImageReader images, RowsEvent rows, int at, ChangeOrigin origin) {
    Operation operation = rows.operation();
    boolean onlyKey = key.length > 0 && !receiver.keepsEvents();
    int next = operation == Operation.INSERT ? at : images.read(rows.bytes(), at, onlyKey, before);
    if (operation == Operation.DELETE) {
      write(before, onlyKey, operation, origin);
      return next;
    }
    next = images.read(rows.bytes(), next, false, after);
    if (operation == Operation.UPDATE && !(onlyKey && after.sameAs(before, key))) {
      write(before, onlyKey, Operation.BEFORE, origin);
    }
    write(after, false, operation, origin);
    return next;
  }

  /** Removes the row of a key, which {@link #flush} then reads as the snapshot has it. */
  private int readBackKeys(RowImageReader images, RowsEvent rows, int at, ChangeOrigin origin) {
    int next = at;
    for (int image = rows.operation() == Operation.UPDATE ? 2 : 1; image > 0; image--) {
      next = images.read(rows.bytes(), next, true, before);
      String literal =
          Arrays.stream(key)
              .mapToObj(index -> table.column(index).literal(before, index))
              .collect(joining(", ", "(", ")"));
      if (keysToReadBack.add(literal)) {
        write(before, true, Operation.DELETE, origin);
      }
      if (keysToReadBack.size() >= KEYS_PER_QUERY) {
        flush();
      }
    }
    return next;
  }

  private void write(TextRow row, boolean onlyKey, Operation operation, ChangeOrigin origin) {
    if (receiver.wants(operation)) {
      writer.write(row, onlyKey, operation, origin);
    }
  }
}
