package dev.firn.mongodb.internal;

import com.mongodb.client.model.Filters;
import dev.firn.catalog.FirnException;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.FieldType;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.PipelineRules;
import dev.firn.source.SourceState;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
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
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The database's collections, with what is known of their columns: from the lake, from {@link
 * SchemaSampler}, and from changes. Only {@link #addMisfits}, {@link #finishSurvey} and {@link
 * #documentKey} are for other threads.
 */
final class MongoCatalog {
  private static final Logger LOG = LoggerFactory.getLogger(MongoCatalog.class);

  /** After so many copies have met new fields, it is cheaper to look at every document. */
  private static final int MAX_FAILED_COPIES = 3;

  private static final int NO_SUCH_COLLECTION = 26;

  /** A look at every document for its fields. It is left to the copy, so no other table waits. */
  private static final class Survey {
    private final String identity;
    private volatile @Nullable MongoTable result;

    Survey(String identity) {
      this.identity = identity;
    }
  }

  private final MongoSession session;
  private final PipelineRules pipeline;
  private final Supplier<SourceState> storedState;
  private final Map<TableName, MongoTable> known = new HashMap<>();
  private final Map<TableName, List<ChangeEvent>> misfits = new ConcurrentHashMap<>();
  private final Map<TableName, Survey> surveys = new ConcurrentHashMap<>();
  private final FirstScans firstScans;
  private final Map<TableName, Integer> failedCopies = new HashMap<>();

  private volatile Map<String, List<String>> shardKeys = Map.of();
  private boolean metUnloadable;

  MongoCatalog(
      MongoSession session,
      PipelineRules pipeline,
      Supplier<SourceState> storedState,
      FirstScans firstScans) {
    this.firstScans = firstScans;
    this.session = session;
    this.pipeline = pipeline;
    this.storedState = storedState;
  }

  List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    shardKeys = ShardKeys.read(session);
    firstScans.beginDescription();
    for (BsonDocument collection : list("collection")) {
      TableName name = name(collection);
      if (wanted.test(name)
          && !known.containsKey(name)
          && storedState.get().unloadable().test(name)) {
        metUnloadable = true;
        tables.add(UnavailableTable.unloadable(name));
      } else if (wanted.test(name)) {
        try {
          describe(name, collection.getDocument("info").getBinary("uuid").asUuid().toString())
              .ifPresent(tables::add);
        } catch (TableUnavailableException e) {
          tables.add(new UnavailableTable(name, e.reason()));
        }
      }
    }
    return tables;
  }

  /** Whether, since the last call, a collection's lake table has been found not to load. */
  boolean takeMetUnloadable() {
    boolean met = metUnloadable;
    metUnloadable = false;
    return met;
  }

  /** The fields that identified a collection's documents when it was last described. */
  List<String> documentKey(TableName table) {
    return shardKeys.getOrDefault(table.table(), DocumentKey.ID_ALONE);
  }

  /** The time series collections, which a change stream does not cover. */
  List<TableName> timeSeries() {
    return list("timeseries").stream().map(this::name).toList();
  }

  /** Takes the schema that a stream has widened. */
  void update(MongoTable table) {
    known.put(table.name(), table);
  }

  /**
   * Takes the documents of a copy that did not fit the schema, for the next description to fit
   * them.
   */
  void addMisfits(TableName table, List<ChangeEvent> documents) {
    misfits.merge(
        table, documents, (some, more) -> Stream.concat(some.stream(), more.stream()).toList());
  }

  /** Makes the scan that is due before a table is read, and throws if that finds more fields. */
  void finishSurvey(MongoTable table) {
    Survey survey = surveys.get(table.name());
    if (survey == null || !survey.identity.equals(table.identity())) {
      return;
    }
    MongoTable surveyed;
    synchronized (survey) {
      surveyed = survey.result;
      if (surveyed == null) {
        surveyed = SchemaSampler.sample(session, table, SchemaSampler.Extent.WHOLE);
        survey.result = surveyed;
      }
    }
    if (!surveyed.fingerprint().equals(table.fingerprint())) {
      throw new TableOutOfSyncException(table.name(), "it has a field that is new");
    }
  }

  long bytes(TableName table) {
    return session.forTable(table, () -> storedBytes(table));
  }

  private long storedBytes(TableName table) {
    List<BsonDocument> stages = List.of(BsonDocument.parse("{$collStats: {storageStats: {}}}"));
    try {
      return session.list(session.collection(table).aggregate(stages)).stream()
          .mapToLong(shard -> shard.getDocument("storageStats").getNumber("size").longValue())
          .sum();
    } catch (FirnException e) {
      if (MongoSession.errorCode(e) != NO_SUCH_COLLECTION) {
        throw e;
      }
      return 0;
    }
  }

  private Optional<SourceTable> describe(TableName name, String uuid) {
    TableRule rule = pipeline.ruleFor(name).orElseThrow();
    MongoTable table = known.get(name);
    if (table == null || !table.identity().equals(uuid)) {
      table = restore(name, uuid, rule).orElse(null);
    }
    if (table == null) {
      SourceTable first =
          firstScans.describe(new MongoTable(new EventTable(name, MongoTable.EMPTY, rule), uuid));
      if (!(first instanceof MongoTable scanned)) {
        return Optional.of(first);
      }
      table = scanned;
      // Until its first document, it has nothing to be partitioned by.
      if (table.documents().schema().columns().get(0).type().equals(FieldType.UNKNOWN)
          && !rule.partitionBy().isEmpty()) {
        return Optional.empty();
      }
    }
    Survey survey = surveys.get(name);
    MongoTable surveyed = survey == null ? null : survey.result;
    if (surveyed != null && surveys.remove(name, survey) && surveyed.identity().equals(uuid)) {
      table = surveyed;
    }
    table = table.keyedBy(documentKey(name));
    List<ChangeEvent> documents = misfits.remove(name);
    if (documents != null) {
      SchemaInferrer inferrer = table.newInferrer(true);
      documents.forEach(document -> learn(inferrer, document));
      table = table.with(inferrer.schema());
      if (failedCopies.merge(name, 1, Integer::sum) == MAX_FAILED_COPIES) {
        LOG.info("Looking at every document of {} for its fields.", name);
        surveys.put(name, new Survey(uuid));
      }
    }
    known.put(name, table);
    return Optional.of(table);
  }

  /** The documents of several ranges may together have more fields than a table can. */
  private static void learn(SchemaInferrer inferrer, ChangeEvent document) {
    try {
      inferrer.learn(document);
    } catch (BadEventException e) {
      LOG.debug("The copy will meet a document that cannot be a row", e);
    }
  }

  /**
   * The stored table. A schema only grows, so of the committed one and an unfinished copy's, the
   * larger is the later.
   */
  private Optional<MongoTable> restore(TableName name, String uuid, TableRule rule) {
    return Stream.of(
            storedState.get().fingerprints().get(name),
            storedState.get().stagedFingerprints().get(name))
        .filter(Objects::nonNull)
        .map(fingerprint -> MongoTable.fromJson(name, rule, fingerprint))
        .filter(old -> old.identity().equals(uuid))
        .reduce(
            (first, second) -> second.columns().size() > first.columns().size() ? second : first)
        // The rule may declare a column that it did not before.
        .map(old -> old.with(old.newInferrer(false).schema()));
  }

  private List<BsonDocument> list(String type) {
    var collections = session.database().listCollections(BsonDocument.class);
    return session.list(collections.filter(Filters.eq("type", type))).stream()
        .filter(collection -> !name(collection).table().startsWith("system."))
        .sorted(Comparator.comparing(collection -> name(collection).table()))
        .toList();
  }

  private TableName name(BsonDocument collection) {
    return new TableName(session.settings().database(), collection.getString("name").getValue());
  }
}
