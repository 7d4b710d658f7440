package dev.firn.mongodb.internal;

import com.mongodb.ReadConcern;
import com.mongodb.client.FindIterable;
import com.mongodb.client.model.Filters;
import com.mongodb.client.model.Projections;
import dev.firn.catalog.FirnException;
import dev.firn.events.format.DocumentKey;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.bson.BsonDocument;
import org.bson.BsonNull;
import org.bson.BsonValue;

/** The fields that identify the documents of a sharded cluster's collections. */
final class ShardKeys {
  private ShardKeys() {}

  /** By the name of each sharded collection of the database: {@code _id} and its shard key. */
  static Map<String, List<String>> read(MongoSession session) {
    Map<String, List<String>> keys = new HashMap<>();
    if (!session.isSharded()) {
      return keys;
    }
    String name = session.settings().database();
    // In ASCII "/" comes after ".", so the range has exactly the names that start with "name.".
    FindIterable<BsonDocument> collections =
        session
            .config()
            .getCollection("collections", BsonDocument.class)
            .withReadConcern(ReadConcern.MAJORITY)
            .find(Filters.and(Filters.gt("_id", name + "."), Filters.lt("_id", name + "/")))
            .projection(Projections.include("key"));
    try {
      for (BsonDocument collection : session.list(collections)) {
        keys.put(
            collection.getString("_id").getValue().substring(name.length() + 1),
            DocumentKey.columns(collection.getDocument("key").keySet()));
      }
    } catch (FirnException.BadSettings refused) {
      throw new FirnException.BadSettings(
          "MongoDB at %s does not let this user read the shard keys, which tell two documents with one _id apart. Run: db.grantRolesToUser(USER, [{role: \"read\", db: \"config\"}])"
              .formatted(session.settings()),
          refused);
    }
    return keys;
  }

  /** A filter for a document by the fields of a key. One that it lacks matches as null. */
  static BsonDocument filter(BsonDocument document, List<String> key) {
    BsonDocument filter = new BsonDocument();
    for (String name : key) {
      BsonValue value = document;
      for (String step : name.split("\\.", -1)) {
        value =
            value instanceof BsonDocument parent
                ? parent.getOrDefault(step, BsonNull.VALUE)
                : BsonNull.VALUE;
      }
      filter.append(name, new BsonDocument("$eq", value));
    }
    return filter;
  }
}
