package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** The tables of a source that knows them only from their events. */
final class LearnedTables {
  private final PipelineSettings pipeline;
  private final BooleanSupplier replayable;
  private final Map<TableName, Shape> shapes = new TreeMap<>(Note.BY_NAME);

  /** The tables of which events have been passed, whether they were wanted or not. */
  private final Set<TableName> met = new TreeSet<>(Note.BY_NAME);

  /**
   * Starts from the shapes in the lake.
   *
   * @param replayable whether a table can be made anew, for a type that Iceberg cannot change to
   */
  LearnedTables(
      PipelineSettings pipeline, Map<TableName, String> fingerprints, BooleanSupplier replayable) {
    this.pipeline = pipeline;
    this.replayable = replayable;
    fingerprints.forEach((table, fingerprint) -> shapes.put(table, Shape.fromJson(fingerprint)));
  }

  List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    for (TableName name : shapes.keySet()) {
      pipeline
          .ruleFor(name)
          .filter(unused -> wanted.test(name))
          .ifPresent(
              rule ->
                  tables.add(
                      new EventTable(
                          name, new Learner(name, shape(name), rule, false).shape(), rule)));
    }
    return tables;
  }

  void put(TableName table, Shape shape) {
    shapes.put(table, shape);
  }

  boolean knows(TableName table) {
    return shapes.containsKey(table);
  }

  Optional<TableRule> rule(TableName table) {
    return pipeline.ruleFor(table);
  }

  Shape shape(TableName table) {
    return shapes.getOrDefault(table, Shape.EMPTY);
  }

  boolean isReplayable() {
    return replayable.getAsBoolean();
  }

  Set<TableName> met() {
    return met;
  }

  /** The tables that are wanted now, and whose events were passed before they were. */
  List<TableName> missed() {
    return met.stream().filter(table -> !knows(table) && rule(table).isPresent()).toList();
  }
}
