package dev.firn.postgres.internal.connection;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import it.unimi.dsi.fastutil.ints.Int2ObjectOpenHashMap;
import java.io.ByteArrayOutputStream;
import java.util.HexFormat;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Turns text in the database's encoding into UTF-8. Thread-safe.
 *
 * <p>The server would do that itself, but it fails the whole statement or stream at a byte that it
 * cannot convert. So wherever one result holds several tables, as the log and the catalog do, Firn
 * asks for the stored bytes. UTF8 and LATIN1 cannot fail, and are left to the server. SQL_ASCII is
 * taken for UTF-8, as the server takes it. In any other encoding the server is asked once for each
 * character, so that the log and a copy always agree.
 */
public final class ServerEncoding implements AutoCloseable {
  /** Makes a connection send the log's text as this class expects it. */
  public static final String RAW_LOG_SQL =
      "SELECT pg_catalog.set_config('client_encoding', 'SQL_ASCII', false)"
          + " WHERE pg_catalog.current_setting('server_encoding') NOT IN ('UTF8', 'LATIN1')";

  /** Text of the catalog. If it is not valid, U+FFFD stands for what could not be read. */
  public record Text(String text, boolean valid) {}

  private static final byte[] NO_CHARACTER = {};

  private final String name;
  private final boolean sentRaw;
  private final boolean converts;
  private final Supplier<PostgresSession> sessions;
  private final Int2ObjectOpenHashMap<byte[]> characters = new Int2ObjectOpenHashMap<>();
  private @Nullable PostgresSession session;

  /**
   * @param sessions opens a connection for the look-ups, as a failed one would end the transaction
   *     of another
   */
  public ServerEncoding(String name, Supplier<PostgresSession> sessions) {
    this.name = name;
    this.sentRaw = !name.equals("UTF8") && !name.equals("LATIN1");
    this.converts = sentRaw && !name.equals("SQL_ASCII");
    this.sessions = sessions;
  }

  /** SQL for an expression's text, to be fetched as bytes and given to {@link #read}. */
  public String select(String expression) {
    String text = "(" + expression + ")::text";
    return sentRaw ? "pg_catalog.convert_to(%s, %s)".formatted(text, literal(name)) : text;
  }

  public Text read(byte[] bytes) {
    if (isReady(bytes, 0, bytes.length)) {
      return new Text(new String(bytes, UTF_8), true);
    }
    byte[] converted = convert(bytes, 0, bytes.length);
    return new Text(new String(converted == null ? bytes : converted, UTF_8), converted != null);
  }

  /** Whether the bytes are the text in UTF-8 already. */
  public boolean isReady(byte[] bytes, int from, int to) {
    return converts ? Utf8.isAscii(bytes, from, to) : Utf8.isValid(bytes, from, to);
  }

  /** The UTF-8 of bytes that are not {@link #isReady ready}, or null if they have none. */
  public synchronized byte @Nullable [] convert(byte[] bytes, int from, int to) {
    if (!converts) {
      return null;
    }
    ByteArrayOutputStream text = new ByteArrayOutputStream(2 * (to - from));
    int at = from;
    while (at < to) {
      if (bytes[at] >= 0) {
        text.write(bytes[at++]);
        continue;
      }
      int end = at + characterLength(bytes[at] & 0xff);
      byte[] character = end > to ? NO_CHARACTER : character(bytes, at, end);
      if (character.length == 0) {
        return null;
      }
      text.writeBytes(character);
      at = end;
    }
    return text.toByteArray();
  }

  /** Completes "has bytes that …". */
  public String problem() {
    return converts ? "are no character in the database's encoding, " + name : "are not UTF-8";
  }

  @Override
  public synchronized void close() {
    if (session != null) {
      session.close();
    }
  }

  /** Beside UTF8, only the EUC encodings have characters of several bytes on a server. */
  private int characterLength(int first) {
    if (!name.startsWith("EUC_")) {
      return 1;
    }
    if (first == 0x8e && name.equals("EUC_TW")) {
      return 4;
    }
    return first == 0x8f && !name.equals("EUC_CN") ? 3 : 2;
  }

  private byte[] character(byte[] bytes, int from, int to) {
    int code = 0;
    for (int at = from; at < to; at++) {
      code = code << 8 | (bytes[at] & 0xff);
    }
    byte[] known = characters.get(code);
    if (known == null) {
      known = lookUp(HexFormat.of().formatHex(bytes, from, to));
      characters.put(code, known);
    }
    return known;
  }

  private byte[] lookUp(String hex) {
    if (session == null) {
      session = sessions.get();
    }
    String sql = "SELECT pg_catalog.convert('\\x%s', %s, 'UTF8')".formatted(hex, literal(name));
    try {
      return session.query(sql, row -> row.getBytes(1)).get(0);
    } catch (FirnException e) {
      if (StatementErrors.isEncodingError(e)) {
        return NO_CHARACTER;
      }
      throw e;
    }
  }
}
