package dev.firn.events.schema;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.DocumentKey;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.ability.SupportsRedaction;
import dev.firn.source.column.ValueFitter;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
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
    TableName name, InferredSchema schema, TableRule rule, JsonNode history, boolean fillsNull)
    implements SourceTable, SupportsInferredSchema, SupportsNumberWidening, SupportsRedaction {
  private static final String HISTORY = "history";
  private static final Logger LOG = LoggerFactory.getLogger(EventTable.class);

  public EventTable(TableName name, InferredSchema schema, TableRule rule) {
    this(name, schema, rule, MissingNode.getInstance(), true);
  }

  public static JsonNode historyOf(TableFingerprint fingerprint) {
    return JsonTrees.parse(fingerprint.text()).path(HISTORY);
  }

  /** Called once, when the table's first event has been seen. */
  public void warnIfKeyless() {
    if (schema.key().isEmpty() && !rule.writeMode().append()) {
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
    return schema.columns().stream()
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
    return schema.columnsAtHidden() != 0
        && schema.columns().stream()
            .skip(schema.columnsAtHidden())
            .anyMatch(later -> later.name().equals(column.name()));
  }

  /**
   * Drops the defaults of hidden columns, as a default is the value of every row from before its
   * column.
   */
  @Override
  public EventTable redacted(Predicate<SourceColumn> hidden) {
    List<String> names = columns().stream().filter(hidden).map(SourceColumn::name).toList();
    return new EventTable(name, schema.hiding(names::contains), rule, history, fillsNull);
  }

  @Override
  public boolean needsKnownValues() {
    return !fillsNull;
  }

  @Override
  public List<Integer> key() {
    return schema.key().stream()
        .flatMap(key -> schema.columns().stream().filter(column -> column.name().equals(key)))
        .map(InferredSchema.Column::id)
        .toList();
  }

  @Override
  public boolean isInShardKey(SourceColumn column) {
    return schema.isInShardKey(column.name());
  }

  /** Whether the key follows a shard key, and rows under an earlier key have all its columns. */
  public boolean canRekeyFrom(List<String> earlier) {
    return schema.shardKeySince() != 0
        && schema.key().stream()
            .noneMatch(name -> DocumentKey.isNested(name) && !earlier.contains(name));
  }

  @Override
  public TableFingerprint fingerprint() {
    ObjectNode json = schema.toTree();
    if (!history.isMissingNode()) {
      json.set(HISTORY, history);
    }
    return new TableFingerprint(json.toString());
  }

  @Override
  public SchemaDiff diffSince(TableFingerprint fingerprint) {
    List<String> before = InferredSchema.fromJson(fingerprint.text()).key();
    if (before.equals(schema.key()) || rule.writeMode().append() || canRekeyFrom(before)) {
      return SchemaDiff.NONE;
    }
    String hint =
        schema.shardKeySince() == 0
            ? ""
            : " (if the old one is unique, keep it with key, under tables)";
    return SchemaDiff.needsRecopy(
        "its key has changed from %s to %s%s".formatted(before, schema.key(), hint));
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    Object value = initial(output.column().name());
    if (value == null || output.mask() != null) {
      return new InitialValue(null, true);
    }
    TableRule.ColumnRule declared = rule.column(output.column().name());
    Object read =
        declared.type() == null
            ? value
            : DeclaredTypeReader.read(value, output.type(), declared.from());
    Object held = ValueFitter.exact(read, output.type());
    return new InitialValue(held, held != null);
  }

  /** A column's value in the rows from before it, as an event would have it. */
  @Nullable Object initial(String name) {
    for (InferredSchema.Column column : schema.columns()) {
      if (column.name().equals(name)) {
        return schema.defaults().initial(column);
      }
    }
    return null;
  }
}
