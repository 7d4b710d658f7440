package dev.firn.query;

import java.util.stream.LongStream;

/**
 * The seeds of the property tests. {@code -Dfirn.seeds=100-199} runs others, both ends included.
 */
final class Seeds {
  private Seeds() {}

  static LongStream orFirst(int count) {
    String[] ends = System.getProperty("firn.seeds", "1-" + count).split("-", -1);
    return LongStream.rangeClosed(Long.parseLong(ends[0]), Long.parseLong(ends[ends.length - 1]));
  }
}
