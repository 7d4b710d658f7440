package dev.firn.mongodb.internal;

import com.mongodb.client.MongoCollection;
import dev.firn.catalog.FirnException;
import dev.firn.source.CheckFinding;
import dev.firn.source.PipelineRules;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.bson.BsonDocument;

/** What {@code firn check} tests of MongoDB, once its collections could be read. */
record MongoCheck(MongoSession session, PipelineRules pipeline) {
  private static final Duration SHORT_OPLOG = Duration.ofHours(1);

  List<CheckFinding> run(List<TableName> timeSeries) {
    List<CheckFinding> findings = new ArrayList<>();
    findings.add(
        CheckFinding.ok(
            "server",
            "MongoDB %s at %s, a %s."
                .formatted(
                    session.command("buildInfo").getString("version").getValue(),
                    session.settings(),
                    session.isSharded() ? "sharded cluster" : "replica set")));
    try (ChangeStreamCursor cursor = ChangeStreamCursor.ofTimes(session, session.now(), 1)) {
      cursor.peek();
      findings.add(
          CheckFinding.ok("grants", "The user can read the database and watch its changes."));
    } catch (FirnException e) {
      findings.add(CheckFinding.failure("grants", String.valueOf(e.getMessage())));
    }
    oplog().ifPresent(findings::add);
    for (TableName name : timeSeries) {
      if (pipeline.ruleFor(name).isPresent()) {
        String text = name + " is a time series, which has no change stream, and is left out.";
        findings.add(CheckFinding.warning("tables", text));
      }
    }
    return findings;
  }

  /** Nothing if the oplog is closed to the user, as it usually is. */
  private Optional<CheckFinding> oplog() {
    try {
      MongoCollection<BsonDocument> oplog =
          session.local().getCollection("oplog.rs", BsonDocument.class);
      List<BsonDocument> first =
          session.list(oplog.find().projection(BsonDocument.parse("{ts: 1, 'o.msg': 1}")).limit(1));
      if (first.isEmpty()) {
        return Optional.empty();
      }
      BsonDocument oldest = first.get(0);
      Duration window =
          Duration.ofSeconds((session.now() >>> 32) - oldest.getTimestamp("ts").getTime());
      String text =
          String.format(
              Locale.ROOT,
              "It reaches back %,d minutes. A pause or a copy that takes longer leaves a gap.",
              window.toMinutes());
      boolean young = oldest.toJson().contains("initiating set");
      return Optional.of(
          young || window.compareTo(SHORT_OPLOG) > 0
              ? CheckFinding.ok("oplog", young ? "It has not filled up yet." : text)
              : CheckFinding.warning(
                  "oplog",
                  text + " Run: db.adminCommand({replSetResizeOplog: 1, minRetentionHours: 24})"));
    } catch (FirnException e) {
      return Optional.empty();
    }
  }
}
