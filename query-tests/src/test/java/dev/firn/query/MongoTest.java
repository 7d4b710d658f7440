package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import com.mongodb.MongoNamespace;
import com.mongodb.client.ClientSession;
import com.mongodb.client.model.ChangeStreamPreAndPostImagesOptions;
import com.mongodb.client.model.ClusteredIndexOptions;
import com.mongodb.client.model.Collation;
import com.mongodb.client.model.CreateCollectionOptions;
import com.mongodb.client.model.RenameCollectionOptions;
import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.servers.LocalMongo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.iceberg.Snapshot;
import org.bson.BsonDocument;
import org.bson.BsonTimestamp;
import org.bson.Document;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is particular to MongoDB: documents, partial updates and short-lived snapshots. */
class MongoTest {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final String EVERY_TYPE =
      """
      {_id: %d, id: {$oid: '65a000000000000000000001'}, text: 'Zürich 🙂', small: 7, large: {$numberLong: '9007199254740993'},
       real: 12345678.0, exact: {$numberDecimal: '-1.50'}, flag: true, at: {$date: '1969-07-20T20:17:40.123Z'},
       uuid: {$uuid: '3b241101-e2bb-4255-8caf-4136c566a962'}, bytes: {$binary: {base64: 'AP8=', subType: '00'}},
       nested: {a: [1, {b: null}], at: {$date: '2024-01-01T00:00:00Z'}}, pattern: {$regularExpression: {pattern: 'a+', options: 'i'}}}
      """;

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("mongo" + COUNT.incrementAndGet());

  @AutoClose
  private final MongoTestDatabase source = new MongoTestDatabase(SharedServers.mongo(), fixture);

  @Test
  void everyTypeArrivesAlikeByCopyAndByChange() {
    source.insert("t", EVERY_TYPE.formatted(1));
    fixture.sync();
    source.insert("t", EVERY_TYPE.formatted(2));
    fixture.sync();

    assertThat(
            query(
                "SELECT DISTINCT id, text, small, large, real, cast(exact AS decimal(4,2)), flag,"
                    + " to_iso8601(at), uuid, to_hex(bytes), nested, pattern FROM %s.t"))
        .containsExactly(
            "65a000000000000000000001|Zürich"
                + " 🙂|7|9007199254740993|1.2345678E7|-1.50|true|1969-07-20T20:17:40.123000Z|3b241101-e2bb-4255-8caf-4136c566a962|00FF"
                + "|{\"a\":[1,{\"b\":null}],\"at\":{\"$date\":\"2024-01-01T00:00:00Z\"}}|{\"$regularExpression\":{\"pattern\":\"a+\",\"options\":\"i\"}}");
    assertVerified("t", 2);
  }

  @Test
  void updatesReachIntoDocumentsAndAChangedShapeIsRescued() {
    String padding = "x".repeat(300);
    source.insert(
        "t",
        "{_id: 1, n: 1, plan: 'free', home: {city: 'Oslo', zip: 1, '0': 'zero'}, tags: ['%s', 'b', 'c', 'd']}"
            .formatted(padding),
        "{_id: 2, n: 2, plan: 'pro', home: {}, tags: []}");
    fixture.sync();
    source.update(
        "t",
        "{_id: 1}",
        "{$set: {'home.city': 'Bergen', 'home.geo.lat': 60.4, 'home.0': 'nought'}, $unset: {plan:"
            + " 1, 'home.zip': 1}, $push: {tags: 'e'}}");
    source.update("t", "{_id: 1}", "[{$set: {tags: {$slice: ['$tags', 2]}}}]");
    source.update("t", "{_id: 2}", "{$set: {n: {amount: 5}, 'tags.2': true}}");
    fixture.sync();
    source.update("t", "{_id: 2}", "{$inc: {'n.amount': 1}}");
    fixture.sync();

    assertThat(
            query(
                "SELECT _id, n, plan, home, tags, element_at(_rescued, 'n') FROM %s.t ORDER BY 1"))
        .containsExactly(
            "1|1|null|{\"city\":\"Bergen\",\"0\":\"nought\",\"geo\":{\"lat\":60.4}}|[\""
                + padding
                + "\",\"b\"]|null",
            "2|null|pro|{}|[null,null,true]|{\"amount\":6}");
    assertThat(fixture.lake().copies(fixture.name() + ".t")).isOne();
    assertVerified("t", 2);
  }

  @Test
  void keysOfAnyTypeStayApartAndAreCopiedInRanges() {
    source
        .database()
        .createCollection(
            "clustered",
            new CreateCollectionOptions()
                .clusteredIndexOptions(new ClusteredIndexOptions(new Document("_id", 1), true)));
    source
        .database()
        .createCollection(
            "collated",
            new CreateCollectionOptions().collation(Collation.builder().locale("de").build()));
    for (String name : List.of("t", "clustered", "collated")) {
      source.insert(
          name,
          IntStream.range(0, 600)
              .mapToObj(
                  i ->
                      List.of("%d", "'%024d'", "{$oid: '%024d'}", "{part: %d}", "'Ä%d'", "'a%d'")
                          .get(i % 6)
                          .formatted(i / 6))
              .map("{_id: %s, n: 0}"::formatted)
              .toArray(String[]::new));
    }
    inSmallRanges(fixture::sync);
    source.update("t", "{_id: {$type: 'objectId'}}", "{$set: {n: 1}}");
    source.collection("t").deleteMany(BsonDocument.parse("{_id: {$type: 'string'}}"));
    fixture.sync();

    assertThat(query("SELECT n, count(*) FROM %s.t GROUP BY n ORDER BY n"))
        .containsExactly("0|200", "1|100");
    assertVerified("t", 300);
    assertVerified("clustered", 600);
    assertVerified("collated", 600);
  }

  @Test
  void collectionsComeEmptyAreReplacedAndGo() {
    source.database().createCollection("t");
    source.insert("gone", "{_id: 1}");
    fixture
        .settings(
            "tables: [{match: %s.t, columns: {born: {type: date}}}, {match: '*'}]"
                .formatted(fixture.name()))
        .sync();
    assertThat(query("SELECT _id, born FROM %s.t")).isEmpty();

    source.insert("t", "{_id: 5, born: '2000-02-29', price: 2, rate: 0.5}");
    source.collection("gone").drop();
    fixture.sync();
    source.insert("t", "{_id: 6, price: 2.5}");
    fixture.sync();
    assertThat(query("SELECT _id + 1, born, price FROM %s.t ORDER BY 1"))
        .containsExactly("6|2000-02-29|2.0", "7|null|2.5");
    assertThat(query("SELECT _id FROM %s.gone")).containsExactly("1");

    // A double turns whole.
    source.insert("next", "{_id: 7, price: 1.5, rate: 1}");
    source
        .collection("next")
        .renameCollection(
            new MongoNamespace(fixture.name(), "t"),
            new RenameCollectionOptions().dropTarget(true));
    fixture.sync();
    assertThat(query("SELECT _id, rate FROM %s.t")).containsExactly("7|1");
    source.collection("t").renameCollection(new MongoNamespace(fixture.name(), "away"));
    source.insert("away", "{_id: 8, price: 0.5}");
    source.collection("away").renameCollection(new MongoNamespace(fixture.name(), "t"));
    fixture.sync();
    assertThat(query("SELECT _id, price FROM %s.t ORDER BY 1")).containsExactly("7|1.5", "8|0.5");

    source.database().drop();
    source.insert("fresh", "{_id: 1}");
    fixture.sync();
    source.insert("fresh", "{_id: 2}");
    fixture.sync();
    assertVerified("fresh", 2);
  }

  @Test
  void aLargeTransactionWithALateNewFieldIsOneCommit() {
    source.insert("t", "{_id: -1, text: ''}");
    fixture.settings("commit: {interval: 1ms, max-rows: 1}").sync();
    try (ClientSession session = source.client().startSession()) {
      session.startTransaction();
      for (int id = 0; id < 20; id++) {
        source
            .collection("t")
            .insertOne(
                session,
                BsonDocument.parse(
                    "{_id: %d, text: '%s'%s}"
                        .formatted(id, "x".repeat(600_000), id == 19 ? ", late: 1" : "")));
      }
      session.commitTransaction();
    }
    fixture.sync();

    assertThat(fixture.lake().history(fixture.name() + ".t"))
        .extracting(snapshot -> snapshot.summary().get("total-records"))
        .containsOnly("1", "21");
    assertThat(query("SELECT _id, late FROM %s.t WHERE late IS NOT NULL")).containsExactly("19|1");
    assertThat(fixture.lake().copies(fixture.name() + ".t")).isOne();
  }

  @Test
  void aMaskedDocumentFollowsUpdatesInsideItAndEventsKeepTheirImages() throws IOException {
    source
        .database()
        .createCollection(
            "log",
            new CreateCollectionOptions()
                .changeStreamPreAndPostImagesOptions(
                    new ChangeStreamPreAndPostImagesOptions(true)));
    source.insert("log", "{_id: 1, n: 1, kept: 'same'}");
    source.insert("t", "{_id: 'secret-key', card: {number: 'secret-1'}}");
    fixture
        .settings(
            "tables: [{match: %1$s.t, columns: {_id: {mask: sha256}, card: {mask: sha256}}}, {match: %1$s.log, mode: append}]"
                .formatted(fixture.name()))
        .sync();
    source.update("log", "{}", "{$inc: {n: 1}}");
    source.update("t", "{}", "{$set: {'card.number': 'secret-2'}}");
    fixture.sync();

    assertThat(
            query(
                "SELECT card = lower(to_hex(sha256(to_utf8('{\"number\":\"secret-2\"}')))) FROM"
                    + " %s.t"))
        .containsExactly("true");
    assertThat(query("SELECT __commit_event, n, kept FROM %s.log ORDER BY __event_number"))
        .containsExactly("read|1|same", "update_preimage|1|same", "update_postimage|2|same");
    assertThat(
            fixture.lake().table("firn_meta.checkpoint_" + fixture.name()).properties().toString())
        .contains("last-event")
        .doesNotContain(HexFormat.of().withUpperCase().formatHex("secret-key".getBytes(UTF_8)));
  }

  /** A copy by a masked key cannot be staged. */
  @ParameterizedTest
  @ValueSource(strings = {"{}", "{mask: sha256}"})
  void aCopyThatOutlastsItsSnapshotShowsOnlyWholeTransactions(String key) throws Exception {
    fixture.settings("tables: [{match: '*.t', columns: {_id: " + key + "}}]");
    try (LocalMongo server =
            LocalMongo.builder().parameter("minSnapshotHistoryWindowInSeconds", "0").start();
        MongoTestDatabase bank = new MongoTestDatabase(server, fixture)) {
      bank.insert(
          "t",
          IntStream.range(0, 3000)
              .mapToObj("{_id: %d, held: {balance: 100}}"::formatted)
              .toArray(String[]::new));
      AtomicBoolean running = new AtomicBoolean(true);
      CompletableFuture<Void> transfers =
          CompletableFuture.runAsync(
              () -> {
                Random random = new Random(1);
                try (ClientSession session = bank.client().startSession()) {
                  while (running.get()) {
                    session.startTransaction();
                    for (int amount : List.of(-1, 1)) {
                      bank.collection("t")
                          .updateOne(
                              session,
                              new Document("_id", random.nextInt(3000)),
                              new Document("$inc", new Document("held.balance", amount)));
                    }
                    session.commitTransaction();
                  }
                }
              },
              task -> new Thread(task).start());
      try {
        inSmallRanges(fixture::sync);
      } finally {
        running.set(false);
      }
      transfers.join();

      assertThat(fixture.log()).contains("outlasted its snapshot");
      for (Snapshot snapshot : fixture.lake().history(fixture.name() + ".t")) {
        assertThat(
                query(
                    "SELECT count(*), sum(cast(json_extract_scalar(held, '$.balance') AS int)) FROM"
                        + " %s.t FOR VERSION AS OF "
                        + snapshot.snapshotId()))
            .containsExactly("3000|300000");
      }
      fixture.sync();
      assertVerified("t", 3000);
    }
  }

  @Test
  void aFieldThatTheSampleMissedDoesNotCostTheRangesThatAreDone() {
    source.insert(
        "t",
        IntStream.range(0, 4000)
            .mapToObj(
                id ->
                    "{_id: "
                        + id
                        + (id == 3999 ? ", rare: true}" : id == 3998 ? ", rarer: true}" : "}"))
            .toArray(String[]::new));
    System.setProperty("firn.mongodb.survey-documents", "25");
    try {
      inSmallRanges(fixture::sync);
    } finally {
      System.clearProperty("firn.mongodb.survey-documents");
    }

    assertThat(fixture.log()).contains("Going on with the copy");
    assertThat(query("SELECT _id FROM %s.t WHERE rare")).containsExactly("3999");
    assertVerified("t", 4000);
  }

  @Test
  void aPartitionedCollectionBeginsWithItsFirstDocument() {
    source.insert("t", "{_id: 1}");
    source.database().createCollection("later");
    fixture
        .settings("tables: [{match: '*.later', partition-by: ['day(at)']}, {match: '*'}]")
        .sync();
    source.insert("later", "{_id: 1, at: {$date: '2024-01-01T00:00:00Z'}}");
    fixture.sync();

    assertThat(query("SELECT year(at) FROM %s.later")).containsExactly("2024");
  }

  @Test
  void anIdleServiceStaysAtATimeThatTheDatabaseHasReached() {
    try (LocalMongo server = LocalMongo.builder().parameter("writePeriodicNoops", "false").start();
        MongoTestDatabase quiet = new MongoTestDatabase(server, fixture)) {
      quiet.insert("t", "{_id: 1}");
      fixture.settings("commit: {interval: 10ms}").sync();
      IngestEngine engine = fixture.engine();
      try (BackgroundRun service = new BackgroundRun(engine)) {
        service.await(
            "it has committed", () -> engine.control().activity().currentAsOf().isPresent());
      }

      String[] position = fixture.sync().checkpoint().orElseThrow().position().text().split("\\.");
      // A new server still writes for itself, so its time is asked for last.
      BsonTimestamp reached =
          quiet
              .database()
              .runCommand(new Document("hello", 1), BsonDocument.class)
              .getTimestamp("operationTime");
      assertThat(new BsonTimestamp(Integer.parseInt(position[0]), Integer.parseInt(position[1])))
          .isLessThanOrEqualTo(reached);
    }
  }

  @Test
  void aDatabaseThatIsRestoredToBeforeItsCopyIsAGap() {
    String position;
    try (LocalMongo server = LocalMongo.start();
        MongoTestDatabase original = new MongoTestDatabase(server, fixture)) {
      original.insert("t", "{_id: 1}");
      position = fixture.sync().checkpoint().orElseThrow().position().text();
    }
    // The shared server stands for the backup: its oplog spans the copy, and lacks the insert.
    long seconds = Long.parseLong(position.substring(0, position.indexOf('.')));
    Await.until(
        "the backup has gone on past the copy",
        () ->
            source
                    .database()
                    .runCommand(new Document("hello", 1), BsonDocument.class)
                    .getTimestamp("operationTime")
                    .getTime()
                > seconds);

    assertThatThrownBy(fixture.sourceKeys(source.yaml())::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("restored from a backup");
  }

  @Test
  void theExampleRunsAsWritten() throws IOException {
    Path example = Path.of("../examples/mongodb");
    source.insert(
        "customers", Files.readAllLines(example.resolve("customers.jsonl")).toArray(String[]::new));
    String text = Files.readString(example.resolve("firn.yaml")).replace("shop", fixture.name());
    new IngestEngine(
            PipelineFile.parse(
                text,
                fixture.folder().resolve("firn.yaml"),
                Map.of(
                    "MONGODB_URL",
                    SharedServers.mongo().url(fixture.name()),
                    "FIRN_MASK_KEY",
                    "k".repeat(64))))
        .sync();

    assertThat(
            query(
                "SELECT name, json_extract_scalar(address, '$.city'), born, length(email) FROM"
                    + " %s.customers ORDER BY 1"))
        .containsExactly("Ada|London|1815-12-10|64", "Emmy|Erlangen|null|64");
  }

  @Test
  void aWrongPasswordIsNamedButNotShown() {
    fixture.sourceKeys(
        "{type: mongodb, url: '%s', password: 'h@nter/2'}"
            .formatted(SharedServers.mongo().url(fixture.name()).replace("//", "//nobody@")));

    assertThatThrownBy(fixture::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("refused the login")
        .hasMessageNotContaining("nter");
  }

  private static void inSmallRanges(Runnable sync) {
    System.setProperty("firn.copy.range-bytes", "2000");
    try {
      sync.run();
    } finally {
      System.clearProperty("firn.copy.range-bytes");
    }
  }

  private List<String> query(String sql) {
    return fixture.lake().query(sql.replace("%s", fixture.name()));
  }

  private void assertVerified(String collection, long rows) {
    List<VerifyResult> verdicts = new ArrayList<>();
    fixture.engine().verify(false, verdicts::add);
    assertThat(verdicts)
        .filteredOn(verdict -> verdict.table().equals(fixture.name() + "." + collection))
        .extracting(VerifyResult::rows, VerifyResult::examples)
        .containsExactly(tuple(rows, List.of()));
  }
}
