package dev.firn.mongodb.internal;

import java.util.HexFormat;
import org.bson.BsonTimestamp;

/**
 * A position: the seconds and the counter of a cluster time. It covers every operation up to and at
 * that time.
 */
final class ClusterTime {
  private ClusterTime() {}

  static long parse(String position) {
    int dot = position.indexOf('.');
    return Long.parseLong(position, 0, dot, 10) << 32
        | Long.parseLong(position, dot + 1, position.length(), 10);
  }

  static String print(long time) {
    return (time >>> 32) + "." + (time & 0xffffffffL);
  }

  static BsonTimestamp toBson(long time) {
    return new BsonTimestamp(time);
  }

  /** A resume token starts with a type byte and its time, so that the server can sort by it. */
  static long ofToken(String token) {
    if (!token.startsWith("82")) {
      throw new IllegalStateException("MongoDB sent a resume token of an unknown form");
    }
    return HexFormat.fromHexDigitsToLong(token, 2, 18);
  }
}
