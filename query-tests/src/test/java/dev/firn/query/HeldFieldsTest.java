package dev.firn.query;

import static dev.firn.query.DebeziumEvents.insert;
import static dev.firn.query.LakeSearch.PLAIN_FILES;
import static dev.firn.query.SecretMigrations.SECRET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.mongodb.MongoNamespace;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Hidden and held columns where they are learned from events and documents. */
class HeldFieldsTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("held" + COUNT.incrementAndGet());

  @AfterEach
  void noSecretIsAnywhere() {
    assertThat(LakeSearch.filesWith(fixture, SECRET)).isEmpty();
    assertThat(fixture.log()).doesNotContain(SECRET);
  }

  @Test
  void aRenamedFieldOrTableInEventsIsHeld() {
    events("card: {exclude: true}");
    add(
        "1",
        insert("people", "{'id':1}"),
        insert("people", "{'id':2,'name':'Ada','card':'#'}"),
        insert("people", "{'id':3,'name':'Ida','pan':'#'}"),
        insert("customers", "{'id':4,'name':'Eva','card':'#','pan':'#'}"),
        insert("customers", "{'name':'no key','card':'#'}"));
    fixture.sync();

    assertThat(query("SELECT * FROM people ORDER BY 1"))
        .containsExactly("1|null", "2|Ada", "3|Ida");
    assertThat(query("SELECT * FROM customers")).containsExactly("4|Eva");
    assertThat(query("SELECT source_table, record FROM firn_meta.dead_letters_" + fixture.name()))
        .containsExactly("public.customers|null");
  }

  @Test
  void aSettledFieldIsReplayedOrElseStartsWhereTheTableIs() throws IOException {
    events("card: {exclude: true}");
    add("1", insert("people", "{'id':1,'card':'#'}"), insert("people", "{'id':2,'a':'A','b':'B'}"));
    add("2", insert("people", "{'id':3}"));
    fixture.sync();
    events("card: {exclude: true}, a: {}");
    fixture.sync();
    assertThat(query("SELECT * FROM people WHERE id = 2")).containsExactly("2|A");

    Files.delete(fixture.folder().resolve("in/1"));
    events("card: {exclude: true}, a: {}, b: {}");
    add("2", insert("people", "{'id':4,'a':'A','b':'B'}"));
    assertThat(fixture.syncExpectingParked("public.people"))
        .contains("lack the column b", "firn recopy");
    fixture.recopy("public.people");
    assertThat(query("SELECT * FROM people WHERE a = 'A' ORDER BY 1"))
        .containsExactly("2|A|null", "4|A|B");
  }

  @Test
  void aMaskFollowsARenamedCollectionAndARenamedFieldIsHeld() {
    try (MongoTestDatabase source = new MongoTestDatabase(SharedServers.mongo(), fixture)) {
      fixture.settings(
          "tables: [{match: %s.people, %s, columns: {card: {mask: sha256}}}, {match: '*', %2$s}]"
              .formatted(fixture.name(), PLAIN_FILES));
      source.insert("people", "{_id: 1, card: '%s'}".formatted(SECRET), "{_id: 2, card: {n: 1}}");
      fixture.sync();
      source.update("people", "{_id: 1}", "{$rename: {card: 'pan'}}");
      fixture.sync();
      source.collection("people").renameCollection(new MongoNamespace(fixture.name(), "customers"));
      fixture.sync();
      source.update("customers", "{_id: 2}", "{$set: {'card.n': '%s'}}".formatted(SECRET));
      fixture.sync();

      assertThat(fixture.lake().fieldIds(fixture.name() + ".customers"))
          .containsOnlyKeys("_id", "card");
      assertThat(
              query(
                  "SELECT _id, length(card) FROM %s.customers ORDER BY 1"
                      .formatted(fixture.name())))
          .containsExactly("1|null", "2|64");
    }
  }

  @Test
  void hidingLaterWaitsForTheDeadLettersAndTheEntryMustThenStay() {
    events("");
    add("1", insert("people", "{'id':1,'card':'#'}"), insert("people", "{'card':'#'}"));
    fixture.sync();
    events("card: {exclude: true}");
    String letters = "firn_meta.dead_letters_" + fixture.name();
    assertThat(fixture.engine().recopy(Set.of("public.people")).parked().get("public.people"))
        .contains(letters);

    fixture.lake().open().catalog().dropTable(TableIdentifier.parse(letters), true);
    fixture.recopy("public.people");
    assertThat(query("SELECT * FROM people")).containsExactly("1");

    events("");
    add("1", insert("people", "{'card':'#'}"));
    assertThatThrownBy(fixture::sync).hasMessageContaining("no longer hides it");
  }

  private void events(String columns) {
    fixture.sourceKeys("{type: files, path: in, format: debezium-json, on-bad-event: dead-letter}");
    fixture.settings(
        "tables: [{match: public.people, key: id, %s, columns: {%s}}, {match: '*', key: id, %1$s}]"
            .formatted(PLAIN_FILES, columns));
  }

  private void add(String file, String... lines) {
    DebeziumEvents.append(
        fixture.folder().resolve("in").resolve(file),
        Arrays.stream(lines).map(line -> line.replace("#", SECRET)).toArray(String[]::new));
  }

  private List<String> query(String sql) {
    return fixture.lake().query(sql);
  }
}
