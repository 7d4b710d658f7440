package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RawMessage;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.table.TableName;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import org.bson.BsonDocument;
import org.bson.BsonString;
import org.bson.RawBsonDocument;
import org.bson.codecs.BsonDocumentCodec;

/**
 * Turns BSON into events by way of Extended JSON, so that a live database and a file of its events
 * give the same tables. One thread uses an instance. Each method throws a {@link BadEventException}
 * for a document that cannot be a row.
 */
final class BsonEventDecoder {
  private static final BsonDocumentCodec CODEC = new BsonDocumentCodec();

  private final TableName table;
  private final List<String> key;
  private final EventFormat format;

  BsonEventDecoder(MongoTable table) {
    this.table = table.name();
    this.key = table.documents().schema().key();
    this.format = EventFormat.named("mongodb-change-stream", Optional.of(table.name()));
  }

  /** Decodes an insert, update, replace or delete. */
  ChangeEvent change(BsonDocument event) {
    return decode(event.toJson(), event);
  }

  ChangeEvent document(BsonDocument document) {
    BsonDocument event =
        new BsonDocument("operationType", new BsonString("insert"))
            .append("fullDocument", document);
    ChangeEvent insert = decode(event.toJson(), document);
    return new ChangeEvent(
        table,
        ChangeEvent.Kind.READ,
        insert.before(),
        insert.after(),
        insert.key(),
        insert.origin());
  }

  /** Widens the schema if need be, and returns whether the event fitted as it was. */
  boolean fitsOrWidens(SchemaInferrer inferrer, ChangeEvent event) {
    boolean fits = inferrer.fits(event);
    if (!fits) {
      inferrer.learn(event);
    }
    return fits;
  }

  private ChangeEvent decode(String json, BsonDocument original) {
    // The server stores any bytes as a string, and the driver silently replaces what is not UTF-8.
    if (json.indexOf('\uFFFD') >= 0
        && original instanceof RawBsonDocument raw
        && !bytes(raw).equals(bytes(new RawBsonDocument(raw.decode(CODEC), CODEC)))) {
      throw new BadEventException(table, "it has a string that is not UTF-8");
    }
    ChangeEvent change = requireNonNull(format.decode(RawMessage.of(json)));
    DocumentKey stated = change.context().documentKey();
    return key.size() == 1
        ? change
        : DocumentKey.keyed(change, key, stated == null ? Fields.NONE : stated.fields());
  }

  private static ByteBuffer bytes(RawBsonDocument document) {
    return document.getByteBuffer().asNIO();
  }
}
