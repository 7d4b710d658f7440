package dev.firn.events.internal.stream;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds the sink and the schema inferrer for each table of one stream's events. */
final class TableRoutes {
  private static final Logger LOG = LoggerFactory.getLogger(TableRoutes.class);

  /**
   * Where a table's events go.
   *
   * @param inferrer null if they are skipped
   * @param sink null also while the table is yet to be described
   */
  record Route(TableName table, @Nullable SchemaInferrer inferrer, @Nullable EventTableSink sink) {
    /** The table's inferrer, or null if the event is to be skipped. */
    @Nullable SchemaInferrer inferrerFor(DecodedRecord item, ChangeEvent event) {
      boolean skips =
          sink != null
              ? item.advance() != DecodedRecord.Advance.NONE && sink.has(item.record())
              : event.hasNoRow();
      if (inferrer == null || skips) {
        return null;
      }
      return event.kind() != ChangeEvent.Kind.TOMBSTONE || inferrer.isKeyedBy(event)
          ? inferrer
          : null;
    }
  }

  private final InferredTables tables;
  private final Map<TableName, EventTableSink> sinks;
  private final List<TableName> retried;
  private final boolean replayable;
  private final Map<TableName, Route> routes = new HashMap<>();
  private final Set<TableName> skippedTables = new HashSet<>();
  private @Nullable Route lastRoute;

  /** Takes the tables whose bad first event this stream reads again. */
  TableRoutes(
      InferredTables tables, Map<TableName, EventTableSink> sinks, List<TableName> retried) {
    this.retried = retried;
    this.tables = tables;
    this.sinks = sinks;
    this.replayable = tables.isReplayable();
  }

  @SuppressWarnings("ReferenceEquality") // only spares a look-up
  Route route(TableName table) {
    if (lastRoute == null || lastRoute.table != table) {
      Route route = routes.computeIfAbsent(table, this::newRoute);
      lastRoute = route.table == table ? route : new Route(table, route.inferrer, route.sink);
    }
    return lastRoute;
  }

  /** Remembers that the stream has passed an event of a table without writing it. */
  void skipped(TableName table) {
    if (skippedTables.add(table) && tables.seen().add(table) && !tables.isLeftOut(table)) {
      LOG.info("Skipping the events of {}, which no rule under tables matches.", table);
    }
  }

  /** Hands the schemas that the stream has widened to the source, for the next plan. */
  void saveSchemas() {
    for (Route route : routes.values()) {
      InferredSchema schema =
          route.inferrer == null ? InferredSchema.EMPTY : route.inferrer.schema();
      if (!schema.equals(InferredSchema.EMPTY)) {
        if (!tables.knows(route.table)) {
          new EventTable(route.table, schema, tables.rule(route.table).orElseThrow())
              .warnIfKeyless();
        }
        tables.widen(route.table, schema);
      }
    }
  }

  private Route newRoute(TableName table) {
    if (tables.isDeadLetterTable(table)) {
      throw new BadEventException("it names the table of dead letters");
    }
    EventTableSink sink = sinks.get(table);
    TableRule rule = tables.rule(table).orElse(null);
    if (sink != null) {
      tables.seen().add(table);
    }
    boolean parked =
        tables.isLeftOut(table)
            ? sink == null
            : tables.unstarted().waitsAtBadEvent(table) && !retried.contains(table);
    if (rule == null || parked) {
      return new Route(table, null, sink);
    }
    boolean rescues = tables.options().rescuesConflicts();
    return new Route(
        table, new SchemaInferrer(table, tables.schema(table), rule, replayable, rescues), sink);
  }
}
