package dev.firn.columnar.deletes;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;
import org.apache.iceberg.DeleteFile;
import org.roaringbitmap.RoaringBitmap;

/**
 * Converts between the Puffin blob of a deletion vector and a bitmap. Iceberg's own class for it is
 * filled and read a row at a time, so each commit would take time for every row ever deleted.
 */
public final class DeletionVectorCodec {
  private static final int MAGIC = 1_681_511_377;

  /**
   * The length, the magic number, the count of bitmaps, and the high half of the one bitmap's rows.
   */
  private static final int HEADER_BYTES = 20;

  private DeletionVectorCodec() {}

  public static ByteBuffer encode(RoaringBitmap rows) {
    rows.runOptimize();
    int end = HEADER_BYTES + rows.serializedSizeInBytes();
    ByteBuffer blob = ByteBuffer.allocate(end + Integer.BYTES).putInt(end - Integer.BYTES);
    rows.serialize(blob.order(ByteOrder.LITTLE_ENDIAN).putInt(MAGIC).putLong(1).putInt(0));
    return blob.order(ByteOrder.BIG_ENDIAN).putInt(end, checksum(blob.array())).clear();
  }

  static RoaringBitmap decode(byte[] bytes, DeleteFile file) throws IOException {
    ByteBuffer blob = ByteBuffer.wrap(bytes);
    if (bytes.length < HEADER_BYTES
        || blob.getInt(bytes.length - Integer.BYTES) != checksum(bytes)) {
      throw new IOException("A deletion vector in " + file.location() + " is damaged");
    }
    RoaringBitmap rows = new RoaringBitmap();
    if (blob.order(ByteOrder.LITTLE_ENDIAN).getLong(2 * Integer.BYTES) > 0) {
      rows.deserialize(blob.position(HEADER_BYTES));
    }
    if (rows.getLongCardinality() != file.recordCount()) {
      throw new IOException(
          "A deletion vector in " + file.location() + " is not what its manifest says");
    }
    return rows;
  }

  private static int checksum(byte[] blob) {
    CRC32 crc = new CRC32();
    crc.update(blob, Integer.BYTES, blob.length - 2 * Integer.BYTES);
    return (int) crc.getValue();
  }
}
