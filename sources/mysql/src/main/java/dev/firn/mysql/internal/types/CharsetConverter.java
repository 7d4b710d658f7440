package dev.firn.mysql.internal.types;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;

/**
 * Converts text to UTF-8 as the server would. The JDK's tables differ from the server's, even for
 * latin1, so the server is asked for characters, 256 at a time. If the converted text would not
 * give the original bytes back, the row keeps those too. Thread-safe.
 */
public final class CharsetConverter {
  private static final byte[] REPLACEMENT = "\uFFFD".getBytes(UTF_8);
  private static final String HEX_DIGITS_QUERY =
      IntStream.range(0, 16)
          .mapToObj(digit -> "SELECT " + digit + " n")
          .collect(joining(" UNION ALL "));
  private static final String BLOCK_QUERY =
      """
      SELECT n, CAST(u AS BINARY), CAST(CONVERT(u USING %1$s) AS BINARY) = raw FROM (
        SELECT n, raw, CONVERT(CONVERT(raw USING %1$s) USING utf8mb4) u FROM (
          SELECT 16 * a.n + b.n n, CONCAT(%2$s, CHAR(16 * a.n + b.n)) raw FROM (%3$s) a, (%3$s) b) bytes) converted
      """;

  /** A character in UTF-8, and whether converting it back gives the original bytes. */
  @SuppressWarnings("ArrayRecordComponent") // never changed or compared
  private record MappedCharacter(byte[] utf8, boolean exact) {}

  private final MySqlSession session;

  /** By character set, and then by all of a character's bytes but the last. */
  private final Map<String, Map<Long, MappedCharacter[]>> blocks = new ConcurrentHashMap<>();

  private final Map<Integer, String> byCollation = new ConcurrentHashMap<>();

  public CharsetConverter(MySqlSession session) {
    this.session = session;
  }

  ColumnPrinters.ColumnPrinter printer(String charset) {
    return switch (charset) {
      case "utf8mb4", "utf8mb3", "utf8" -> CharsetConverter::utf8;
      case "binary" ->
          (bytes, from, to, row, column) -> unicode(UTF_8, bytes, from, to, row, column);
      case "ucs2", "utf16" ->
          (bytes, from, to, row, column) ->
              unicode(StandardCharsets.UTF_16BE, bytes, from, to, row, column);
      case "utf16le" ->
          (bytes, from, to, row, column) ->
              unicode(StandardCharsets.UTF_16LE, bytes, from, to, row, column);
      case "utf32" -> CharsetConverter::utf32;
      default -> printerByServerTable(charset);
    };
  }

  /** The text of a statement from a client that uses a collation. */
  public String decodeStatement(int collation, byte[] sql) {
    TextRow row = new TextRow(1);
    ColumnPrinters.ColumnPrinter printer =
        isAscii(sql, 0, sql.length)
            ? ColumnPrinters.VERBATIM
            : printer(
                byCollation.computeIfAbsent(
                    collation,
                    id ->
                        session
                            .query(
                                "SELECT CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE"
                                    + " ID = "
                                    + id,
                                result -> result.getString(1))
                            .stream()
                            .findAny()
                            .orElse("utf8mb4")));
    printer.print(sql, 0, sql.length, row, 0);
    return row.text(0);
  }

  /** The server checks what it stores, but lets halves of surrogate pairs through. */
  private static void utf8(byte[] bytes, int from, int to, TextRow row, int column) {
    for (int at = from; at < to - 1; at++) {
      if (bytes[at] == (byte) 0xed && (bytes[at + 1] & 0xff) >= 0xa0) {
        unicode(UTF_8, bytes, from, to, row, column);
        return;
      }
    }
    row.set(column, bytes, from, to);
  }

  private static void unicode(
      Charset charset, byte[] bytes, int from, int to, TextRow row, int column) {
    String text = new String(bytes, from, to - from, charset);
    row.set(column, text);
    if (text.indexOf('\uFFFD') >= 0
        && !Arrays.equals(text.getBytes(charset), Arrays.copyOfRange(bytes, from, to))) {
      row.keepOriginalBytes(column, bytes, from, to);
    }
  }

  /** The JDK's decoder would drop a leading byte order mark. */
  private static void utf32(byte[] bytes, int from, int to, TextRow row, int column) {
    StringBuilder text = new StringBuilder();
    boolean exact = true;
    for (int at = from; at < to; at += Integer.BYTES) {
      int point = GrowableBytes.intBe(bytes, at);
      boolean valid =
          Character.isValidCodePoint(point) && Character.getType(point) != Character.SURROGATE;
      text.appendCodePoint(valid ? point : '\uFFFD');
      exact &= valid;
    }
    row.set(column, text.toString());
    if (!exact) {
      row.keepOriginalBytes(column, bytes, from, to);
    }
  }

  private ColumnPrinters.ColumnPrinter printerByServerTable(String charset) {
    Map<Long, MappedCharacter[]> known =
        blocks.computeIfAbsent(charset, unused -> new ConcurrentHashMap<>());
    // swe7 has other characters in place of some of ASCII's, and armscii8 has some twice.
    boolean extendsAscii = !charset.equals("swe7") && !charset.equals("armscii8");
    return (bytes, from, to, row, column) -> {
      if (extendsAscii && isAscii(bytes, from, to)) {
        row.set(column, bytes, from, to);
        return;
      }
      boolean exact = true;
      int at = from;
      while (at < to) {
        if (extendsAscii && bytes[at] >= 0) {
          row.scratch().put(bytes[at++]);
          continue;
        }
        int start = at;
        int last = Math.min(to, at + characterLength(charset, bytes, at, to)) - 1;
        MappedCharacter character =
            known
                .computeIfAbsent(
                    PacketCursor.bigEndian(bytes, start, last - start),
                    unused -> queryBlock(charset, Arrays.copyOfRange(bytes, start, last)))[
                bytes[last] & 0xff];
        row.scratch().put(character.utf8, 0, character.utf8.length);
        exact &= character.exact;
        at = last + 1;
      }
      row.setPrinted(column);
      if (!exact) {
        row.keepOriginalBytes(column, bytes, from, to);
      }
    };
  }

  private static int characterLength(String charset, byte[] bytes, int at, int to) {
    int first = bytes[at] & 0xff;
    return switch (charset) {
      case "sjis", "cp932" -> first >= 0xa0 && first < 0xe0 ? 1 : 2;
      case "ujis", "eucjpms" -> first == 0x8f ? 3 : 2;
      case "gb18030" -> at + 1 < to && bytes[at + 1] >= '0' && bytes[at + 1] <= '9' ? 4 : 2;
      case "gbk", "gb2312", "big5", "euckr" -> 2;
      default -> 1;
    };
  }

  private MappedCharacter[] queryBlock(String charset, byte[] prefix) {
    MappedCharacter[] block = new MappedCharacter[256];
    session.query(
        BLOCK_QUERY.formatted(
            MySqlQuoting.identifier(charset), MySqlQuoting.hexLiteral(prefix), HEX_DIGITS_QUERY),
        row -> {
          byte[] utf8 = row.getBytes(2);
          boolean exact = row.getBoolean(3);
          boolean unmapped = utf8 == null || (!exact && Arrays.equals(utf8, new byte[] {'?'}));
          block[row.getInt(1)] =
              new MappedCharacter(unmapped ? REPLACEMENT : requireNonNull(utf8), exact);
          return true;
        });
    return block;
  }

  private static boolean isAscii(byte[] bytes, int from, int to) {
    int all = 0;
    for (int at = from; at < to; at++) {
      all |= bytes[at];
    }
    return all >= 0;
  }
}
