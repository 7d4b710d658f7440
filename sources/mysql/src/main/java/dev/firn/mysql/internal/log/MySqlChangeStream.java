package dev.firn.mysql.internal.log;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.mysql.internal.catalog.MySqlSchemaHistory;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.catalog.RecopyCause;
import dev.firn.mysql.internal.log.reader.BinlogReader;
import dev.firn.mysql.internal.log.reader.PreparedXaTransactions;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The binlog as a change stream.
 *
 * <p>When it meets a change that a table cannot follow, it delivers no more rows, but reads on for
 * a few seconds to find other such changes. It then reports them all to the {@link
 * MySqlSchemaHistory} and stops, so that one new plan copies every table that needs it.
 */
public final class MySqlChangeStream implements ChangeStream, BinlogReader.Listener {
  /** All tables' unfinished batches are flushed when they hold about this much together. */
  private static final long MAX_BUFFERED_BYTES = 16 << 20;

  private static final int EVENTS_PER_ADVANCE = 1000;
  private static final Duration MAX_READ_AHEAD = Duration.ofSeconds(3);

  private final MySqlServer server;
  private final MySqlSchemaHistory history;
  private final MySqlPosition start;
  private final Map<TableName, MySqlTableDecoder> decoders = new LinkedHashMap<>();
  private final UnloggedChangeDetector unloggedChanges;
  private final Map<TableName, RecopyCause> rewritten = new LinkedHashMap<>();
  private final Set<TableName> altered = new LinkedHashSet<>();
  private @Nullable BinlogReader reader;
  private @Nullable BinlogOffset limit;
  private @Nullable BinlogOffset readAheadEnd;
  private @Nullable BinlogTransaction lastTransaction;
  private ChangeOrigin origin = new ChangeOrigin(0, null, null, null);
  private long readAheadDeadline;
  private long changeCount;
  private long bufferedBytes;

  public MySqlChangeStream(
      MySqlServer server,
      MySqlSchemaHistory history,
      MySqlPosition start,
      List<TableSubscription> subscriptions) {
    this.server = server;
    this.history = history;
    this.start = start;
    for (TableSubscription subscription : subscriptions) {
      MySqlTableDecoder decoder = new MySqlTableDecoder(server, subscription, start.offset());
      decoders.put(decoder.table().catalog().normalizedName(), decoder);
    }
    this.unloggedChanges =
        new UnloggedChangeDetector(
            server, decoders.values().stream().map(MySqlTableDecoder::table).toList());
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? null : server.parseOffset(position.text());
  }

  @Override
  public ReadState advance(Duration wait) {
    if (readAheadEnd == null && limit != null && currentOffset().isAtOrAfter(limit)) {
      return ReadState.AT_LIMIT;
    }
    if (reader == null) {
      reader =
          new BinlogReader(
              server,
              start.offset(),
              true,
              this,
              PreparedXaTransactions.forRows(server, this::wantsRowsOf));
    }
    BinlogReader log = reader;
    log.setLimit(limit);
    int events = 0;
    while (log.readNextEvent(events == 0 ? wait : Duration.ZERO)
        && log.isInsideTransaction()
        && events < EVENTS_PER_ADVANCE) {
      events++;
    }
    if (!needsReplan()) {
      return log.isInsideTransaction()
          ? ReadState.INSIDE_TRANSACTION
          : ReadState.BETWEEN_TRANSACTIONS;
    }
    if (readAheadEnd == null) {
      readAheadDeadline = System.nanoTime() + MAX_READ_AHEAD.toNanos();
      readAheadEnd =
          limit != null ? limit : server.committedOffset(!(start.offset() instanceof FileOffset));
    }
    if ((log.isInsideTransaction() || !currentOffset().isAtOrAfter(readAheadEnd))
        && System.nanoTime() - readAheadDeadline < 0) {
      return ReadState.INSIDE_TRANSACTION;
    }
    rewritten.forEach(history::noteRewritten);
    altered.forEach(history::noteAltered);
    TableName first =
        Stream.concat(rewritten.keySet().stream(), altered.stream()).findFirst().orElseThrow();
    RecopyCause cause = rewritten.get(first);
    throw new TableOutOfSyncException(
        first, cause == null ? "its columns have changed" : cause.text());
  }

  @Override
  public SourcePosition position() {
    return new MySqlPosition(start.epoch(), currentOffset()).toSourcePosition();
  }

  public Optional<FileOffset> lastEnd() {
    return Optional.ofNullable(reader).flatMap(BinlogReader::lastEnd);
  }

  /** When a primary committed the last transaction so far that the server has replicated. */
  public Optional<Instant> lastReplicatedTime() {
    return Optional.ofNullable(reader).flatMap(BinlogReader::lastReplicatedTime);
  }

  @Override
  public long changeCount() {
    return changeCount;
  }

  @Override
  public void flush() {
    bufferedBytes = 0;
    decoders.values().forEach(MySqlTableDecoder::flush);
  }

  /** Does nothing: the server keeps its binlog for a fixed time, whoever has read it. */
  @Override
  public void acknowledge(SourcePosition position) {}

  @Override
  public void close() {
    decoders.values().forEach(MySqlTableDecoder::close);
    if (reader != null) {
      reader.close();
    }
  }

  @Override
  public boolean wantsRowsOf(TableName table) {
    return unloggedChanges.wantsRowsOf(table);
  }

  @Override
  public void onRows(BinlogTransaction transaction, RowsEvent rows) {
    unloggedChanges.inspect(rows, (table, cause) -> requireRecopy(transaction, table, cause));
    MySqlTableDecoder decoder = decoders.get(rows.tableMap().name());
    if (decoder != null && !needsReplan() && decoder.needsTransaction(transaction)) {
      changeCount += decoder.readRows(transaction, origin(transaction), rows);
      bufferedBytes += rows.size();
      if (bufferedBytes > MAX_BUFFERED_BYTES) {
        flush();
      }
    }
  }

  @Override
  public void onEffect(BinlogTransaction transaction, StatementEffect effect) {
    unloggedChanges.inspect(
        transaction, effect, (table, cause) -> requireRecopy(transaction, table, cause));
    if (effect.replacesTable()) {
      // Its next description has to give it another identity, even if the columns are the same.
      decoders.forEach(
          (name, replaced) -> {
            if (effect.appliesTo(name) && replaced.needsTransaction(transaction)) {
              altered.add(replaced.table().name());
            }
          });
    }
    MySqlTableDecoder decoder = decoders.get(effect.table());
    boolean truncates = effect.kind() == StatementEffect.Kind.TRUNCATE;
    if (decoder == null
        || !decoder.needsTransaction(transaction)
        || !(truncates || effect.kind() == StatementEffect.Kind.ALTER_COLUMNS)) {
      return;
    }
    if (decoder.isReadBack(transaction)) {
      requireRecopy(
          transaction,
          decoder.table(),
          new RecopyCause("it was " + (truncates ? "truncated" : "altered") + " during its copy"));
    } else if (!truncates && !decoder.advanceLayout(transaction)) {
      altered.add(decoder.table().name());
    } else if (truncates && !needsReplan()) {
      decoder.truncate(origin(transaction));
      changeCount++;
    }
  }

  private void requireRecopy(BinlogTransaction transaction, MySqlTable table, RecopyCause cause) {
    MySqlTableDecoder decoder = requireNonNull(decoders.get(table.catalog().normalizedName()));
    if (!decoder.needsTransaction(transaction)) {
      return;
    }
    if (cause.cascade() && decoder.isReadBack(transaction)) {
      throw TableOutOfSyncException.permanent(
          table.name(),
          "its copy was interrupted, and meanwhile %s. Its copy has to run through at once"
              .formatted(cause.text()));
    }
    rewritten.putIfAbsent(table.name(), cause);
  }

  private boolean needsReplan() {
    return !rewritten.isEmpty() || !altered.isEmpty();
  }

  private BinlogOffset currentOffset() {
    return reader == null ? start.offset() : reader.position();
  }

  private ChangeOrigin origin(BinlogTransaction transaction) {
    if (!transaction.equals(lastTransaction)) {
      lastTransaction = transaction;
      origin = transaction.origin();
    }
    return origin;
  }
}
