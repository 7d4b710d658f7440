package dev.firn.writer.internal.recordindex;

import it.unimi.dsi.fastutil.ints.IntArrayList;
import it.unimi.dsi.fastutil.ints.IntList;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import it.unimi.dsi.fastutil.longs.LongList;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/**
 * The end of an index file, after its sorted entries.
 *
 * @param dataFiles the ids of the files that it covers, by their number
 * @param firstEntries of each block
 * @param checksums of each block
 */
record IndexFooter(UUID keyType, List<UUID> dataFiles, LongList firstEntries, IntList checksums) {
  private static final int ID_BYTES = 2 * Long.BYTES;
  private static final int BYTES_PER_BLOCK = Long.BYTES + Integer.BYTES;

  static IndexFooter withoutBlocks(UUID keyType, List<UUID> dataFiles) {
    return new IndexFooter(keyType, dataFiles, new LongArrayList(), new IntArrayList());
  }

  static IndexFooter parse(ByteBuffer stored) {
    ByteBuffer bytes = stored.slice();
    IndexFooter footer = withoutBlocks(readId(bytes), new ArrayList<>());
    for (int left = bytes.getInt(); left > 0; left--) {
      footer.dataFiles.add(readId(bytes));
    }
    while (bytes.hasRemaining()) {
      footer.firstEntries.add(bytes.getLong());
      footer.checksums.add(bytes.getInt());
    }
    return footer;
  }

  ByteBuffer toBytes() {
    ByteBuffer bytes =
        ByteBuffer.allocate(
            ID_BYTES * (1 + dataFiles.size()) + Integer.BYTES + BYTES_PER_BLOCK * blocks());
    writeId(bytes, keyType);
    bytes.putInt(dataFiles.size());
    dataFiles.forEach(id -> writeId(bytes, id));
    for (int block = 0; block < blocks(); block++) {
      bytes.putLong(firstEntries.getLong(block)).putInt(checksums.getInt(block));
    }
    return bytes.flip();
  }

  int blocks() {
    return firstEntries.size();
  }

  /** How many blocks start at or below a value. */
  int blocksUpTo(long entry) {
    int from = 0;
    int to = blocks();
    while (from < to) {
      int middle = (from + to) >>> 1;
      if (firstEntries.getLong(middle) <= entry) {
        from = middle + 1;
      } else {
        to = middle;
      }
    }
    return from;
  }

  private static UUID readId(ByteBuffer bytes) {
    return new UUID(bytes.getLong(), bytes.getLong());
  }

  private static void writeId(ByteBuffer bytes, UUID id) {
    bytes.putLong(id.getMostSignificantBits()).putLong(id.getLeastSignificantBits());
  }
}
