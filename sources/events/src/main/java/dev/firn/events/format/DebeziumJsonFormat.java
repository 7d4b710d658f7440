package dev.firn.events.format;

import static dev.firn.events.format.JsonTokens.nextField;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.EventContext.SnapshotMarker;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Debezium's change events as Kafka Connect's {@code JsonConverter} writes them.
 *
 * <p>The schema envelope is most of a message's bytes, and the same in each of a table's. So a
 * message that starts with the bytes of a known one is parsed only from where those end.
 */
final class DebeziumJsonFormat implements EventFormat {
  private static final int MAX_PREFIX_BYTES = 16 << 20;

  /** Stands in for a known schema, so that the rest is JSON again. */
  private static final byte[] SCHEMA_STUB = "{\"\":0".getBytes(UTF_8);

  private static final Set<String> HEARTBEAT_FIELDS = Set.of("", "ts_ms", "ts_us", "ts_ns");
  private static final Set<String> NOTICE_FIELDS = Set.of("tableChanges", "data_collections");

  /** The start of messages, to the end of their schema. */
  @SuppressWarnings("ArrayRecordComponent") // never compared
  private record Prefix(byte[] bytes, ConnectSchema schema) {}

  /** What a message has, in whatever order it comes. */
  private static final class Envelope {
    private @Nullable ConnectSchema schema;
    private @Nullable String op;
    private Fields before = Fields.NONE;
    private Fields after = Fields.NONE;
    private final DebeziumSourceInfo source = new DebeziumSourceInfo();
    private @Nullable Long sent;
    private @Nullable String ddl;
    private @Nullable String ddlDatabase;
    private @Nullable String ddlSchema;
    private boolean isTombstone;
    private boolean isNotice;
    private boolean hasTime;
    private boolean hasMore;
  }

  private final TableNameResolver tables;
  private final DebeziumOptions options;
  private final List<Prefix> prefixes = new ArrayList<>();
  private final GrowableBytes rest = new GrowableBytes();
  private int prefixBytes;

  /** The table of each topic's last event; empty if that was of a database that is left out. */
  private final Map<String, Optional<TableName>> topics = new HashMap<>();

  private DebeziumSourceInfo lastSource = new DebeziumSourceInfo();
  private String lastDatabase = "";

  DebeziumJsonFormat(TableNameResolver tables, DebeziumOptions options) {
    this.tables = tables;
    this.options = options;
  }

  @Override
  public @Nullable ChangeEvent decode(RawMessage message) {
    Envelope parts = read(message);
    if (parts == null || (parts.isTombstone && parts.op == null)) {
      return message.afterHole() ? tombstone(message) : null;
    }
    if (!options.databases().isEmpty()
        && (parts.op != null || parts.ddl != null)
        && !options.databases().contains(database(parts.source))) {
      topics.put(message.topic(), Optional.empty());
      return null;
    }
    if (parts.op == null && parts.ddl != null) {
      return statement(parts, parts.ddl);
    }
    if (parts.op == null) {
      if (parts.before.isEmpty()
          && parts.after.isEmpty()
          && (parts.isNotice || (parts.hasTime && !parts.hasMore))) {
        return null;
      }
      throw new BadEventException(
          "it has no op, so it is no change event of Debezium. Check source.format, and that no"
              + " transform flattens the events");
    }
    return parts.op.equals("m") ? null : event(parts, parts.op, message);
  }

  private ChangeEvent event(Envelope parts, String op, RawMessage message) {
    TableName table = tables.resolve(parts.source.schema(), parts.source.table, "source");
    if (isAvro(parts.after) || isAvro(parts.before)) {
      throw new BadEventException(table, DebeziumSourceInfo.AVRO_COMPLAINT);
    }
    if (!message.topic().isEmpty()) {
      topics.put(message.topic(), Optional.of(table));
    }
    ChangeEvent.Kind kind =
        switch (op) {
          case "r" -> ChangeEvent.Kind.READ;
          case "c" -> ChangeEvent.Kind.INSERT;
          case "u" -> ChangeEvent.Kind.UPDATE;
          case "d" -> ChangeEvent.Kind.DELETE;
          case "t" -> ChangeEvent.Kind.TRUNCATE;
          default -> throw new BadEventException(table, "its op is none of r, c, u, d, t and m");
        };
    Fields key = key(message);
    Fields before = kind == ChangeEvent.Kind.DELETE && parts.before.isEmpty() ? key : parts.before;
    if (kind != ChangeEvent.Kind.TRUNCATE
        && (kind == ChangeEvent.Kind.DELETE ? before : parts.after).isEmpty()) {
      throw new BadEventException(
          table, "it has no row in " + (kind == ChangeEvent.Kind.DELETE ? "before" : "after"));
    }
    // Only PostgreSQL has an lsn, and only its log has old rows of which just the key is real.
    for (int i = 0; parts.source.lsn != null && i < before.size(); i++) {
      if (DebeziumPlaceholders.isFiller(before.value(i))
          || (parts.schema != null && parts.schema.isDefault(before.name(i), before.value(i)))) {
        before.markPlaceholder(i);
      }
    }
    for (Fields row : List.of(before, parts.after)) {
      for (int i = 0; i < row.size(); i++) {
        if (DebeziumPlaceholders.isUnchanged(row.value(i))) {
          row.set(i, Fields.UNCHANGED, null);
        }
      }
      if (parts.schema != null) {
        parts.schema.decode(row);
      }
    }
    boolean whole =
        (kind == ChangeEvent.Kind.READ || kind == ChangeEvent.Kind.INSERT)
            && !options.partialSnapshots()
            && !parts.source.isSharded();
    return new ChangeEvent(
        table,
        kind,
        before,
        parts.after,
        key.isEmpty() ? List.of() : key.names(),
        origin(parts),
        context(parts, whole ? parts.source.snapshot : SnapshotMarker.NONE, List.of()));
  }

  /** A snapshot starts with DROP and CREATE statements for every table, which never ran. */
  private @Nullable ChangeEvent statement(Envelope parts, String ddl) {
    if (parts.source.snapshot != SnapshotMarker.NONE) {
      return null;
    }
    String schema =
        Stream.of(parts.ddlSchema, parts.source.schema(), parts.ddlDatabase)
            .filter(name -> name != null && !name.isEmpty())
            .findFirst()
            .orElse("");
    List<DdlEffect> effects = DdlEffectParser.effects(ddl, schema, parts.source.table);
    if (effects.isEmpty()) {
      return null;
    }
    return new ChangeEvent(
        effects.get(0).table(),
        ChangeEvent.Kind.TRUNCATE,
        Fields.NONE,
        Fields.NONE,
        List.of(),
        origin(parts),
        context(parts, SnapshotMarker.NONE, effects));
  }

  private static ChangeOrigin origin(Envelope parts) {
    DebeziumSourceInfo source = parts.source;
    return Literals.origin(
        source.committed != null ? source.committed : parts.sent,
        source.transaction,
        source.lsn,
        source.xmin);
  }

  private EventContext context(Envelope parts, SnapshotMarker marker, List<DdlEffect> ddl) {
    return new EventContext(
        options.databases().isEmpty() ? database(parts.source) : "",
        parts.source.eventTime(parts.sent),
        marker,
        ddl);
  }

  private String database(DebeziumSourceInfo source) {
    if (!source.isOfSameDatabase(lastSource)) {
      lastSource = source;
      lastDatabase = source.databaseName();
    }
    return lastDatabase;
  }

  /** Avro's JSON wraps a row in the name of its record type. */
  private static boolean isAvro(Fields row) {
    return row.size() == 1
        && row.name(0).endsWith(".Value")
        && row.value(0) instanceof Fields.JsonText;
  }

  /** The table of the topic's last event, or before any the one that its name ends in. */
  private Optional<TableName> tableOfTopic(String topic) {
    Optional<TableName> last = topics.get(topic);
    if (last != null) {
      return last;
    }
    String[] names = topic.split("\\.", -1);
    boolean taken =
        options.databases().isEmpty()
            || options.databases().stream()
                .anyMatch(database -> topic.startsWith(database.split("/", 2)[0] + "."));
    return names.length < 2 || !taken
        ? Optional.empty()
        : Optional.of(new TableName(names[names.length - 2], names[names.length - 1]));
  }

  /** Compaction keeps a delete's tombstone for longer than the delete. */
  private @Nullable ChangeEvent tombstone(RawMessage message) {
    TableName table = tableOfTopic(message.topic()).orElse(null);
    Fields whole = parseKey(message, true);
    Fields key = whole.indexOf("schema") < 0 ? whole : JsonTokens.fields(whole.get("payload"));
    if (table == null || key.isEmpty()) {
      return null;
    }
    if (whole.get("schema") instanceof Fields.JsonText schema) {
      ConnectSchema.ofKey(schema.json()).decode(key);
    }
    return new ChangeEvent(
        table,
        ChangeEvent.Kind.TOMBSTONE,
        key,
        Fields.NONE,
        key.names(),
        Literals.origin(null, null, null, null));
  }

  private static Fields key(RawMessage message) {
    return parseKey(message, false);
  }

  /** A key that is not a JSON object was written by another converter, and has no fields here. */
  private static Fields parseKey(RawMessage message, boolean keepsEnvelope) {
    byte[] key = message.key();
    if (key == null || key.length == 0 || key[0] != '{') {
      return Fields.NONE;
    }
    Fields fields =
        JsonTokens.object(
            RawMessage.of(key, 0, key.length),
            json -> keepsEnvelope ? JsonTokens.fields(json, "key") : unwrap(json));
    return fields == null ? Fields.NONE : fields;
  }

  private static Fields unwrap(JsonParser json) throws IOException {
    Fields fields = new Fields();
    for (String name = nextField(json); name != null; name = nextField(json)) {
      if (json.isExpectedStartObjectToken() && name.equals("schema")) {
        json.skipChildren();
      } else if (json.isExpectedStartObjectToken() && name.equals("payload")) {
        fields = JsonTokens.fields(json, name);
      } else {
        fields.add(name, JsonTokens.value(json));
      }
    }
    return fields;
  }

  private @Nullable Envelope read(RawMessage message) {
    Prefix known = prefixOf(message);
    if (known != null && message.length() <= RawMessage.MAX_BYTES) {
      rest.truncate(0);
      rest.put(SCHEMA_STUB, 0, SCHEMA_STUB.length);
      rest.put(
          message.bytes(),
          message.from() + known.bytes.length,
          message.length() - known.bytes.length);
      try {
        return read(RawMessage.of(rest.array(), 0, rest.size()), known.schema);
      } catch (BadEventException e) {
        // Parse the original, so that the message names the right byte.
        return read(message, null);
      }
    }
    return read(message, null);
  }

  private @Nullable Envelope read(RawMessage message, @Nullable ConnectSchema schema) {
    return JsonTokens.object(
        message,
        json -> {
          Envelope parts = new Envelope();
          parts.schema = schema;
          boolean first = true;
          for (String name = nextField(json); name != null; name = nextField(json)) {
            if (name.equals("schema")) {
              parts.schema =
                  JsonTokens.isObject(json, name) ? schema(json, first ? message : null) : null;
            } else if (!name.equals("payload")) {
              readField(json, name, parts);
            } else if (JsonTokens.isObject(json, name)) {
              for (String inner = nextField(json); inner != null; inner = nextField(json)) {
                readField(json, inner, parts);
              }
            } else {
              parts.isTombstone = true;
            }
            first = false;
          }
          return parts;
        });
  }

  private static void readField(JsonParser json, String name, Envelope parts) throws IOException {
    switch (name) {
      case "op" -> parts.op = JsonTokens.string(requireFirst(parts.op == null, name, json), name);
      case "before" ->
          parts.before = JsonTokens.fields(requireFirst(parts.before.isEmpty(), name, json), name);
      case "after" ->
          parts.after = JsonTokens.fields(requireFirst(parts.after.isEmpty(), name, json), name);
      case "source" -> {
        if (JsonTokens.isObject(json, name)) {
          parts.hasMore = true;
          parts.source.read(json);
        }
      }
      case "ddl" -> {
        parts.isNotice = true;
        parts.ddl = JsonTokens.string(json, name);
      }
      case "databaseName" -> parts.ddlDatabase = JsonTokens.string(json, name);
      case "schemaName" -> parts.ddlSchema = JsonTokens.string(json, name);
      case "ts_ms" -> {
        parts.hasTime = true;
        parts.sent = JsonTokens.whole(json);
      }
      default -> {
        parts.isNotice =
            parts.isNotice
                || NOTICE_FIELDS.contains(name)
                || (name.equals("status") && Set.of("BEGIN", "END").contains(json.getText()));
        parts.hasMore = parts.hasMore || !HEARTBEAT_FIELDS.contains(name);
        json.skipChildren();
      }
    }
  }

  private static JsonParser requireFirst(boolean first, String name, JsonParser value) {
    if (!first) {
      throw new BadEventException("it has the field " + name + " twice");
    }
    return value;
  }

  /** Reads a schema, and caches its bytes as a prefix if it is the message's first field. */
  private ConnectSchema schema(JsonParser json, @Nullable RawMessage starts) throws IOException {
    ConnectSchema schema = ConnectSchema.ofRows(JsonTokens.compact(json));
    if (starts != null && prefixOf(starts) == null) {
      int length = (int) json.currentLocation().getByteOffset();
      if (prefixBytes + (long) length > MAX_PREFIX_BYTES) {
        prefixes.clear();
        prefixBytes = 0;
      }
      prefixes.add(
          0,
          new Prefix(
              Arrays.copyOfRange(starts.bytes(), starts.from(), starts.from() + length), schema));
      prefixBytes += length;
    }
    return schema;
  }

  private @Nullable Prefix prefixOf(RawMessage message) {
    for (int i = 0; i < prefixes.size(); i++) {
      Prefix prefix = prefixes.get(i);
      int length = prefix.bytes.length;
      if (length < message.length()
          && message.bytes()[message.from() + length] == ','
          && Arrays.equals(
              prefix.bytes, 0, length, message.bytes(), message.from(), message.from() + length)) {
        Collections.swap(prefixes, i, i / 2);
        return prefix;
      }
    }
    return null;
  }
}
