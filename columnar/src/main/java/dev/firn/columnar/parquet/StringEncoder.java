package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.keys.KeySet;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Optional;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.bytes.BytesUtils;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.internal.column.columnindex.BinaryTruncator;
import org.apache.parquet.io.api.Binary;

/**
 * Strings and binary: through a dictionary while values repeat, plain for the rest of the group.
 */
final class StringEncoder extends ValueEncoder {
  private static final int MAX_DICTIONARY_BYTES = 1 << 20;

  /** Longer bounds are cut when the file is written; this only spares keeping huge values. */
  private static final int MAX_BOUND_BYTES = 1024;

  private final PageBuffers buffers;
  private KeySet dictionary = new KeySet();
  private int entriesInUse;
  private boolean plain;
  private int nextCode;

  StringEncoder(PageBuffers buffers) {
    this.buffers = buffers;
  }

  /**
   * Chooses between the dictionary and plain encoding for several pages at once, since one page has
   * too few values to tell whether they repeat.
   */
  @Override
  void preview(FieldVector values, int from, int to) {
    BaseVariableWidthVector strings = (BaseVariableWidthVector) values;
    IntArrayList codes = buffers.codes;
    KeyList entries = dictionary.keys();
    GrowableBytes entry = buffers.page;
    codes.clear();
    nextCode = 0;
    for (int i = from; i < to && !plain; i++) {
      if (!strings.isNull(i)) {
        int offset = strings.getStartOffset(i);
        int length = strings.getEndOffset(i) - offset;
        plain = length > MAX_DICTIONARY_BYTES;
        if (!plain) {
          entry.truncate(0);
          entry.put(strings.getDataBuffer(), offset, length);
          codes.add(dictionary.add(entry.array(), 0, length));
          plain =
              entries.size() - entriesInUse > (to - from) / 2
                  || entries.bytes().size() > MAX_DICTIONARY_BYTES;
        }
      }
    }
    plain = plain || entries.size() - entriesInUse > codes.size() / 2;
    entriesInUse = plain ? entriesInUse : entries.size();
  }

  @Override
  Encoding encode(
      FieldVector values,
      int from,
      int to,
      int present,
      GrowableBytes page,
      Statistics<?> statistics) {
    if (present == 0) {
      return Encoding.PLAIN;
    }
    if (plain) {
      writePlain((BaseVariableWidthVector) values, from, to, page, statistics);
      return Encoding.PLAIN;
    }
    int[] codes = buffers.codes.elements();
    KeyList entries = dictionary.keys();
    MinMax range = new MinMax(entries.array());
    BitSet seen = new BitSet(entriesInUse);
    for (int i = nextCode; i < nextCode + present; i++) {
      seen.set(codes[i]);
    }
    for (int entry = seen.nextSetBit(0); entry >= 0; entry = seen.nextSetBit(entry + 1)) {
      range.add(entries.offset(entry), entries.offset(entry + 1));
    }
    range.report(statistics);
    int bitWidth = Math.max(1, BytesUtils.getWidthFromMaxInt(entriesInUse - 1));
    page.put(bitWidth);
    LevelEncoder.pack(codes, nextCode, nextCode + present, bitWidth, page);
    nextCode += present;
    return Encoding.RLE_DICTIONARY;
  }

  @Override
  Optional<DictionaryPage> takeDictionary() {
    KeyList entries = dictionary.keys();
    int count = entriesInUse;
    dictionary = new KeySet();
    entriesInUse = 0;
    plain = false;
    if (count == 0) {
      return Optional.empty();
    }
    GrowableBytes page = new GrowableBytes();
    for (int entry = 0; entry < count; entry++) {
      page.putIntLe(entries.length(entry));
      page.put(entries.array(), entries.offset(entry), entries.length(entry));
    }
    return Optional.of(
        new DictionaryPage(BytesInput.from(page.array(), 0, page.size()), count, Encoding.PLAIN));
  }

  private static void writePlain(
      BaseVariableWidthVector strings,
      int from,
      int to,
      GrowableBytes page,
      Statistics<?> statistics) {
    int first = page.size();
    for (int i = from; i < to; i++) {
      if (!strings.isNull(i)) {
        int offset = strings.getStartOffset(i);
        int length = strings.getEndOffset(i) - offset;
        page.putIntLe(length);
        page.put(strings.getDataBuffer(), offset, length);
      }
    }
    MinMax range = new MinMax(page.array());
    int end = first;
    while (end < page.size()) {
      int start = end + Integer.BYTES;
      end = start + GrowableBytes.intLe(page.array(), end);
      range.add(start, end);
    }
    range.report(statistics);
  }

  /** The least and the greatest of some values in one array. */
  private static final class MinMax {
    private final byte[] bytes;
    private int minStart = -1;
    private int minEnd;
    private int maxStart;
    private int maxEnd;

    MinMax(byte[] bytes) {
      this.bytes = bytes;
    }

    void add(int start, int end) {
      boolean first = minStart < 0;
      if (first || Arrays.compareUnsigned(bytes, start, end, bytes, minStart, minEnd) < 0) {
        minStart = start;
        minEnd = end;
      }
      if (first || Arrays.compareUnsigned(bytes, start, end, bytes, maxStart, maxEnd) > 0) {
        maxStart = start;
        maxEnd = end;
      }
    }

    void report(Statistics<?> statistics) {
      BinaryTruncator truncator = BinaryTruncator.getTruncator(statistics.type());
      statistics.updateStats(truncator.truncateMin(start(minStart, minEnd), MAX_BOUND_BYTES));
      Binary max = truncator.truncateMax(start(maxStart, maxEnd), MAX_BOUND_BYTES);
      // A prefix of only the greatest bytes cannot be rounded up, so the whole value is the bound.
      statistics.updateStats(
          max.length() <= MAX_BOUND_BYTES
              ? max
              : Binary.fromReusedByteArray(bytes, maxStart, maxEnd - maxStart));
    }

    /**
     * Enough of a value to cut a bound from. Parquet's truncator would copy and decode all of it.
     */
    private Binary start(int from, int to) {
      int end = Math.min(to, from + 2 * MAX_BOUND_BYTES);
      for (int rest = 3; rest > 0 && end < to && (bytes[end] & 0xc0) == 0x80; rest--) {
        end++; // to the end of a UTF-8 character
      }
      return Binary.fromReusedByteArray(bytes, from, end - from);
    }
  }
}
