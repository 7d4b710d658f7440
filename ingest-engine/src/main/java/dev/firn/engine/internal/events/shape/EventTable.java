package dev.firn.engine.internal.events.shape;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.events.format.DocumentKey;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsInferredSchema;
import dev.firn.engine.internal.source.SupportsNumberWidening;
import dev.firn.engine.internal.source.SupportsRedaction;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import dev.firn.source.column.ValueFitter;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A table as its events have shown it, with the types that its rule declares.
 *
 * @param history what is remembered of the order of its events; a missing node if nothing
 * @param fillsNull whether what an update leaves out of a row that the lake lacks is null
 */
public record EventTable(
    TableName name, Shape shape, TableRule rule, JsonNode history, boolean fillsNull)
    implements SourceTable, SupportsInferredSchema, SupportsNumberWidening, SupportsRedaction {
  private static final String HISTORY = "history";
  private static final Logger LOG = LoggerFactory.getLogger(EventTable.class);

  public EventTable(TableName name, Shape shape, TableRule rule) {
    this(name, shape, rule, MissingNode.getInstance(), true);
  }

  public static JsonNode historyOf(TableFingerprint fingerprint) {
    return Json.parse(fingerprint.text()).path(HISTORY);
  }

  /** For whoever first meets the table. */
  public void warnIfKeyless() {
    if (shape.key().isEmpty() && !rule.form().append()) {
      LOG.warn(
          "The events of {} name no key, so its rows are told apart by all their values, and a"
              + " repeated event repeats its row. If it has a key, name that with key, under"
              + " tables.",
          name);
    }
  }

  @Override
  public String identity() {
    return "events";
  }

  /** Any column may be missing from the next event. */
  @Override
  public List<SourceColumn> columns() {
    return shape.columns().stream()
        .map(
            column -> {
              Type type =
                  Objects.requireNonNullElse(
                      rule.column(column.name()).type(), column.type().type());
              return new SourceColumn(
                  column.id(), column.name(), type.toString(), type, true, false);
            })
        .toList();
  }

  /** The next event may have any number, whatever the first ones or their schema said. */
  @Override
  public Optional<Type> firstNumberType(SourceColumn column) {
    return Optional.of(column.type()).filter(SourceColumn::isNumber);
  }

  @Override
  public boolean cameAfterHidden(SourceColumn column) {
    return shape.columnsAtHidden() != 0
        && shape.columns().stream()
            .skip(shape.columnsAtHidden())
            .anyMatch(later -> later.name().equals(column.name()));
  }

  /** A default is the value of every row from before its column. */
  @Override
  public EventTable hiding(Predicate<SourceColumn> hidden) {
    List<String> names = columns().stream().filter(hidden).map(SourceColumn::name).toList();
    return new EventTable(name, shape.hiding(names::contains), rule, history, fillsNull);
  }

  @Override
  public boolean needsKnownValues() {
    return !fillsNull;
  }

  @Override
  public List<Integer> key() {
    return shape.key().stream()
        .flatMap(key -> shape.columns().stream().filter(column -> column.name().equals(key)))
        .map(Shape.Column::id)
        .toList();
  }

  @Override
  public boolean isInShardKey(SourceColumn column) {
    return shape.isInShardKey(column.name());
  }

  /** Whether the key follows a shard key, and rows under an earlier key have all its columns. */
  public boolean canRekeyFrom(List<String> earlier) {
    return shape.shardKeySince() != 0
        && shape.key().stream()
            .noneMatch(name -> DocumentKey.isNested(name) && !earlier.contains(name));
  }

  @Override
  public TableFingerprint fingerprint() {
    ObjectNode json = shape.toTree();
    if (!history.isMissingNode()) {
      json.set(HISTORY, history);
    }
    return new TableFingerprint(json.toString());
  }

  @Override
  public Drift driftSince(TableFingerprint fingerprint) {
    List<String> before = Shape.fromJson(fingerprint.text()).key();
    if (before.equals(shape.key()) || rule.form().append() || canRekeyFrom(before)) {
      return Drift.NONE;
    }
    String hint =
        shape.shardKeySince() == 0
            ? ""
            : " (if the old one is unique, keep it with key, under tables)";
    return Drift.needsRecopy(
        "its key has changed from %s to %s%s".formatted(before, shape.key(), hint));
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    Object value = initial(output.column().name());
    if (value == null || output.mask() != null) {
      return new InitialValue(null, true);
    }
    TableRule.ColumnRule declared = rule.column(output.column().name());
    Object read =
        declared.type() == null ? value : Declared.read(value, output.type(), declared.from());
    Object held = ValueFitter.exact(read, output.type());
    return new InitialValue(held, held != null);
  }

  /** A column's value in the rows from before it, as an event would have it. */
  @Nullable Object initial(String name) {
    for (Shape.Column column : shape.columns()) {
      if (column.name().equals(name)) {
        return shape.defaults().initial(column);
      }
    }
    return null;
  }
}
