package dev.firn.mongodb.internal;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.Fields;
import dev.firn.events.schema.SchemaInferrer;
import java.util.List;
import java.util.stream.Stream;
import org.bson.BsonDocument;
import org.bson.BsonDouble;
import org.bson.BsonValue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has the server find a collection's fields and their types. The most common type of a field
 * becomes its column's.
 */
final class SchemaSampler {
  /** Each field with each of its types: how often, where in a document, and a small value. */
  private static final List<BsonDocument> STAGES =
      Stream.of(
              "{$project: {_id: 0, field: {$objectToArray: '$$ROOT'}}}",
              "{$unwind: {path: '$field', includeArrayIndex: 'place'}}",
              """
              {$group: {_id: {name: '$field.k', type: {$type: '$field.v'}}, count: {$sum: 1}, place: {$min: '$place'},
                value: {$first: {$switch: {default: '$field.v', branches: [
                  {case: {$in: [{$type: '$field.v'}, ['object', 'array']]}, then: []},
                  {case: {$eq: [{$type: '$field.v'}, 'string']}, then: ''}]}}}}}
              """,
              // Null says nothing of a type, not even as an _id, where it is a value.
              "{$set: {isNull: {$eq: ['$_id.type', 'null']}}}",
              "{$sort: {isNull: 1, count: -1, _id: 1}}",
              "{$group: {_id: '$_id.name', place: {$min: '$place'}, values: {$push: '$value'}}}",
              "{$sort: {place: 1, _id: 1}}",
              // Field names may be data, and more than a table can have are of no use.
              "{$limit: " + (Fields.MAX_FIELDS + 1) + "}")
          .map(BsonDocument::parse)
          .toList();

  /** How much of a collection to look at. One that has more documents is sampled. */
  enum Extent {
    /** Little enough for the other tables to wait. */
    QUICK,
    THOROUGH,
    WHOLE;

    /** Tests shrink it. */
    private static final int MAX_SCANNED = 500_000;

    long maxScanned() {
      int thorough = Integer.getInteger("firn.mongodb.survey-documents", MAX_SCANNED);
      return switch (this) {
        case QUICK -> thorough / 50;
        case THOROUGH -> thorough;
        case WHOLE -> Long.MAX_VALUE;
      };
    }
  }

  private static final Logger LOG = LoggerFactory.getLogger(SchemaSampler.class);

  private SchemaSampler() {}

  /** The table with the columns that it lacks. */
  static MongoTable sample(MongoSession session, MongoTable table, Extent extent) {
    long most = extent.maxScanned();
    // The server draws a sample without a scan only if it is below a twentieth.
    BsonDocument sample = BsonDocument.parse("{$sample: {size: " + Math.max(1, most / 25) + "}}");
    List<BsonDocument> stages =
        session.estimateCount(table.name()) <= most
            ? STAGES
            : Stream.concat(Stream.of(sample), STAGES.stream()).toList();
    BsonEventDecoder decoder = new BsonEventDecoder(table);
    SchemaInferrer inferrer = table.newInferrer(true);
    BsonDocument key = new BsonDocument();
    session.scan(table.name(), stages).forEach(field -> learn(field, key, decoder, inferrer));
    return table.with(inferrer.schema());
  }

  /** Adds each value of a field as a document. The key is filled from the field {@code _id}. */
  private static void learn(
      BsonDocument field, BsonDocument key, BsonEventDecoder decoder, SchemaInferrer inferrer) {
    String name = field.getString("_id").getValue();
    for (BsonValue value : field.getArray("values")) {
      // One whole double says nothing of the others.
      BsonValue typical = value.isDouble() ? new BsonDouble(0.5) : value;
      if (name.equals("_id")) {
        key.putIfAbsent(name, typical);
      }
      try {
        inferrer.learn(decoder.document(key.clone().append(name, typical)));
      } catch (BadEventException e) {
        LOG.debug("The copy will meet a document that cannot be a row", e);
      }
    }
  }
}
