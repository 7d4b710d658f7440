package dev.firn.events.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.jspecify.annotations.Nullable;

/**
 * One record's bytes, as a file or a topic has them.
 *
 * @param key the Kafka record's, if it has one
 * @param topic empty if it is not from Kafka
 * @param afterHole whether compaction may have removed the record before it
 * @param outline that of the whole record, if it is so large that the bytes are only its start
 */
@SuppressWarnings("ArrayRecordComponent") // a view of a buffer, never compared
public record RawMessage(
    byte[] bytes,
    int from,
    int to,
    byte @Nullable [] key,
    String topic,
    boolean afterHole,
    @Nullable EventOutline outline) {
  /** The size of the largest message that is read. */
  public static final int MAX_BYTES = 32 << 20;

  public RawMessage(
      byte[] bytes, int from, int to, byte @Nullable [] key, String topic, boolean afterHole) {
    this(bytes, from, to, key, topic, afterHole, null);
  }

  public static RawMessage of(byte[] bytes, int from, int to) {
    return new RawMessage(bytes, from, to, null, "", false);
  }

  public static RawMessage of(String json) {
    byte[] bytes = json.getBytes(UTF_8);
    return of(bytes, 0, bytes.length);
  }

  public int length() {
    return to - from;
  }

  /** Whether it is the start of a JSON value, but not all of it. */
  public boolean isUnfinished() {
    return JsonTokens.isUnfinished(this);
  }
}
