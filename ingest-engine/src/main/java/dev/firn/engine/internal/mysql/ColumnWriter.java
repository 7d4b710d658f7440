package dev.firn.engine.internal.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.postgres.values.ColumnDecoder;
import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.writer.internal.ChangeBatch;
import java.nio.ByteBuffer;
import java.time.Month;
import java.time.Year;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * Puts a column's values into a batch, masking or rescuing them as needed. A value's text is one
 * that PostgreSQL would print too, so its decoders do the work, but for what only MySQL has.
 */
final class ColumnWriter {
  private static final String FIRST_DATE = "0001-01-01";

  /** What has to be done about a value before it is decoded. */
  private enum Care {
    NONE,
    DATE,
    TIME,
    FLAG,
    HEX
  }

  private final Projection.Output output;
  private final PgType type = new PgType(PgType.Kind.OTHER, -1, (char) 0);
  private final ColumnDecoder decoder;
  private final Care care;

  ColumnWriter(Definition definition, Projection.Output output) {
    this.output = output;
    Type.TypeID target = output.type().typeId();
    this.care =
        switch (target) {
          case DATE, TIMESTAMP -> Care.DATE;
          case TIME -> Care.TIME;
          case BOOLEAN -> Care.FLAG;
          case STRING ->
              definition.kind() == Definition.Kind.BINARY && !output.masked()
                  ? Care.HEX
                  : Care.NONE;
          default -> Care.NONE;
        };
    // Bytes go into their vector as text does.
    this.decoder =
        ColumnDecoder.ofText(
            type,
            target == Type.TypeID.BINARY
                ? new Projection.Output(
                    output.column(), Types.StringType.get(), null, output.batchColumn())
                : output);
  }

  /** Sets the column in the batch's current row, and returns the value's length. */
  int write(Row row, int place, ChangeBatch batch) {
    if (row.isNull(place)) {
      return 0;
    }
    byte[] bytes = row.array(place);
    int from = row.start(place);
    int to = row.end(place);
    String exact = row.exact(place);
    if (exact != null && output.masked()) {
      decode(exact, batch);
    } else if (!fits(bytes, from)) {
      if (care == Care.DATE) {
        decode(
            FIRST_DATE + (output.type().typeId() == Type.TypeID.TIMESTAMP ? " 00:00:00" : ""),
            batch);
      }
      batch.rescue(output.batchColumn(), row.text(place));
    } else if (care == Care.FLAG || care == Care.HEX) {
      decode(reworded(row, place), batch);
    } else {
      decoder.decode(bytes, from, to, batch);
      if (exact != null) {
        batch.rescue(output.batchColumn(), exact);
      }
    }
    return to - from;
  }

  /** Takes a row of one column. */
  SourceTable.InitialValue valueOf(Row row) {
    if (row.isNull(0)) {
      return new SourceTable.InitialValue(null, true);
    }
    if (output.type().typeId() == Type.TypeID.BINARY) {
      return new SourceTable.InitialValue(ByteBuffer.wrap(row.bytes(0)), true);
    }
    String text = reworded(row, 0);
    boolean isText = care != Care.NONE || Arrays.equals(text.getBytes(UTF_8), row.bytes(0));
    return row.exact(0) == null && isText && fits(row.array(0), row.start(0))
        ? ColumnDecoder.decodeOne(type, output, text)
        : new SourceTable.InitialValue(null, false);
  }

  private String reworded(Row row, int place) {
    return switch (care) {
      case FLAG -> row.array(place)[row.start(place)] == '0' ? "f" : "t";
      case HEX -> "0x" + HexFormat.of().formatHex(row.bytes(place));
      default -> row.text(place);
    };
  }

  /** MySQL has dates with zeros and days that no month has, and times that are no time of day. */
  private boolean fits(byte[] bytes, int from) {
    if (care == Care.TIME) {
      return bytes[from] != '-' && bytes[from + 2] == ':' && pair(bytes, from) < 24;
    }
    if (care != Care.DATE) {
      return true;
    }
    int year = 100 * pair(bytes, from) + pair(bytes, from + 2);
    int month = pair(bytes, from + 5);
    int day = pair(bytes, from + 8);
    return year > 0
        && month > 0
        && month <= 12
        && day > 0
        && (day <= 28 || day <= Month.of(month).length(Year.isLeap(year)));
  }

  private static int pair(byte[] bytes, int at) {
    return 10 * (bytes[at] - '0') + bytes[at + 1] - '0';
  }

  private void decode(String text, ChangeBatch batch) {
    byte[] bytes = text.getBytes(UTF_8);
    decoder.decode(bytes, 0, bytes.length, batch);
  }
}
