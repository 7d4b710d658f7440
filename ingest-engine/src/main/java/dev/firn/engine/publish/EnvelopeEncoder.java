package dev.firn.engine.publish;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.text.RowJson;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/** Encodes the change feed's rows as JSON records, joining the two halves of an update. */
final class EnvelopeEncoder implements Consumer<List<@Nullable Object>> {
  /** The event, its time and its snapshot end each row. */
  private static final int FEED_COLUMNS = 3;

  private final String table;
  private final List<String> columns;
  private final List<String> key;
  private final Set<String> operations;
  private final BiConsumer<@Nullable String, String> receiver;
  private @Nullable ObjectNode before;

  /**
   * @param key the names of the key's columns, if there is a key
   * @param receiver takes a record's key and value
   */
  EnvelopeEncoder(
      String table,
      Schema feed,
      List<String> key,
      Set<String> operations,
      BiConsumer<@Nullable String, String> receiver) {
    this.table = table;
    this.columns =
        feed.columns().stream()
            .limit(feed.columns().size() - FEED_COLUMNS)
            .map(NestedField::name)
            .toList();
    this.key = key;
    this.operations = operations;
    this.receiver = receiver;
  }

  @Override
  public void accept(List<@Nullable Object> change) {
    String event = String.valueOf(change.get(columns.size()));
    if (event.equals("update_preimage")) {
      before = RowJson.object(columns, change);
      return;
    }
    String operation =
        switch (event) {
          case "create" -> "insert";
          case "update_postimage" -> "update";
          default -> event;
        };
    // A gap is always published, whichever operations are selected.
    if (operations.contains(operation) || operation.equals("gap")) {
      send(operation, change);
    }
    before = null;
  }

  private void send(String operation, List<@Nullable Object> change) {
    boolean marker = operation.equals("truncate") || operation.equals("gap");
    boolean deletes = operation.equals("delete");
    ObjectNode row = RowJson.object(columns, change);
    ObjectNode identity = key.isEmpty() ? null : recordKey(row);
    ObjectNode value = row.objectNode().put("op", operation);
    value.set("timestamp", RowJson.of(change.get(columns.size() + 1)));
    value.put("table", table).put("snapshot_id", String.valueOf(change.get(columns.size() + 2)));
    value.set("key", identity);
    value.set("before", deletes ? row : before);
    value.set("after", deletes || marker ? null : row);
    receiver.accept(identity == null ? null : identity.toString(), value.toString());
  }

  /**
   * The row's key. A rescued key column is given as its exact text, since two different keys may
   * have the same placeholder value.
   */
  private ObjectNode recordKey(ObjectNode row) {
    ObjectNode identity = row.objectNode();
    JsonNode rescued = row.path(FirnColumns.RESCUED);
    key.forEach(name -> identity.set(name, rescued.has(name) ? rescued.get(name) : row.get(name)));
    return identity;
  }
}
