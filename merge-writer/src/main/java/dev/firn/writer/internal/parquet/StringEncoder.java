package dev.firn.writer.internal.parquet;

import dev.firn.feed.internal.Bytes;
import dev.firn.feed.internal.KeyList;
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

  /** Longer bounds are cut when the file is written; this only spares keeping huge values. */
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
    int start = page.size();
    for (int i = from; i < to; i++) {
      if (!strings.isNull(i)) {
        int offset = strings.getStartOffset(i);
        int length = strings.getEndOffset(i) - offset;
        page.putIntLe(length);
        page.put(strings.getDataBuffer(), offset, length);
      }
    }
    if (page.size() == start) {
      return Encoding.PLAIN;
    }
    bound(page, start, statistics);
    plain = plain || page.size() - start > DICTIONARY_BYTES || !replaceWithCodes(page, start);
    return plain ? Encoding.PLAIN : Encoding.RLE_DICTIONARY;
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

  private boolean replaceWithCodes(Bytes page, int start) throws IOException {
    byte[] bytes = page.array();
    IntArrayList codes = scratch.codes;
    codes.clear();
    for (int at = start; at < page.size(); at += Integer.BYTES + Bytes.intLe(bytes, at)) {
      codes.add(dictionary.add(bytes, at + Integer.BYTES, Bytes.intLe(bytes, at)));
    }
    KeyList words = dictionary.keys();
    if (words.size() - wordsInUse > codes.size() / 2 || words.bytes().size() > DICTIONARY_BYTES) {
      return false;
    }
    wordsInUse = words.size();
    int bitWidth = Math.max(1, BytesUtils.getWidthFromMaxInt(wordsInUse - 1));
    page.truncate(start);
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

  private static void bound(Bytes page, int first, Statistics<?> statistics) {
    byte[] bytes = page.array();
    int minStart = first + Integer.BYTES;
    int minEnd = minStart + Bytes.intLe(bytes, first);
    int maxStart = minStart;
    int maxEnd = minEnd;
    int end = minEnd;
    while (end < page.size()) {
      int start = end + Integer.BYTES;
      end = start + Bytes.intLe(bytes, end);
      if (Arrays.compareUnsigned(bytes, start, end, bytes, minStart, minEnd) < 0) {
        minStart = start;
        minEnd = end;
      } else if (Arrays.compareUnsigned(bytes, start, end, bytes, maxStart, maxEnd) > 0) {
        maxStart = start;
        maxEnd = end;
      }
    }
    BinaryTruncator truncator = BinaryTruncator.getTruncator(statistics.type());
    statistics.updateStats(truncator.truncateMin(start(bytes, minStart, minEnd), BOUND_BYTES));
    Binary max = truncator.truncateMax(start(bytes, maxStart, maxEnd), BOUND_BYTES);
    // A start of nothing but the greatest bytes cannot be rounded up.
    statistics.updateStats(
        max.length() <= BOUND_BYTES
            ? max
            : Binary.fromReusedByteArray(bytes, maxStart, maxEnd - maxStart));
  }

  /** Enough of a value to cut a bound from. Parquet's truncator would copy and decode all of it. */
  private static Binary start(byte[] bytes, int from, int to) {
    int end = Math.min(to, from + 2 * BOUND_BYTES);
    for (int rest = 3; rest > 0 && end < to && (bytes[end] & 0xc0) == 0x80; rest--) {
      end++; // to the end of a UTF-8 character
    }
    return Binary.fromReusedByteArray(bytes, from, end - from);
  }
}
