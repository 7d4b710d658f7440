package dev.firn.columnar.batch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * An edit inside a JSON text, with MongoDB's semantics. A step of a path is a field's name, or
 * where it meets an array an index in decimal. What a patch does not reach keeps its exact text and
 * its order.
 */
public final class JsonPatch {
  public enum Kind {
    SET,
    REMOVE,
    TRUNCATE
  }

  private final Kind kind;
  private final List<String> path;
  private final String value;

  private JsonPatch(Kind kind, List<String> path, String value) {
    if (path.isEmpty() && kind != Kind.TRUNCATE) {
      throw new IllegalArgumentException("A whole value is set in its column, not by a patch");
    }
    this.kind = kind;
    this.path = List.copyOf(path);
    this.value = value;
  }

  /**
   * Puts a JSON text at a path. A new field goes last, and a short array is padded with null. A
   * parent that is missing, or that cannot take the step, becomes an object.
   */
  public static JsonPatch set(List<String> path, String json) {
    return new JsonPatch(Kind.SET, path, json);
  }

  /** Removes a field, or makes an array's element null, if it is there. */
  public static JsonPatch remove(List<String> path) {
    return new JsonPatch(Kind.REMOVE, path, "");
  }

  /** Cuts an array that is longer to a size. The empty path is the column's own value. */
  public static JsonPatch truncate(List<String> path, int size) {
    if (size < 0) {
      throw new IllegalArgumentException("An array cannot have " + size + " elements");
    }
    return new JsonPatch(Kind.TRUNCATE, path, Integer.toString(size));
  }

  public Kind kind() {
    return kind;
  }

  public List<String> path() {
    return path;
  }

  /** The JSON that is set, or the size that is left. */
  public String value() {
    return value;
  }

  void writeTo(DataOutputStream out) throws IOException {
    out.writeUTF(kind.name());
    out.writeInt(path.size());
    for (String text : Stream.concat(path.stream(), Stream.of(value)).toList()) {
      byte[] bytes = text.getBytes(UTF_8);
      out.writeInt(bytes.length);
      out.write(bytes);
    }
  }

  static JsonPatch readFrom(DataInputStream in) throws IOException {
    Kind kind = Kind.valueOf(in.readUTF());
    int steps = in.readInt();
    List<String> texts = new ArrayList<>();
    while (texts.size() <= steps) {
      texts.add(new String(in.readNBytes(in.readInt()), UTF_8));
    }
    return new JsonPatch(kind, texts.subList(0, steps), texts.get(steps));
  }

  static String quote(String name) {
    return '"' + String.valueOf(JsonStringEncoder.getInstance().quoteAsString(name)) + '"';
  }

  /** As JSON, the way that a table of events keeps it. */
  @Override
  public String toString() {
    String steps = path.stream().map(JsonPatch::quote).collect(joining(",", "[", "]"));
    return switch (kind) {
      case SET -> "{\"set\":" + steps + ",\"value\":" + value + "}";
      case REMOVE -> "{\"remove\":" + steps + "}";
      case TRUNCATE -> "{\"truncate\":" + steps + ",\"size\":" + value + "}";
    };
  }
}
