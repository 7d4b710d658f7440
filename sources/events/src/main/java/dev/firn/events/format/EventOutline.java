package dev.firn.events.format;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.firn.source.table.TableName;
import java.util.Optional;
import java.util.Set;

/**
 * An event without its rows, which still tells whose event it is when the rows cannot be parsed:
 * they may be too large, nested too deep or not UTF-8. It takes the bytes piece by piece, and keeps
 * the envelope's plain values and the objects that name a table. All other objects become null.
 */
public final class EventOutline {
  private static final Set<String> KEPT_OBJECTS = Set.of("\"payload\"", "\"source\"", "\"ns\"");
  private static final int MAX_STRING_BYTES = 2048;
  private static final int MAX_BYTES = 64 << 10;

  /** One character for each byte. */
  private final StringBuilder kept = new StringBuilder();

  private String lastString = "";
  private int stringStart;
  private boolean inString;
  private boolean escaped;
  private long droppedDepth;

  /** The table of a message that the format has refused, if its envelope names one. */
  public static Optional<TableName> tableOf(RawMessage message, EventFormat format) {
    EventOutline outline = message.outline();
    if (outline == null) {
      outline = new EventOutline();
      outline.add(message.bytes(), message.from(), message.to());
    }
    if (outline.kept.length() > MAX_BYTES) {
      return Optional.empty();
    }
    byte[] bytes = outline.kept.toString().getBytes(ISO_8859_1);
    try {
      // A DDL event may be about several tables.
      return Optional.ofNullable(
              format.decode(new RawMessage(bytes, 0, bytes.length, null, message.topic(), false)))
          .filter(event -> event.context().ddl().isEmpty())
          .map(ChangeEvent::table);
    } catch (BadEventException lacksItsRows) {
      return lacksItsRows.table();
    }
  }

  public void add(byte[] bytes, int from, int to) {
    for (int at = from; at < to && kept.length() <= MAX_BYTES; at++) {
      char next = (char) (bytes[at] & 0xff);
      if (inString) {
        addToString(next);
      } else if (droppedDepth > 0) {
        inString = next == '"';
        droppedDepth += next == '{' || next == '[' ? 1 : next == '}' || next == ']' ? -1 : 0;
      } else if (next == '['
          || (next == '{' && !kept.isEmpty() && !KEPT_OBJECTS.contains(lastString))) {
        droppedDepth = 1;
        kept.append("null");
      } else if (!Character.isWhitespace(next)) {
        inString = next == '"';
        stringStart = kept.length();
        kept.append(next);
      }
    }
  }

  private void addToString(char next) {
    inString = escaped || next != '"';
    escaped = !escaped && next == '\\';
    if (droppedDepth > 0) {
      return;
    }
    if (kept.length() - stringStart < MAX_STRING_BYTES) {
      kept.append(next);
    } else if (!inString) {
      // It must stay too long to be taken for a table's name.
      kept.setLength(stringStart);
      kept.append('"').append("x".repeat(MAX_STRING_BYTES)).append('"');
    }
    if (!inString) {
      lastString = kept.substring(stringStart);
    }
  }
}
