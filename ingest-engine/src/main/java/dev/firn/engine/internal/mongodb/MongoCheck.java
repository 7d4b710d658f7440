package dev.firn.engine.internal.mongodb;

import com.mongodb.client.MongoCollection;
import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.bson.BsonDocument;

/** What {@code firn check} tests of MongoDB, once its collections could be read. */
record MongoCheck(Server server, PipelineRules pipeline) {
  private static final Duration SHORT_OPLOG = Duration.ofHours(1);

  List<Finding> run(List<TableName> timeSeries) {
    List<Finding> findings = new ArrayList<>();
    findings.add(
        Finding.ok(
            "server",
            "MongoDB %s at %s, a %s."
                .formatted(
                    server.command("buildInfo").getString("version").getValue(),
                    server.settings(),
                    server.isSharded() ? "sharded cluster" : "replica set")));
    try (Watch watch = new Watch(server, new Watch.Request(server.now(), "", List.of(), false))) {
      watch.peek();
      findings.add(Finding.ok("grants", "The user can read the database and watch its changes."));
    } catch (FirnException e) {
      findings.add(Finding.failure("grants", String.valueOf(e.getMessage())));
    }
    oplog().ifPresent(findings::add);
    timeSeries.stream()
        .filter(name -> pipeline.ruleFor(name).isPresent())
        .forEach(
            name ->
                findings.add(
                    Finding.warning(
                        "tables",
                        name + " is a time series, which has no change stream, and is left out.")));
    return findings;
  }

  /** Nothing if the oplog is closed to the user, as it usually is. */
  private Optional<Finding> oplog() {
    try {
      MongoCollection<BsonDocument> oplog =
          server.local().getCollection("oplog.rs", BsonDocument.class);
      BsonDocument oldest =
          server
              .ask(
                  unused ->
                      oplog
                          .find()
                          .projection(BsonDocument.parse("{ts: 1, 'o.msg': 1}"))
                          .limit(1)
                          .into(new ArrayList<>()))
              .stream()
              .findAny()
              .orElse(null);
      if (oldest == null) {
        return Optional.empty();
      }
      Duration window =
          Duration.ofSeconds((server.now() >>> 32) - oldest.getTimestamp("ts").getTime());
      String text =
          String.format(
              Locale.ROOT,
              "It reaches back %,d minutes. A pause or a copy that takes longer leaves a gap.",
              window.toMinutes());
      boolean young = oldest.toJson().contains("initiating set");
      return Optional.of(
          young || window.compareTo(SHORT_OPLOG) > 0
              ? Finding.ok("oplog", young ? "It has not filled up yet." : text)
              : Finding.warning(
                  "oplog",
                  text + " Run: db.adminCommand({replSetResizeOplog: 1, minRetentionHours: 24})"));
    } catch (FirnException e) {
      return Optional.empty();
    }
  }
}
