package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.schema.EventRowWriter;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.bson.BsonArray;
import org.bson.BsonDocument;
import org.bson.BsonValue;
import org.bson.Document;
import org.bson.json.JsonMode;
import org.bson.json.JsonWriterSettings;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The database at one cluster time, read along the index of {@code _id} a page at a time.
 *
 * <p>A server keeps a snapshot for five minutes by default. After that, pages show the documents as
 * they are then. That is still a sound copy: a change sets fields to values, so applying one that a
 * document already has does no harm, and once the log has been applied up to the last page's time
 * the table is exact.
 */
final class MongoSnapshot implements SourceSnapshot, SupportsSnapshotExpiry {

  private static final Logger LOG = LoggerFactory.getLogger(MongoSnapshot.class);
  private static final int PAGE_DOCUMENTS = 8192;
  private static final int SAMPLES_PER_RANGE = 30;
  private static final int RECENT_DOCUMENTS = 16;
  private static final JsonWriterSettings EXACT =
      JsonWriterSettings.builder().outputMode(JsonMode.EXTENDED).build();

  private final MongoSession session;
  private final MongoCatalog catalog;
  private final long time;
  private volatile boolean exact = true;
  private volatile boolean closed;

  MongoSnapshot(MongoSession session, MongoCatalog catalog, long time) {
    this.session = session;
    this.catalog = catalog;
    this.time = time;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(ClusterTime.print(time));
  }

  @Override
  public boolean hasExpired() {
    return !exact;
  }

  /**
   * Splits by bounds on the index, since a comparison in a query matches only values of one type.
   */
  @Override
  public List<RowCondition> split(SourceTable table, int ranges) {
    catalog.finishSurvey((MongoTable) table);
    List<BsonDocument> stages =
        List.of(
            BsonDocument.parse("{$sample: {size: " + ranges * SAMPLES_PER_RANGE + "}}"),
            BsonDocument.parse("{$group: {_id: '$_id'}}"),
            BsonDocument.parse("{$sort: {_id: 1}}"));
    List<BsonDocument> keys = ranges == 1 ? List.of() : session.scan(table.name(), stages);
    List<RowCondition> conditions = new ArrayList<>();
    BsonDocument range = new BsonDocument();
    for (int index :
        IntStream.range(1, ranges)
            .map(i -> i * keys.size() / ranges)
            .filter(i -> i > 0)
            .distinct()
            .toArray()) {
      conditions.add(new RowCondition(range.append("max", keys.get(index)).toJson(EXACT)));
      range = new BsonDocument("min", keys.get(index));
    }
    conditions.add(new RowCondition(range.toJson(EXACT)));
    return conditions;
  }

  @Override
  public long estimateRows(SourceTable table) {
    return session.estimateCount(table.name());
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    MongoTable table = (MongoTable) projection.table();
    catalog.finishSurvey(table);
    BsonEventDecoder decoder = new BsonEventDecoder(table);
    SchemaInferrer inferrer = table.newInferrer(false);
    BsonDocument range =
        condition.equals(RowCondition.ALL_ROWS)
            ? new BsonDocument()
            : BsonDocument.parse(condition.text());
    List<ChangeEvent> misfits = new ArrayList<>();
    Deque<BsonDocument> recent = new ArrayDeque<>();
    List<String> key = catalog.documentKey(table.name());
    try (RowBatcher batches =
        RowBatcher.ofCopy(projection.outputs(), RowBatcher.LARGE_BATCH_BYTES, first, receiver)) {
      EventRowWriter writer = new EventRowWriter(MongoTable.ofDocuments(projection), batches);
      for (List<BsonValue> page = page(table, range); !page.isEmpty(); page = page(table, range)) {
        for (BsonValue document : page) {
          ChangeEvent row;
          boolean fits;
          try {
            row = decoder.document(document.asDocument());
            fits = decoder.fitsOrWidens(inferrer, row);
          } catch (BadEventException e) {
            throw badDocument(projection, document.asDocument(), e);
          }
          if (!fits) {
            misfits.add(row);
          } else if (misfits.isEmpty()) {
            // The server limits a page's bytes, and each page is a batch.
            writer.write(row, 0);
          }
        }
        // After a document that does not fit, the range must be copied again. It is still read to
        // its end, to find all new fields at once.
        if (misfits.isEmpty()) {
          batches.flush();
        }
        BsonValue last = page.get(page.size() - 1).asDocument().get("_id");
        range
            .append("min", new BsonDocument("_id", last))
            .append("filter", unread(page, key, recent));
      }
    }
    if (!misfits.isEmpty()) {
      catalog.addMisfits(table.name(), misfits);
      throw new TableOutOfSyncException(table.name(), "it has a field that is new");
    }
  }

  @Override
  public void close() {
    closed = true;
  }

  @Override
  public boolean isReadCancelled() {
    return closed;
  }

  /** The reason may hold no value, so only the log names the document, unless its id is hidden. */
  private static TableUnavailableException badDocument(
      Projection projection, BsonDocument document, BadEventException bad) {
    TableName table = projection.table().name();
    boolean shown =
        projection.outputs().stream()
            .anyMatch(output -> output.column().name().equals("_id") && !output.masked());
    if (shown) {
      LOG.warn(
          "The document {} of {} cannot be a row.",
          new BsonDocument("_id", document.get("_id")).toJson(),
          table);
    }
    return new TableUnavailableException(
        table,
        "One of its documents cannot be a row: %s. Mend or delete it%s."
            .formatted(bad.reason(), shown ? "; Firn's log has its _id" : ""));
  }

  /**
   * A filter for the documents from a page's last {@code _id} on that have not been read. Other
   * shards may have more with that id.
   *
   * @param recent filters for the last documents that were read, which this brings up to date. A
   *     few more than those with an equal id are kept, since to the server 1 and 1.0 are equal too
   */
  private static BsonDocument unread(
      List<BsonValue> page, List<String> key, Deque<BsonDocument> recent) {
    BsonValue last = requireNonNull(page.get(page.size() - 1).asDocument().get("_id"));
    BsonDocument later = new BsonDocument("_id", new BsonDocument("$ne", last));
    if (key.size() == 1) {
      return later;
    }
    int from = Math.max(0, page.size() - RECENT_DOCUMENTS);
    while (from > 0 && last.equals(page.get(from - 1).asDocument().get("_id"))) {
      from--;
    }
    page.subList(from, page.size())
        .forEach(document -> recent.add(ShardKeys.filter(document.asDocument(), key)));
    while (recent.size() > RECENT_DOCUMENTS
        && !last.equals(recent.element().getDocument("_id").get("$eq"))) {
      recent.remove();
    }
    BsonDocument others = new BsonDocument("$nor", new BsonArray(List.copyOf(recent)));
    return new BsonDocument("$or", new BsonArray(List.of(later, others)));
  }

  /**
   * No cursor stays open, so no pause of the lake's can time one out. A reply has 16 MB at most.
   */
  private List<BsonValue> page(MongoTable table, BsonDocument range) {
    return session.forTable(table.name(), () -> find(table, range));
  }

  private List<BsonValue> find(MongoTable table, BsonDocument range) {
    if (closed) {
      throw new FirnException.OutsideFailure("The copy was stopped.");
    }
    boolean atTime = exact;
    Document find =
        new Document("find", table.name().table())
            .append("hint", new Document("_id", 1))
            .append("sort", new Document("_id", 1))
            .append("batchSize", PAGE_DOCUMENTS)
            .append("singleBatch", true)
            .append(
                "readConcern",
                new Document("level", atTime ? "snapshot" : "majority")
                    .append(
                        atTime ? "atClusterTime" : "afterClusterTime", ClusterTime.toBson(time)));
    find.putAll(range);
    try {
      // The reply is parsed only as it is iterated, so its list is slow to index.
      List<BsonValue> page = new ArrayList<>();
      session.command(find).getDocument("cursor").getArray("firstBatch").forEach(page::add);
      return page;
    } catch (FirnException e) {
      if (!atTime || !MongoSession.SNAPSHOT_GONE.contains(MongoSession.errorCode(e))) {
        throw e;
      }
      exact = false;
      return find(table, range);
    }
  }
}
