package dev.firn.postgres.internal.copy;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.LargeValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.postgres.internal.rows.RowSizeLimit;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.postgresql.copy.CopyOut;
import org.postgresql.core.PGStream;

/**
 * Runs a binary {@code COPY} and decodes it into batches. The driver would make an array and take a
 * lock for each row, so the rows are read from its stream directly, and the driver takes over again
 * at the first message that is not a row.
 */
final class PostgresCopyReader {
  /**
   * The header of binary COPY: a signature, flags, and the length of an extension, which is 0 in
   * every version.
   */
  private static final int HEADER_BYTES = 19;

  private final PostgresSession session;
  private final PostgresTable table;
  private final List<Projection.Output> outputs;
  private final PostgresColumnDecoder[] decoders;
  private byte[] message = new byte[1 << 12];
  private int skip = HEADER_BYTES;
  private boolean atTrailer;

  PostgresCopyReader(PostgresSession session, Projection projection) {
    this.session = session;
    this.table = (PostgresTable) projection.table();
    this.outputs = projection.outputs();
    this.decoders = new PostgresColumnDecoder[outputs.size()];
  }

  /** See {@link SourceSnapshot#read}. Returns the number of rows. */
  long read(String condition, Supplier<ChangeBatch> first, UnaryOperator<ChangeBatch> receiver) {
    try (RowBatcher batches =
        RowBatcher.ofCopy(outputs, RowBatcher.LARGE_BATCH_BYTES, first, receiver)) {
      Arrays.setAll(
          decoders,
          i ->
              PostgresColumnDecoder.preferBinary(
                  table.column(outputs.get(i).column().id()).type(), batches.column(i)));
      CopyOut copy = session.copyApi().copyOut(copyStatement(condition));
      PGStream stream = new PgjdbcInternals().stream(session);
      long rows = 0;
      for (int length = readMessage(stream, copy);
          length >= 0;
          length = readMessage(stream, copy)) {
        // The receiver may wait, so the row ends here, outside the lock for large values.
        if (!atTrailer) {
          rows++;
          batches.endRow(ChangeBatch.Operation.INSERT, length);
        }
      }
      batches.flush();
      return rows;
    } catch (SQLException e) {
      throw session.translate(e);
    } catch (IOException e) {
      throw session.translate(PostgresSession.connectionFailure("during a copy", e));
    }
  }

  /** Reads the next message into the batch. Returns its length, or -1 at the end of the copy. */
  private int readMessage(PGStream stream, CopyOut copy) throws IOException, SQLException {
    if (stream.peekChar() != 'd') {
      byte[] afterNotice = copy.readFromCopy();
      if (afterNotice != null) {
        decode(afterNotice);
      }
      return afterNotice == null ? -1 : afterNotice.length;
    }
    stream.receiveChar();
    int length = stream.receiveInteger4() - Integer.BYTES;
    if (length > LargeValues.THRESHOLD_BYTES) {
      RowSizeLimit.check(table.name(), length);
      synchronized (LargeValues.LOCK) {
        decode(stream.receive(length));
      }
      return length;
    }
    if (length > message.length) {
      message = new byte[2 * length];
    }
    stream.receive(message, 0, length);
    decode(message);
    return length;
  }

  private void decode(byte[] bytes) {
    int at = skip + Short.BYTES;
    atTrailer = bytes[skip] == -1;
    skip = 0;
    if (atTrailer) {
      return;
    }
    for (int column = 0; column < decoders.length; column++) {
      int length = GrowableBytes.intBe(bytes, at);
      at += Integer.BYTES;
      if (length >= 0) {
        decoders[column].decode(bytes, at, at + length);
        at += length;
      }
    }
  }

  private String copyStatement(String condition) {
    StringJoiner values = new StringJoiner(", ");
    for (int i = 0; i < decoders.length; i++) {
      String name = PostgresSql.identifier(outputs.get(i).column().name());
      // The values get an alias, so that ORDER BY refers to the table's columns and not to their
      // text.
      values.add(
          (decoders[i].isBinary() ? name : PostgresSql.outputText(name))
              + " AS "
              + InlineRelation.INDEX_COLUMN);
    }
    return "COPY (SELECT %s FROM %s%s%s) TO STDOUT (FORMAT binary)"
        .formatted(
            values,
            table.fromItem(),
            table.whereClause(condition),
            table.key().isEmpty() ? "" : " ORDER BY " + table.quotedKeyColumns());
  }
}
