package dev.firn.writer.internal.files;

import static java.util.stream.Collectors.joining;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.spec.TableSpec;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Adds {@link TableSpec#RESCUED} to the layout when the first value needs it, and remembers in a
 * table property which fields have rescued values, so that each is warned of once. Thread-safe.
 */
public final class RescueTracker {
  private static final Logger LOG = LoggerFactory.getLogger(RescueTracker.class);
  private static final String PROPERTY = "firn.rescued-field-ids";

  private final String tableName;
  private final TableMetadata table;
  private final Set<Integer> committed;
  private final Set<Integer> pending = new HashSet<>();
  private WriteLayout layout;

  public RescueTracker(String tableName, TableMetadata table, TableSpec spec) {
    this.tableName = tableName;
    this.table = table;
    this.committed = new HashSet<>(storedFieldIds(table.properties()));
    this.layout = new WriteLayout(table, spec);
  }

  public static Set<Integer> storedFieldIds(Map<String, String> properties) {
    return Arrays.stream(properties.getOrDefault(PROPERTY, "").split(",", -1))
        .filter(id -> !id.isEmpty())
        .map(Integer::valueOf)
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Takes over from a staged load, whose rescued fields are stored among the table's. */
  public synchronized void resume() {
    pending.addAll(committed);
    layout = committed.isEmpty() ? layout : new WriteLayout(table, layout.tableSpec(), true);
  }

  public synchronized WriteLayout layout() {
    return layout;
  }

  /** Returns a layout that can hold the batch. */
  public WriteLayout track(ChangeBatch batch) {
    return track(batch.rescuedColumns().stream());
  }

  /** Returns a layout that can hold rescued values of some columns. */
  public synchronized WriteLayout track(IntStream columns) {
    for (int column : columns.toArray()) {
      NestedField field = layout.fields().get(column);
      if (pending.add(field.fieldId()) && !committed.contains(field.fieldId())) {
        LOG.warn(
            "{}.{} has values that {} cannot hold. Their exact text is in the column {}.",
            tableName,
            field.name(),
            field.type(),
            TableSpec.RESCUED);
      }
      if (!layout.storesRescued()) {
        layout = new WriteLayout(table, layout.tableSpec(), true);
      }
    }
    return layout;
  }

  public synchronized Map<String, String> toProperties(boolean replacesTable) {
    if (committed.isEmpty() && pending.isEmpty()) {
      return Map.of();
    }
    Stream<Integer> ids =
        Stream.concat(pending.stream(), replacesTable ? Stream.empty() : committed.stream());
    return properties(ids);
  }

  public static Map<String, String> properties(Stream<Integer> ids) {
    return Map.of(PROPERTY, ids.distinct().sorted().map(String::valueOf).collect(joining(",")));
  }

  public synchronized void committed(boolean replacedTable) {
    if (replacedTable) {
      committed.clear();
    }
    committed.addAll(pending);
    pending.clear();
  }
}
