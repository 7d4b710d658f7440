package dev.firn.source.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.source.support.Digests;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HexFormat;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/** The hash that is stored in place of a value's text. It never prints its key. */
public final class Mask {
  public static final Mask SHA256 = new Mask(null);

  private static final String UNKEYED = "masked";
  private static final String KEYED = "masked with the key ";

  /** Hashes one text after another, to hex. Not thread-safe. */
  public interface Hasher {
    String hash(byte[] bytes, int from, int to);

    default String hash(String text) {
      byte[] bytes = text.getBytes(UTF_8);
      return hash(bytes, 0, bytes.length);
    }
  }

  private final @Nullable SecretKeySpec key;
  private final String description;

  private Mask(@Nullable SecretKeySpec key) {
    this.key = key;
    // The mask of a fixed text tells keys apart, and gives away no more than any masked value.
    this.description =
        key == null ? UNKEYED : KEYED + newHasher().hash("firn mask-key").substring(0, 12);
  }

  public static Mask hmacSha256(String key) {
    return new Mask(new SecretKeySpec(key.getBytes(UTF_8), "HmacSHA256"));
  }

  /** Whether a column's stored rule is the {@link #describe description} of a mask with a key. */
  public static boolean isKeyed(String treatment) {
    return treatment.startsWith(KEYED);
  }

  /** The mask in words, which are stored with a table so that a change is noticed. */
  public String describe() {
    return description;
  }

  public Hasher newHasher() {
    if (key == null) {
      MessageDigest digest = Digests.sha256();
      return (bytes, from, to) -> {
        digest.update(bytes, from, to - from);
        return HexFormat.of().formatHex(digest.digest());
      };
    }
    try {
      Mac mac = Mac.getInstance(key.getAlgorithm());
      mac.init(key);
      return (bytes, from, to) -> {
        mac.update(bytes, from, to - from);
        return HexFormat.of().formatHex(mac.doFinal());
      };
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JDK has HMAC-SHA256", e);
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Mask mask && description.equals(mask.description);
  }

  @Override
  public int hashCode() {
    return description.hashCode();
  }

  @Override
  public String toString() {
    return description;
  }
}
