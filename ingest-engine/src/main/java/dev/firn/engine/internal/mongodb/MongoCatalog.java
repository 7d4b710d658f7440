package dev.firn.engine.internal.mongodb;

import com.mongodb.client.model.Filters;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.DocumentKey;
import dev.firn.engine.internal.events.format.FieldType;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.settings.PipelineRules;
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
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.bson.BsonDocument;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The database's collections, with what is known of their columns: from the lake, from a survey,
 * and from changes. Only {@link #doubt} and {@link #documentKey} are for other threads.
 */
final class MongoCatalog {
  private static final Logger LOG = LoggerFactory.getLogger(MongoCatalog.class);

  /** After so many copies have met new fields, it is cheaper to look at every document. */
  private static final int MOST_SURPRISES = 3;

  private final Server server;
  private final PipelineRules pipeline;
  private final Supplier<Memory> memory;
  private final Map<TableName, MongoTable> known = new HashMap<>();
  private final Map<TableName, List<ChangeEvent>> misfits = new ConcurrentHashMap<>();
  private final Map<TableName, Integer> surprises = new HashMap<>();

  private volatile Map<String, List<String>> shardKeys = Map.of();

  MongoCatalog(Server server, PipelineRules pipeline, Supplier<Memory> memory) {
    this.server = server;
    this.pipeline = pipeline;
    this.memory = memory;
  }

  List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    shardKeys = ShardKeys.read(server);
    for (BsonDocument collection : list("collection")) {
      TableName name = name(collection);
      if (wanted.test(name)) {
        describe(name, collection.getDocument("info").getBinary("uuid").asUuid().toString())
            .ifPresent(tables::add);
      }
    }
    return tables;
  }

  /** The fields that identified a collection's documents when it was last described. */
  List<String> documentKey(TableName table) {
    return shardKeys.getOrDefault(table.table(), DocumentKey.ID_ALONE);
  }

  /** Those that a change stream does not cover. */
  List<TableName> timeSeries() {
    return list("timeseries").stream().map(this::name).toList();
  }

  /** Takes what a stream has learned. */
  void grow(MongoTable table) {
    known.put(table.name(), table);
  }

  /** Takes the documents of a copy that did not fit. */
  void doubt(TableName table, List<ChangeEvent> documents) {
    misfits.merge(
        table, documents, (some, more) -> Stream.concat(some.stream(), more.stream()).toList());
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

  private Optional<MongoTable> describe(TableName name, String uuid) {
    TableRule rule = pipeline.ruleFor(name).orElseThrow();
    MongoTable table =
        Optional.ofNullable(known.get(name))
            .filter(old -> old.identity().equals(uuid))
            .or(() -> recall(name, uuid, rule))
            .orElse(null);
    if (table == null) {
      table =
          Survey.of(
              server, new MongoTable(new EventTable(name, MongoTable.EMPTY, rule), uuid), false);
      // Until its first document, it has nothing to be partitioned by.
      if (table.documents().shape().columns().get(0).type().equals(FieldType.UNKNOWN)
          && !rule.partitionBy().isEmpty()) {
        return Optional.empty();
      }
    }
    table = table.keyedBy(documentKey(name));
    List<ChangeEvent> documents = misfits.remove(name);
    if (documents != null) {
      Learner learner = table.learner(true);
      documents.forEach(learner::learn);
      table = table.with(learner.shape());
      if (surprises.merge(name, 1, Integer::sum) == MOST_SURPRISES) {
        LOG.info("Looking at every document of {} for its fields.", name);
        table = Survey.of(server, table, true);
      }
    }
    known.put(name, table);
    return Optional.of(table);
  }

  /** A shape only grows, so of the table's own and an unfinished copy's the larger is the later. */
  private Optional<MongoTable> recall(TableName name, String uuid, TableRule rule) {
    return Stream.of(memory.get().fingerprints().get(name), memory.get().staged().get(name))
        .filter(Objects::nonNull)
        .map(fingerprint -> MongoTable.fromJson(name, rule, fingerprint))
        .filter(old -> old.identity().equals(uuid))
        .reduce(
            (first, second) -> second.columns().size() > first.columns().size() ? second : first)
        // The rule may declare a column that it did not before.
        .map(old -> old.with(old.learner(false).shape()));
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
