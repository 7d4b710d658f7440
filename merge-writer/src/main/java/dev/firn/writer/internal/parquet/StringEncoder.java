package dev.firn.writer.internal.parquet;

import dev.firn.writer.internal.Bytes;
import dev.firn.writer.internal.KeyList;
import dev.firn.writer.internal.KeySet;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.IOException;
import java.util.Arrays;
import java.util.Optional;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.bytes.BytesUtils;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.column.values.rle.RunLengthBitPackingHybridEncoder;
import org.apache.parquet.internal.column.columnindex.BinaryTruncator;
import org.apache.parquet.io.api.Binary;

/**
 * Strings and binary: through a dictionary while values repeat, plain for the rest of the group.
 */
final class StringEncoder extends ValueEncoder {
  private static final int DICTIONARY_BYTES = 1 << 20;

  /** Longer bounds are cut when the file is written; this only spares copying huge values. */
  private static final int BOUND_BYTES = 1024;

  private final PageScratch scratch;
  private KeySet dictionary = new KeySet();
  private int wordsInUse;
  private boolean plain;

  StringEncoder(PageScratch scratch) {
    this.scratch = scratch;
  }

  @Override
  Encoding encode(FieldVector values, int from, int to, Bytes page, Statistics<?> statistics)
      throws IOException {
    BaseVariableWidthVector strings = (BaseVariableWidthVector) values;
    if (from == to) {
      return Encoding.PLAIN;
    }
    int base = strings.getStartOffset(from);
    int total = strings.getEndOffset(to - 1) - base;
    scratch.values.truncate(0);
    scratch.values.put(strings.getDataBuffer(), base, total);
    byte[] bytes = scratch.values.array();
    bound(strings, from, to, bytes, statistics);
    if (!statistics.hasNonNullValue()) {
      return Encoding.PLAIN;
    }
    if (!plain && total <= DICTIONARY_BYTES && writeCodes(strings, from, to, bytes, page)) {
      return Encoding.RLE_DICTIONARY;
    }
    plain = true;
    for (int i = from; i < to; i++) {
      if (!strings.isNull(i)) {
        int start = strings.getStartOffset(i);
        int length = strings.getEndOffset(i) - start;
        page.putIntLe(length);
        page.put(bytes, start - base, length);
      }
    }
    return Encoding.PLAIN;
  }

  @Override
  Optional<DictionaryPage> takeDictionary() {
    KeyList words = dictionary.keys();
    int count = wordsInUse;
    dictionary = new KeySet();
    wordsInUse = 0;
    plain = false;
    if (count == 0) {
      return Optional.empty();
    }
    Bytes page = new Bytes();
    for (int word = 0; word < count; word++) {
      page.putIntLe(words.length(word));
      page.put(words.array(), words.offset(word), words.length(word));
    }
    return Optional.of(
        new DictionaryPage(BytesInput.from(page.array(), 0, page.size()), count, Encoding.PLAIN));
  }

  private boolean writeCodes(
      BaseVariableWidthVector strings, int from, int to, byte[] bytes, Bytes page)
      throws IOException {
    int base = strings.getStartOffset(from);
    IntArrayList codes = scratch.codes;
    codes.clear();
    for (int i = from; i < to; i++) {
      if (!strings.isNull(i)) {
        int start = strings.getStartOffset(i);
        codes.add(dictionary.add(bytes, start - base, strings.getEndOffset(i) - start));
      }
    }
    KeyList words = dictionary.keys();
    if (words.size() - wordsInUse > codes.size() / 2 || words.bytes().size() > DICTIONARY_BYTES) {
      return false;
    }
    wordsInUse = words.size();
    int bitWidth = Math.max(1, BytesUtils.getWidthFromMaxInt(wordsInUse - 1));
    page.put(bitWidth);
    try (RunLengthBitPackingHybridEncoder encoder = Levels.encoder(bitWidth)) {
      for (int i = 0; i < codes.size(); i++) {
        encoder.writeInt(codes.getInt(i));
      }
      byte[] encoded = Levels.finish(encoder);
      page.put(encoded, 0, encoded.length);
    }
    return true;
  }

  private static void bound(
      BaseVariableWidthVector strings, int from, int to, byte[] bytes, Statistics<?> statistics) {
    int base = strings.getStartOffset(from);
    int minStart = -1;
    int minEnd = 0;
    int maxStart = 0;
    int maxEnd = 0;
    for (int i = from; i < to; i++) {
      if (!strings.isNull(i)) {
        int start = strings.getStartOffset(i) - base;
        int end = strings.getEndOffset(i) - base;
        if (minStart < 0
            || Arrays.compareUnsigned(bytes, start, end, bytes, minStart, minEnd) < 0) {
          minStart = start;
          minEnd = end;
        }
        if (Arrays.compareUnsigned(bytes, start, end, bytes, maxStart, maxEnd) > 0) {
          maxStart = start;
          maxEnd = end;
        }
      }
    }
    if (minStart >= 0) {
      BinaryTruncator truncator = BinaryTruncator.getTruncator(statistics.type());
      Binary min = Binary.fromReusedByteArray(bytes, minStart, minEnd - minStart);
      Binary max = Binary.fromReusedByteArray(bytes, maxStart, maxEnd - maxStart);
      statistics.updateStats(truncator.truncateMin(min, BOUND_BYTES));
      statistics.updateStats(truncator.truncateMax(max, BOUND_BYTES));
    }
  }
}
