package dev.firn.writer.internal.recordindex;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.internal.files.WriteLayout;
import java.nio.ByteBuffer;
import java.util.UUID;
import java.util.zip.CRC32C;
import org.apache.iceberg.DataFile;

/**
 * What an index file stores. An entry stands for one row. It is a positive long, with 39 bits of
 * the key's hash above 24 bits that number the row's data file.
 */
public final class IndexEntries {
  /** Must rise if a file's layout changes, or the bytes of a key, or their hash. */
  private static final int FORMAT = 1;

  private static final int FILE_BITS = 24;

  static final int MAX_FILE_NUMBER = (1 << FILE_BITS) - 1;

  /** Entries are read and checked in blocks of this many. */
  static final int PER_BLOCK = 1024;

  private IndexEntries() {}

  /** Stands for a data file, whose content never changes. */
  public static UUID idOf(DataFile file) {
    return digest(file.location() + " " + file.fileSizeInBytes() + " " + file.recordCount());
  }

  /**
   * Stands for all that decides which bytes are read as a stored row's key. Names are part of that,
   * as rescued values are stored by their column's name.
   */
  static UUID keyTypeOf(WriteLayout layout) {
    String fields =
        layout.keyEncoder().fields().stream()
            .map(key -> key.fieldId() + (key.isOptional() ? "?" : "!") + key.type() + key.name())
            .collect(joining(" "));
    int rescued =
        layout.storesRescued() ? layout.fields().get(layout.rescuedColumn()).fieldId() : 0;
    return digest(FORMAT + " " + rescued + " " + fields);
  }

  /** The key's entry for file number 0. Adding another file's number gives its entry. */
  static long hashOf(KeyList keys, int key) {
    long hash = KeySet.hash(keys.array(), keys.offset(key), keys.length(key));
    return (hash >>> (FILE_BITS + 1)) << FILE_BITS;
  }

  static long hashIn(long entry) {
    return entry - fileIn(entry);
  }

  static int fileIn(long entry) {
    return (int) (entry & MAX_FILE_NUMBER);
  }

  static int checksum(ByteBuffer bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes.duplicate());
    return (int) crc.getValue();
  }

  private static UUID digest(String text) {
    return UUID.nameUUIDFromBytes(text.getBytes(UTF_8));
  }
}
