package dev.firn.engine.plan;

import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;

/** Creates the lake's tables. */
public final class LakeTableCreator {
  private record NewTable(TableIdentifier id, SourceTable source, TableRule rule, Schema schema) {}

  private final Lake lake;
  private final PipelineSettings settings;
  private final LakeTableResolver resolver;

  LakeTableCreator(Lake lake, PipelineSettings settings, LakeTableResolver resolver) {
    this.lake = lake;
    this.settings = settings;
    this.resolver = resolver;
  }

  /** Creates a table, and its namespace if need be, with the properties that all of Firn's have. */
  public static Table create(
      Lake lake, TableIdentifier id, Schema schema, Map<String, String> properties) {
    createNamespace(lake, id.namespace());
    return createTable(lake, id, schema, properties);
  }

  public LakeTable create(SourceTable source, TableRule rule) {
    return createAll(
            List.of(source),
            unused -> rule,
            (unused, failure) -> {
              throw failure;
            })
        .get(0);
  }

  /**
   * Creates a table for each of some source tables, side by side. They get their names in order.
   *
   * @param onFailure takes each table that could not be created, and may throw
   */
  List<LakeTable> createAll(
      List<SourceTable> sources,
      Function<SourceTable, TableRule> rules,
      BiConsumer<SourceTable, RuntimeException> onFailure) {
    List<NewTable> named = new ArrayList<>();
    Set<TableIdentifier> given = new HashSet<>();
    Set<Namespace> present = new HashSet<>();
    for (SourceTable source : sources) {
      try {
        TableRule rule = rules.apply(source);
        TableIdentifier id = resolver.reserveName(source.name(), rule, given);
        if (!present.contains(id.namespace())) {
          createNamespace(lake, id.namespace());
          present.add(id.namespace());
        }
        named.add(new NewTable(id, source, rule, firstSchema(source, rule)));
        given.add(id);
      } catch (RuntimeException e) {
        onFailure.accept(source, e);
      }
    }
    List<LakeTable> created = new ArrayList<>();
    try (ReadAhead<Runnable> outcomes =
        Overlap.readAhead(named, table -> 0, table -> tryToCreate(table, created, onFailure))) {
      outcomes.forEachRemaining(Runnable::run);
    }
    return created;
  }

  /** Runs on any thread, and returns what is left to do on the resolver's. */
  private Runnable tryToCreate(
      NewTable wanted,
      List<LakeTable> created,
      BiConsumer<SourceTable, RuntimeException> onFailure) {
    try {
      Table table = createTable(lake, wanted.id, wanted.schema, properties(wanted));
      return () -> {
        resolver.created(wanted.id, table);
        created.add(new LakeTable(wanted.id, wanted.source.name(), table, settings.name()));
      };
    } catch (RuntimeException e) {
      return () -> onFailure.accept(wanted.source, e);
    }
  }

  private static Schema firstSchema(SourceTable source, TableRule rule) {
    TableRule usable =
        TableRuleValidator.findMismatch(rule, source).isEmpty()
            ? rule
            : TableRule.plain(rule.match(), null, rule.compatibility(), rule.origin());
    return SchemaMapper.mapNewTable(source, usable).spec().schema();
  }

  private Map<String, String> properties(NewTable table) {
    return Map.of(
        TableProperties.FORMAT_VERSION,
        Integer.toString(settings.lake().formatVersion()),
        LakeTableResolver.SOURCE_SCHEMA,
        table.source.name().schema(),
        LakeTableResolver.SOURCE_TABLE,
        table.source.name().table(),
        LakeTableResolver.SHARED,
        Boolean.toString(table.rule.shared()),
        LakeTableResolver.CREATED_BY,
        settings.name());
  }

  private static void createNamespace(Lake lake, Namespace namespace) {
    if (!lake.namespaces().namespaceExists(namespace)) {
      try {
        lake.namespaces().createNamespace(namespace);
      } catch (RuntimeException e) {
        if (!lake.namespaces().namespaceExists(namespace)) {
          throw e;
        }
      }
    }
  }

  private static Table createTable(
      Lake lake, TableIdentifier id, Schema schema, Map<String, String> properties) {
    return lake.catalog()
        .buildTable(id, schema)
        .withProperty(TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED, "true")
        .withProperties(properties)
        .create();
  }
}
