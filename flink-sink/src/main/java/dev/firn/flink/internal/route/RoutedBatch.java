package dev.firn.flink.internal.route;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.source.table.TableName;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;

/**
 * What a router sends to a writer. It travels as bytes, of which the first four are the slot. No
 * checkpoint holds one.
 *
 * @param slot picks the writer, as {@code TableBuckets} says
 * @param schemaId the oldest schema under which the writer can read the rows
 * @param firstOffsets for each partition, the offset after the router's first event of the table
 *     since the last checkpoint
 * @param body rows, a truncation's id and origin, or a {@code RouterProgress}
 */
public record RoutedBatch(
    int slot, Kind kind, TableName table, int schemaId, String firstOffsets, DataInputStream body) {
  /** What the body is. */
  public enum Kind {
    ROWS,
    TRUNCATION,
    PROGRESS
  }

  public static int slotOf(byte[] bytes) {
    return ByteBuffer.wrap(bytes).getInt();
  }

  static byte[] encode(
      int slot, Kind kind, TableName table, int schemaId, String firstOffsets, byte[] body) {
    List<byte[]> texts =
        Stream.of(kind.name(), table.schema(), table.table(), firstOffsets)
            .map(text -> text.getBytes(UTF_8))
            .toList();
    ByteBuffer out =
        ByteBuffer.allocate(
            2 * Integer.BYTES
                + texts.stream().mapToInt(text -> Integer.BYTES + text.length).sum()
                + body.length);
    out.putInt(slot).putInt(schemaId);
    texts.forEach(text -> out.putInt(text.length).put(text));
    return out.put(body).array();
  }

  public static RoutedBatch decode(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    int slot = in.readInt();
    int schemaId = in.readInt();
    return new RoutedBatch(
        slot, Kind.valueOf(text(in)), new TableName(text(in), text(in)), schemaId, text(in), in);
  }

  private static String text(DataInputStream in) throws IOException {
    return new String(in.readNBytes(in.readInt()), UTF_8);
  }
}
