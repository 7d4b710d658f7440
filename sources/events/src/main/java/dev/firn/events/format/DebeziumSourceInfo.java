package dev.firn.events.format;

import static dev.firn.events.format.JsonTokens.nextField;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.events.format.EventContext.SnapshotMarker;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The field {@code source} of one of Debezium's events. */
final class DebeziumSourceInfo {
  /** Avro's JSON wraps each optional value in an object that names its type. */
  static final String AVRO_COMPLAINT =
      "it is in Avro's JSON encoding, as kafka-avro-console-consumer prints it. Have the events"
          + " written by JsonConverter";

  private static final int BINLOG_POSITION_BITS = 32;

  @Nullable String table;
  @Nullable Long committed;
  @Nullable Long transaction;
  @Nullable Long lsn;
  @Nullable Long xmin;
  SnapshotMarker snapshot = SnapshotMarker.NONE;

  private @Nullable String connector;
  private @Nullable String database;
  private @Nullable String namespace;
  private @Nullable String keyspace;
  private long binlogFile;
  private @Nullable Long binlogPosition;

  /** Reads the fields of the object that the parser has just entered. */
  void read(JsonParser json) throws IOException {
    for (String name = nextField(json); name != null; name = nextField(json)) {
      switch (name) {
        case "name" -> connector = text(json, "source.name");
        case "db" -> database = text(json, "source.db");
        case "schema" -> namespace = text(json, "source.schema");
        case "keyspace" -> keyspace = text(json, "source.keyspace");
        case "table" -> table = text(json, "source.table");
        case "snapshot" -> snapshot = marker(json);
        case "ts_ms" -> committed = JsonTokens.whole(json);
        case "txId" -> transaction = JsonTokens.whole(json);
        case "lsn" -> lsn = JsonTokens.whole(json);
        case "xmin" -> xmin = JsonTokens.whole(json);
        case "file" -> binlogFile = fileNumber(json);
        case "pos" -> binlogPosition = JsonTokens.whole(json);
        default -> json.skipChildren();
      }
    }
  }

  /** The first part of the table's name. */
  @Nullable String schema() {
    return namespace != null ? namespace : keyspace != null ? keyspace : database;
  }

  /** Each shard of Vitess takes a snapshot of its own, which is not the whole table. */
  boolean isSharded() {
    return keyspace != null;
  }

  boolean isOfSameDatabase(DebeziumSourceInfo other) {
    return Objects.equals(connector, other.connector)
        && Objects.equals(database, other.database)
        && (namespace == null) == (other.namespace == null);
  }

  /** The connector's name, and the database's unless that is part of the table's name. */
  String databaseName() {
    String within = namespace == null || database == null ? "" : database;
    if (connector == null) {
      return within;
    }
    return within.isEmpty() ? connector : connector + "/" + within;
  }

  /**
   * Goes by when the connector sent the event. The database's own time will not do: a change that a
   * snapshot lacks may have an earlier one than the snapshot's rows.
   */
  EventTime eventTime(@Nullable Long sent) {
    long time = committed == null ? 0 : committed;
    long tiebreak = snapshot == SnapshotMarker.NONE ? time : 0;
    if (lsn != null) {
      tiebreak = lsn;
    } else if (binlogPosition != null) {
      tiebreak = (binlogFile << BINLOG_POSITION_BITS) + binlogPosition;
    }
    return new EventTime(sent == null ? time : sent, tiebreak);
  }

  private static @Nullable String text(JsonParser json, String name) throws IOException {
    if (json.isExpectedStartObjectToken() && "string".equals(json.nextFieldName())) {
      throw new BadEventException(AVRO_COMPLAINT);
    }
    return JsonTokens.string(json, name);
  }

  private static SnapshotMarker marker(JsonParser json) throws IOException {
    String text = json.getText();
    json.skipChildren();
    return switch (text) {
      case "first" -> SnapshotMarker.FIRST;
      case "first_in_data_collection" -> SnapshotMarker.FIRST_OF_TABLE;
      case "true" -> SnapshotMarker.WITHIN;
      case "last_in_data_collection" -> SnapshotMarker.LAST_OF_TABLE;
      case "last" -> SnapshotMarker.LAST;
      default -> SnapshotMarker.NONE;
    };
  }

  /** The number that a name such as {@code binlog.000012} ends in. */
  private static long fileNumber(JsonParser json) throws IOException {
    char[] text = json.getTextCharacters();
    long number = 0;
    for (int i = 0; i < json.getTextLength(); i++) {
      char digit = text[json.getTextOffset() + i];
      number = digit >= '0' && digit <= '9' ? 10 * number + digit - '0' : 0;
    }
    json.skipChildren();
    return number;
  }
}
