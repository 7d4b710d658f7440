package dev.firn.postgres.internal.copy;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.LargeValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.connection.Utf8;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.postgres.internal.rows.RowSizeLimit;
import dev.firn.postgres.internal.rows.TableFailures;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import it.unimi.dsi.fastutil.ints.Int2LongOpenHashMap;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.postgresql.copy.CopyOut;
import org.postgresql.core.PGStream;

/**
 * Runs a binary {@code COPY} and decodes it into batches. The driver would make an array and take a
 * lock for each row, so the rows are read from its stream directly, and the driver takes over again
 * at the first message that is not a row.
 *
 * <p>After an interruption it runs the same query in the same snapshot, and skips the rows that it
 * has. They come in the same order: that of the key, or without one that of the pages. It counts
 * them for each partition, since DDL may have removed some. If DDL has removed or rewritten rows,
 * the table's fingerprint shows that, and the engine reads them again.
 *
 * <p>A query finds the partitions in the current catalog, whatever its snapshot. One that was
 * attached since the table was described is left out: the snapshot has its rows from before it was
 * a partition, and the log lacks what happened to them in between.
 */
final class PostgresCopyReader implements AutoCloseable {
  /**
   * The header of binary COPY: a signature, flags, and the length of an extension, which is 0 in
   * every version.
   */
  private static final int HEADER_BYTES = 19;

  private static final String PAGE_ORDER_SQL =
      """
      SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0;
      SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off
      """;

  /** Carries the receiver's failure past the code that handles the source's. */
  static final class ReceiverException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    ReceiverException(FirnException failure) {
      super(failure);
    }

    FirnException failure() {
      return (FirnException) requireNonNull(getCause());
    }
  }

  private final PostgresTable table;
  private final String condition;
  private final List<Projection.Output> outputs;
  private final RowBatcher batches;
  private final PostgresColumnDecoder[] decoders;
  private final boolean[] freeText;
  private final boolean readsPartition;

  /** Numbers of rows by their partition's oid, or under 0. */
  private final Int2LongOpenHashMap taken = new Int2LongOpenHashMap();

  private final Int2LongOpenHashMap toSkip = new Int2LongOpenHashMap();
  private byte[] message = new byte[1 << 12];
  private int headerBytes;
  private boolean hasRow;
  private boolean begun;

  /** The rows of the last query so far, taken or skipped. */
  private long rowNumber;

  /** Takes the arguments of {@code SourceSnapshot.read}. */
  PostgresCopyReader(
      Projection projection,
      String condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    this.table = (PostgresTable) projection.table();
    this.condition = condition;
    this.outputs = projection.outputs();
    this.readsPartition = table.partitioned() && table.access().hasSystemColumns();
    this.batches =
        RowBatcher.ofCopy(
            outputs, RowBatcher.LARGE_BATCH_BYTES, first, batch -> handOn(receiver, batch));
    this.decoders = new PostgresColumnDecoder[outputs.size()];
    this.freeText = new boolean[outputs.size()];
    for (int i = 0; i < decoders.length; i++) {
      PostgresType type = table.column(outputs.get(i).column().id()).type();
      decoders[i] = PostgresColumnDecoder.preferBinary(type, batches.column(i));
      freeText[i] = type.hasFreeText();
    }
  }

  boolean hasBegun() {
    return begun;
  }

  /** Reads the rows that earlier calls have not. */
  void readOn(PostgresSession session) {
    if (!taken.isEmpty() && !canSkipRows()) {
      throw new TableUnavailableException(
          table.name(), "Its copy has given way to DDL, and starts again by itself.");
    }
    begun = true;
    toSkip.putAll(taken);
    headerBytes = HEADER_BYTES;
    rowNumber = 0;
    fixOrder(session);
    try {
      CopyOut copy =
          session
              .copyApi()
              .copyOut("COPY (%s) TO STDOUT (FORMAT binary)".formatted(select(values())));
      PGStream stream = new PgjdbcInternals().stream(session);
      for (int length = readMessage(stream, copy);
          length >= 0;
          length = readMessage(stream, copy)) {
        // The receiver may wait, so the row ends here, outside the lock for large values.
        if (hasRow) {
          batches.endRow(ChangeBatch.Operation.INSERT, length);
        }
        rowNumber++;
      }
    } catch (SQLException e) {
      FirnException failure = session.translate(e);
      throw StatementErrors.isEncodingError(failure) ? BadRowException.ofServer() : failure;
    } catch (IOException e) {
      throw session.translate(PostgresSession.connectionFailure("during a copy", e));
    }
    if (table.partitioned() && !readsPartition) {
      requireNoNewPartition(session);
    }
  }

  /** A condition that only the row meets at which {@link #readOn} has stopped. */
  Optional<String> findCurrentRow(PostgresSession session) {
    fixOrder(session);
    return session.queryFirst(
        "%s OFFSET %s LIMIT 1".formatted(select("ctid, tableoid"), rowNumber),
        row ->
            "ctid = '%s'".formatted(row.getString(1))
                + (table.partitioned() ? " AND tableoid = " + row.getLong(2) : ""));
  }

  void flush() {
    batches.flush();
  }

  @Override
  public void close() {
    batches.close();
  }

  private static ChangeBatch handOn(UnaryOperator<ChangeBatch> receiver, ChangeBatch batch) {
    try {
      return receiver.apply(batch);
    } catch (FirnException e) {
      throw new ReceiverException(e);
    }
  }

  /** A foreign partition has no file here, and its rows are in no snapshot. */
  private boolean canSkipRows() {
    return !table.partitioned()
        || (readsPartition
            && table.currentFingerprint().storage().stream()
                .allMatch(part -> part.fileNode() != 0));
  }

  /** For a role that may not read {@code tableoid}, and so cannot leave such a partition out. */
  private void requireNoNewPartition(PostgresSession session) {
    if (session.hasRows(
        "SELECT FROM pg_partition_tree(%s) WHERE isleaf AND relid <> ALL (%s)"
            .formatted(table.oid(), describedPartitions()))) {
      throw new TableOutOfSyncException(
          table.name(), "a partition was added while it was being read");
    }
  }

  private String describedPartitions() {
    return PostgresSql.oidArray(table.currentFingerprint().storageOids());
  }

  private String rowCondition() {
    if (!readsPartition) {
      return condition;
    }
    String described = "tableoid = ANY (%s)".formatted(describedPartitions());
    return condition.isEmpty() ? described : "(%s) AND %s".formatted(condition, described);
  }

  private void fixOrder(PostgresSession session) {
    if (table.key().isEmpty()) {
      session.execute(PAGE_ORDER_SQL);
    }
  }

  /** Reads the next message into the batch. Returns its length, or -1 at the end of the copy. */
  private int readMessage(PGStream stream, CopyOut copy) throws IOException, SQLException {
    if (stream.peekChar() != 'd') {
      byte[] afterNotice = copy.readFromCopy();
      if (afterNotice != null) {
        hasRow = decode(afterNotice);
      }
      return afterNotice == null ? -1 : afterNotice.length;
    }
    stream.receiveChar();
    int length = stream.receiveInteger4() - Integer.BYTES;
    if (length > RowSizeLimit.MAX_BYTES) {
      throw new BadRowException(RowSizeLimit.problem(table.name(), length));
    }
    if (length > LargeValues.THRESHOLD_BYTES) {
      synchronized (LargeValues.LOCK) {
        hasRow = decode(stream.receive(length));
      }
      return length;
    }
    if (length > message.length) {
      message = new byte[2 * length];
    }
    stream.receive(message, 0, length);
    hasRow = decode(message);
    return length;
  }

  /** Returns false for the trailer, and for a row that is skipped. */
  private boolean decode(byte[] bytes) {
    int at = headerBytes + Short.BYTES;
    boolean trailer = bytes[headerBytes] == -1;
    headerBytes = 0;
    if (trailer) {
      return false;
    }
    int partition = 0;
    if (readsPartition) {
      partition = GrowableBytes.intBe(bytes, at + Integer.BYTES);
      at += 2 * Integer.BYTES;
    }
    if (!toSkip.isEmpty() && toSkip.addTo(partition, -1) > 0) {
      return false;
    }
    for (int column = 0; column < decoders.length; column++) {
      int length = GrowableBytes.intBe(bytes, at);
      at += Integer.BYTES;
      if (length >= 0) {
        // The server checks text only where it converts it.
        if (freeText[column] && !Utf8.isValid(bytes, at, at + length)) {
          throw new BadRowException(
              TableFailures.badBytes(table, outputs.get(column).column().name(), "are not UTF-8"));
        }
        decoders[column].decode(bytes, at, at + length);
        at += length;
      }
    }
    taken.addTo(partition, 1);
    return true;
  }

  private String values() {
    StringJoiner values = new StringJoiner(", ");
    if (readsPartition) {
      values.add("tableoid");
    }
    for (int i = 0; i < decoders.length; i++) {
      String name = PostgresSql.identifier(outputs.get(i).column().name());
      // The values get an alias, so that ORDER BY refers to the table's columns and not to their
      // text.
      values.add(
          (decoders[i].isBinary() ? name : PostgresSql.outputText(name))
              + " AS "
              + InlineRelation.INDEX_COLUMN);
    }
    return values.toString();
  }

  private String select(String values) {
    return "SELECT %s FROM %s%s%s"
        .formatted(
            values,
            table.fromItem(),
            table.whereClause(rowCondition()),
            table.key().isEmpty() ? "" : " ORDER BY " + table.quotedKeyColumns());
  }
}
