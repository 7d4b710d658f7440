package dev.firn.engine.internal.mongodb;

import com.mongodb.client.model.Filters;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.bson.BsonDocument;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The database's collections, with what is known of their columns: from the lake, from a survey,
 * and from changes. Only {@link #doubt} is for other threads.
 */
final class MongoCatalog {
  private static final Logger LOG = LoggerFactory.getLogger(MongoCatalog.class);

  private final Server server;
  private final PipelineSettings pipeline;
  private final Supplier<Memory> memory;
  private final Map<TableName, MongoTable> known = new HashMap<>();
  private final Set<TableName> doubted = ConcurrentHashMap.newKeySet();
  private final Map<String, String> uncopied = new HashMap<>();
  private boolean writes;

  MongoCatalog(Server server, PipelineSettings pipeline, Supplier<Memory> memory) {
    this.server = server;
    this.pipeline = pipeline;
    this.memory = memory;
  }

  /** From now on a survey must miss no field. A command that only looks makes do with a sample. */
  void prepareToWrite() {
    writes = true;
  }

  List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    for (BsonDocument collection : list("collection")) {
      TableName name = name(collection);
      if (wanted.test(name)) {
        tables.add(
            describe(name, collection.getDocument("info").getBinary("uuid").asUuid().toString()));
      }
    }
    return tables;
  }

  /** Those that a change stream does not cover. */
  List<TableName> timeSeries() {
    return list("timeseries").stream().map(this::name).toList();
  }

  /** Takes what a stream has learned. */
  void grow(MongoTable table) {
    known.put(table.name(), table);
    uncopied.remove(table.name().table());
  }

  /** Says that a copy has met a document which does not fit. */
  void doubt(TableName table) {
    doubted.add(table);
  }

  /** The results of surveys, which a copy that is killed should not have to wait for again. */
  Map<String, String> uncopied() {
    return uncopied;
  }

  long bytes(TableName table) {
    return server.ask(
        database ->
            database
                .getCollection(table.table(), BsonDocument.class)
                .aggregate(List.of(BsonDocument.parse("{$collStats: {storageStats: {}}}")))
                .map(shard -> shard.getDocument("storageStats").getNumber("size").longValue())
                .into(new ArrayList<>())
                .stream()
                .mapToLong(Long::longValue)
                .sum());
  }

  private MongoTable describe(TableName name, String uuid) {
    TableRule rule = pipeline.ruleFor(name).orElseThrow();
    MongoTable table =
        Optional.ofNullable(known.get(name))
            .filter(old -> old.identity().equals(uuid))
            .or(() -> recall(name, uuid, rule))
            .orElse(null);
    boolean isNew = table == null;
    if (table == null) {
      table = new MongoTable(new EventTable(name, MongoTable.EMPTY, rule), uuid);
    }
    if (doubted.remove(name) || isNew) {
      if (writes) {
        LOG.info("Looking for the fields of {}.", name);
      }
      table = Survey.of(server, table, writes);
      uncopied.put(name.table(), table.fingerprint());
    }
    known.put(name, table);
    return table;
  }

  /** A shape only grows, so of the table's own and a survey's the larger is the later. */
  private Optional<MongoTable> recall(TableName name, String uuid, TableRule rule) {
    String stored = memory.get().fingerprints().get(name);
    Optional<MongoTable> table =
        Stream.of(stored, Note.fromJson(memory.get().note()).shapes().get(name.table()))
            .filter(Objects::nonNull)
            .map(fingerprint -> MongoTable.fromJson(name, rule, fingerprint))
            .filter(old -> old.identity().equals(uuid))
            .reduce(
                (first, second) ->
                    second.columns().size() > first.columns().size() ? second : first);
    table
        .map(MongoTable::fingerprint)
        .filter(fingerprint -> !fingerprint.equals(stored))
        .ifPresent(fingerprint -> uncopied.put(name.table(), fingerprint));
    // The rule may declare a column that it did not before.
    return table.map(old -> old.with(old.learner(false).shape()));
  }

  private List<BsonDocument> list(String type) {
    return server
        .ask(
            database ->
                database
                    .listCollections(BsonDocument.class)
                    .filter(Filters.eq("type", type))
                    .into(new ArrayList<>()))
        .stream()
        .filter(collection -> !name(collection).table().startsWith("system."))
        .sorted(Comparator.comparing(collection -> name(collection).table()))
        .toList();
  }

  private TableName name(BsonDocument collection) {
    return new TableName(server.settings().database(), collection.getString("name").getValue());
  }
}
