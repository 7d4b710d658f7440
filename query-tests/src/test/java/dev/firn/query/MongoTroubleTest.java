package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.mongodb.WriteConcern;
import com.mongodb.client.model.ChangeStreamPreAndPostImagesOptions;
import com.mongodb.client.model.CreateCollectionOptions;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.servers.LocalMongo;
import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.iceberg.HasTableOperations;
import org.bson.BsonDocument;
import org.bson.RawBsonDocument;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One collection's trouble stays with it, an election is outlasted, and no wait is endless. */
class MongoTroubleTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("trouble" + COUNT.incrementAndGet());

  @AutoClose
  private final MongoTestDatabase source = new MongoTestDatabase(SharedServers.mongo(), fixture);

  @AfterEach
  void mendTheServer() {
    admin(source, "{configureFailPoint: 'failCommand', mode: 'off'}");
  }

  @Test
  void aLakeTableThatCannotBeLoadedWaitsAlone() throws IOException {
    source.insert("t", "{_id: 1, n: 1}");
    source.insert("good", "{_id: 1}");
    fixture.sync();
    String name = fixture.name() + ".t";
    String location =
        ((HasTableOperations) fixture.lake().table(name))
            .operations()
            .current()
            .metadataFileLocation();
    Path metadata = LocalFileIO.localPath(location).orElseThrow();
    Path aside = Files.move(metadata, fixture.folder().resolve("aside"));
    source.insert("t", "{_id: 2, n: 2}");
    source.insert("good", "{_id: 2}");

    assertThat(fixture.syncExpectingParked(name)).contains("cannot be read");
    assertThat(query("SELECT _id FROM $.good")).hasSize(2);

    Files.move(aside, metadata);
    fixture.sync();
    assertThat(query("SELECT _id, n FROM $.t")).containsExactlyInAnyOrder("1|1", "2|2");
    assertThat(fixture.lake().copies(name)).isOne();
  }

  @Test
  void aNullIdAndBlankNamesAreStored() {
    source.insert("t", "{_id: null, '': 1}", "{_id: 0, '': 2}");
    source.insert("texts", "{_id: 'null', n: 0}");
    fixture.sync();
    source.insert("t", "{_id: 3, ' ': 'space', _blank: true}");
    source.insert("texts", "{_id: null, n: 1}");
    source
        .collection("t")
        .replaceOne(BsonDocument.parse("{_id: null}"), BsonDocument.parse("{'': 10}"));
    source.update("texts", "{_id: null}", "{$inc: {n: 1}}");
    fixture.sync();

    assertThat(
            query(
                "SELECT _id, element_at(_rescued, '_id'), _blank, _blank_2, _blank_3 FROM $.t ORDER"
                    + " BY 3"))
        .containsExactly("0|null|2|null|null", "0|null|10|null|null", "3|null|null|space|true");
    assertThat(query("SELECT _id, _rescued IS NULL, n FROM $.texts ORDER BY n"))
        .containsExactly("null|true|0", "null|false|2");
    source.collection("t").deleteOne(BsonDocument.parse("{_id: null}"));
    fixture.sync();
    assertVerified();
  }

  @Test
  void verifyGoesOnPastACollectionWithNewFieldsInFlight() {
    source.insert("good", "{_id: 1}");
    source.insert("t", "{_id: 1}");
    fixture.sync();
    source.insert("t", "{_id: 2, added: true}");
    source.insert("good", "{_id: 2}");

    List<VerifyResult> verdicts = new ArrayList<>();
    fixture.engine().verify(false, verdicts::add);

    assertThat(verdicts)
        .extracting(VerifyResult::table)
        .containsExactly(fixture.name() + ".t", fixture.name() + ".good");
    assertThat(verdicts.get(0).notCompared().orElseThrow()).contains("new fields", "firn sync");
    assertThat(verdicts.get(1))
        .extracting(VerifyResult::rows, VerifyResult::inFlight, VerifyResult::differences)
        .containsExactly(1L, 1L, 0L);
  }

  @Test
  void aDocumentThatCannotBeARowParksItsTableUntilItIsMended() {
    source.insert("good", "{_id: 1}");
    source.insert("t", "{_id: 1, s: 'a'}");
    fixture.sync();
    byte[] bytes = RawBsonDocument.parse("{_id: 'the-key', s: 'caf?'}").getByteBuffer().array();
    bytes[new String(bytes, ISO_8859_1).indexOf('?')] = (byte) 0xe9;
    source.collection("t").insertOne(new RawBsonDocument(bytes));
    source.insert("good", "{_id: 2, s: '\\uFFFD'}");

    assertThat(fixture.syncExpectingParked(fixture.name() + ".t"))
        .contains("not UTF-8")
        .doesNotContain("the-key");
    assertThat(fixture.log()).contains("the-key");
    assertThat(query("SELECT _id FROM $.good ORDER BY 1")).containsExactly("1", "2");

    source.update("t", "{}", "{$set: {s: 'café'}}");
    fixture.sync();
    assertVerified();
  }

  /** The first update has two images of 9 MB, and the second a path of 900 bytes 20,000 times. */
  @Test
  void changesOfOverSixteenMegabytesArrive() {
    source
        .database()
        .createCollection(
            "log",
            new CreateCollectionOptions()
                .changeStreamPreAndPostImagesOptions(
                    new ChangeStreamPreAndPostImagesOptions(true)));
    String name = "n".repeat(900);
    source.insert("log", "{_id: 1, n: 1, text: '%s'}".formatted("x".repeat(9 << 20)));
    source.insert(
        "t",
        "{_id: 1, %s: [%s]}"
            .formatted(
                name,
                String.join(
                    ",", Collections.nCopies(20_000, "{n: 0, s: '" + "y".repeat(40) + "'}"))));
    fixture.settings("tables: [{match: '*.log', mode: append}, {match: '*'}]").sync();

    source.update(
        "t",
        "{}",
        "[{$set: {%s: {$map: {input: '$%1$s', in: {n: 1, s: '$$this.s'}}}}}]".formatted(name));
    source.update("log", "{}", "{$inc: {n: 1}}");
    fixture.sync();
    fixture.sync();

    assertThat(query("SELECT __commit_event, n, length(text) FROM $.log ORDER BY __event_number"))
        .containsExactly(
            "read|1|9437184", "update_preimage|1|9437184", "update_postimage|2|9437184");
    assertThat(fixture.log()).contains("larger than a change stream can carry");
    assertThat(query("SELECT json_extract_scalar(%s, '$[19999].n') FROM $.t".formatted(name)))
        .containsExactly("1");
  }

  @Test
  void aCollectionThatTheServerCannotReadIsParkedUntilItCan() {
    source.insert("good", "{_id: 1}");
    source.insert("t", "{_id: 1}");
    fail(
        "'alwaysOn'",
        "failCommands: ['aggregate'], errorCode: 8, namespace: '%s.t'".formatted(fixture.name()));
    assertThat(fixture.syncExpectingParked(fixture.name() + ".t")).contains("error 8");
    assertThat(fixture.engine().check())
        .anyMatch(finding -> finding.isFailure() && finding.text().contains("error 8"));
    assertThat(query("SELECT _id FROM $.good")).containsExactly("1");

    mendTheServer();
    fixture.sync();
    assertVerified();
  }

  /** Only the scan has no sample. While it is frozen, the other table must still commit. */
  @Test
  void theScanOfANewCollectionHoldsBackNoOther() throws IOException {
    source.insert("good", "{_id: 1}");
    try (TcpRelay relay = relay()) {
      fixture.settings("commit: {interval: 50ms}").sync();
      source.insert(
          "t",
          IntStream.range(0, 500)
              .mapToObj(id -> "{_id: " + id + (id == 499 ? ", rare: true}" : "}"))
              .toArray(String[]::new));
      CompletableFuture<Void> scanning = new CompletableFuture<>();
      CompletableFuture<Void> released = new CompletableFuture<>();
      relay.listen(
          sent -> {
            if (sent.contains("$objectToArray") && !sent.contains("$sample")) {
              scanning.complete(null);
              released.join();
            }
          });
      LoweredLimits.with(
          "firn.mongodb.survey-documents",
          1000,
          () -> {
            try (BackgroundRun service = fixture.run()) {
              service.await("the scan has begun", scanning::isDone);
              source.insert("good", "{_id: 2}");
              service.await(
                  "the other table commits", () -> query("SELECT * FROM $.good").size() == 2);
              released.complete(null);
              service.await("it has a table", () -> fixture.lake().has(fixture.name() + ".t"));
              service.await("the copy is done", () -> query("SELECT * FROM $.t").size() == 500);
            }
          });
    }
    assertThat(query("SELECT _id FROM $.t WHERE rare")).containsExactly("499");
  }

  /** A first sync stores what is only named like a hidden field, whenever each scan ends. */
  @Test
  void soItIsInAFirstSyncAndUnderAHidingRule() throws IOException {
    source.insert("good", "{_id: 1, email: 'shown'}");
    for (String name : List.of("t", "people")) {
      source.insert(
          name,
          IntStream.range(0, 50)
              .mapToObj(id -> "{_id: " + id + (id == 49 ? ", email: 'a', rare: true}" : "}"))
              .toArray(String[]::new));
    }
    fixture.settings(
        "tables: [{match: '*.people', columns: {email: {exclude: true}}}, {match: '*'}]");
    try (TcpRelay relay = relay()) {
      relay.listen(
          sent -> {
            if (sent.contains("$objectToArray") && !sent.contains("good")) {
              Await.until(
                  "the other table is copied",
                  () -> fixture.log().contains("Copied " + fixture.name() + ".good"));
            }
          });
      LoweredLimits.with("firn.mongodb.survey-documents", 1000, fixture::sync);
    }

    assertThat(query("SELECT email FROM $.good")).containsExactly("shown");
    assertThat(query("SELECT email FROM $.t WHERE rare")).containsExactly("a");
    assertThat(query("SELECT _id FROM $.people WHERE rare")).containsExactly("49");
    assertThat(fixture.lake().fieldIds(fixture.name() + ".people")).doesNotContainKey("email");
    assertThat(fixture.log()).doesNotContain("parked");
  }

  @Test
  void aCollectionThatReplacesAnotherInheritsItsHidingHoweverLongItsScanTakes() throws IOException {
    source.insert("good", "{_id: 1}");
    source.insert("users", "{_id: 1, name: 'a', ssn: 'secret'}");
    fixture.settings("tables: [{match: '*.users', columns: {ssn: {exclude: true}}}, {match: '*'}]");
    try (TcpRelay relay = relay()) {
      fixture.sync();
      source.insert(
          "people",
          IntStream.range(0, 50)
              .mapToObj("{_id: %d, name: 'a', tax_number: 'secret'}"::formatted)
              .toArray(String[]::new));
      source.collection("users").drop();
      source.insert("good", "{_id: 2}");
      relay.listen(
          sent -> {
            if (sent.contains("$objectToArray")) {
              Await.until("the other table commits", () -> fixture.log().contains("Committed"));
            }
          });
      LoweredLimits.with("firn.mongodb.survey-documents", 1000, fixture::sync);
    }

    assertThat(query("SELECT name FROM $.people")).hasSize(50);
    assertThat(fixture.lake().fieldIds(fixture.name() + ".people")).doesNotContainKey("tax_number");
    assertThat(fixture.log()).contains("users is dropped");
  }

  @Test
  void itAlsoInheritsThatIfItCannotBeReadAtFirst() {
    source.insert("users", "{_id: 1, name: 'a', ssn: 'secret'}");
    fixture.settings("tables: [{match: '*.users', columns: {ssn: {exclude: true}}}, {match: '*'}]");
    fixture.sync();
    source.insert("people", "{_id: 1, name: 'a', tax_number: 'secret'}");
    source.collection("users").drop();
    fail(
        "'alwaysOn'",
        "failCommands: ['aggregate'], errorCode: 8, namespace: '%s.people'"
            .formatted(fixture.name()));
    fixture.syncExpectingParked(fixture.name() + ".people");

    mendTheServer();
    fixture.sync();

    assertThat(query("SELECT name FROM $.people")).containsExactly("a");
    assertThat(fixture.lake().fieldIds(fixture.name() + ".people")).doesNotContainKey("tax_number");
    assertThat(fixture.log()).contains("users is dropped");
  }

  @Test
  void aSlowScanIsAwaitedAndAFrozenOneIsNot() throws IOException {
    source.insert("t", "{_id: 1}");
    try (TcpRelay relay = relay()) {
      LoweredLimits.withShortStall(
          () -> {
            relay.freezeAt("$objectToArray");
            assertThatThrownBy(fixture::sync)
                .isInstanceOf(FirnException.OutsideFailure.class)
                .hasMessageContaining("no progress");
            relay.thaw();
            fail(
                "{times: 1}",
                "failCommands: ['aggregate'], blockConnection: true, blockTimeMS: %d, namespace: '%s.t'"
                    .formatted(LoweredLimits.STALL.toMillis() * 4 / 3, fixture.name()));
            fixture.sync();
          });
      assertVerified();
    }
  }

  /** 189 is the answer of a primary that steps down. */
  @Test
  void commandsAndTheStreamAreRepeatedDuringAnElection() {
    source.insert("t", "{_id: 1}");
    fail("{times: 3}", "failCommands: ['find'], errorCode: 189");
    fixture.sync();
    source.insert("t", "{_id: 2}");
    source.insert("t", "{_id: 3}");
    fail("{times: 4}", "failCommands: ['getMore'], errorCode: 189");
    fixture.sync();
    assertVerified();
  }

  /** The server is without a primary for longer than the driver waits for one. */
  @Test
  @Tag("other-servers")
  void aSyncOutlastsARealElection() {
    try (LocalMongo server = LocalMongo.start();
        MongoTestDatabase own = new MongoTestDatabase(server, fixture)) {
      own.insert("t", "{_id: 1}");
      fixture.sync();
      own.insert("t", "{_id: 2}");
      admin(own, "{replSetStepDown: 15, force: true}");
      fixture.sync();
      assertVerified();
    }
  }

  /** The relay leads to another server from one moment to the next, as after a forced election. */
  @Test
  @Tag("other-servers")
  void aNewPrimaryThatLacksAChangeIsAGap() throws IOException {
    source.insert("t", "{_id: 1}");
    try (LocalMongo behind = LocalMongo.start();
        MongoTestDatabase other = new MongoTestDatabase(behind, fixture);
        TcpRelay relay = relay()) {
      other.insert("t", "{_id: 1}");
      fixture.settings("commit: {interval: 50ms}").sync();
      try (BackgroundRun service = fixture.run()) {
        source.insert("t", "{_id: 2}");
        service.await("the row has come", () -> query("SELECT * FROM $.t").size() == 2);

        relay.redirect(behind.port());
        relay.cut();

        service.await(
            "it is a gap", () -> fixture.log().contains("lacks a change that the lake has"));
      }
      // When the driver resumes the open stream, the server or Firn notices first.
      assertThat(fixture.log())
          .containsAnyOf("lacks a change that Firn has read", "ChangeStreamFatalError");
      assertThat(query("SELECT _id FROM $.t ORDER BY 1")).containsExactly("1", "2");
    }
  }

  /** The fail point holds the majority's commit point, as members that are down would. */
  @Test
  @Tag("other-servers")
  void aStreamThatWaitsForAMajorityIsNotIdle() {
    try (LocalMongo server = LocalMongo.builder().parameter("enableTestCommands", "1").start();
        MongoTestDatabase own = new MongoTestDatabase(server, fixture)) {
      own.insert("t", "{_id: 1}");
      fixture.sync();
      admin(own, "{configureFailPoint: 'disableSnapshotting', mode: 'alwaysOn'}");
      own.collection("t")
          .withWriteConcern(WriteConcern.W1)
          .insertOne(BsonDocument.parse("{_id: 2}"));
      try {
        LoweredLimits.withShortStall(
            () ->
                assertThatThrownBy(fixture::sync)
                    .isInstanceOf(FirnException.OutsideFailure.class)
                    .hasMessageContaining("majority"));
      } finally {
        admin(own, "{configureFailPoint: 'disableSnapshotting', mode: 'off'}");
      }
      fixture.sync();
      assertVerified();
    }
  }

  private TcpRelay relay() throws IOException {
    TcpRelay relay = new TcpRelay(SharedServers.mongo().port());
    fixture.sourceKeys(
        "{type: mongodb, url: 'mongodb://127.0.0.1:%d/%s?directConnection=true'}"
            .formatted(relay.port(), fixture.name()));
    return relay;
  }

  private void fail(String mode, String data) {
    admin(
        source,
        "{configureFailPoint: 'failCommand', mode: %s, data: {appName: 'firn', %s}}"
            .formatted(mode, data));
  }

  private static void admin(MongoTestDatabase database, String command) {
    database.client().getDatabase("admin").runCommand(BsonDocument.parse(command));
  }

  private List<String> query(String sql) {
    return fixture.lake().query(sql.replace("$.", fixture.name() + "."));
  }

  private void assertVerified() {
    List<VerifyResult> verdicts = new ArrayList<>();
    fixture.engine().verify(false, verdicts::add);
    assertThat(verdicts)
        .isNotEmpty()
        .allSatisfy(
            verdict -> {
              assertThat(verdict.notCompared()).isEmpty();
              assertThat(verdict.examples()).isEmpty();
            });
  }
}
