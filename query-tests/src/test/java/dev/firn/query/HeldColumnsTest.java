package dev.firn.query;

import static dev.firn.query.LakeSearch.PLAIN_FILES;
import static dev.firn.query.SecretMigrations.SECRET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.source.CheckFinding;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** How hiding follows a PostgreSQL table and its columns, and which columns are held meanwhile. */
class HeldColumnsTest {
  private static final String KEY = "0123456789abcdef0123456789abcdef";
  private static final String HIDES_CARD = "match: public.people, columns: {card: {exclude: true}}";
  private static final String PEOPLE =
      "CREATE TABLE people (id int PRIMARY KEY, name text, card text);"
          + " INSERT INTO people VALUES (1, 'Ada', '#');";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @AfterEach
  void noSecretIsAnywhere() {
    for (String secret : List.of(SECRET, KEY)) {
      assertThat(LakeSearch.filesWith(pipeline, secret)).isEmpty();
      assertThat(pipeline.log()).doesNotContain(secret);
    }
  }

  @Test
  void aMaskFollowsRenamesPartitionsAndChildren() {
    rules(
        "match: public.people, columns: {card: {mask: hmac-sha256}}",
        "match: public.base, columns: {card: {mask: hmac-sha256}}");
    step(
        """
        CREATE TABLE people (id int PRIMARY KEY, card text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF people FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF people FOR VALUES FROM (10) TO (20);
        INSERT INTO people VALUES (1, '#'), (11, '#');
        CREATE TABLE base (id int PRIMARY KEY, card text);
        CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (base);
        INSERT INTO child VALUES (21, '#', 'seen');
        """);
    step("ALTER TABLE people RENAME card TO pan; ALTER TABLE base RENAME card TO pan");
    step(
        """
        CREATE SCHEMA moved; ALTER TABLE people DETACH PARTITION low;
        ALTER TABLE people RENAME TO customers; ALTER TABLE customers SET SCHEMA moved;
        """);
    rules();
    step("ALTER TABLE low RENAME TO archive; INSERT INTO moved.customers VALUES (12, '#')");
    pipeline.engine().recopyAll();

    assertThat(
            query(
                """
                SELECT id FROM (SELECT id, pan FROM moved.customers UNION ALL SELECT id, pan FROM archive
                  UNION ALL SELECT id, pan FROM child WHERE extra = 'seen')
                WHERE pan = lower(to_hex(hmac_sha256(to_utf8('%s'), to_utf8('%s')))) ORDER BY id
                """
                    .formatted(SECRET, KEY)))
        .containsExactly("1", "11", "12", "21");
  }

  @Test
  void aNewColumnIsHeldUntilTheFileNamesIt() {
    rules(HIDES_CARD);
    step(PEOPLE);
    step(
        """
        ALTER TABLE people ADD pan text, ADD city text DEFAULT 'Oslo', ADD zip int NOT NULL DEFAULT 7;
        UPDATE people SET pan = card, name = 'Ida';
        """);
    assertThat(query("SELECT * FROM people")).containsExactly("1|Ida");
    assertThat(held()).containsExactly("people.pan", "people.city", "people.zip");
    assertThat(warnings())
        .anyMatch(text -> text.matches("The column pan of public.people is held.*is new.*"));
    assertThat(pipeline.start("status").assertExits(0).out())
        .contains("city of public.people is held");

    rules(
        "match: public.people, columns: {card: {exclude: true}, pan: {exclude: true}, city: {},"
            + " zip: {mask: sha256}}");
    pipeline.sync();
    assertThat(query("SELECT id, name, city, length(zip) FROM people"))
        .containsExactly("1|Ida|Oslo|64");
    assertThat(held()).isEmpty();
    assertThat(pipeline.lake().history("people"))
        .as("settling purges no snapshot")
        .hasSizeGreaterThan(2);
  }

  @Test
  void includingNewColumnsStillHoldsThoseThatAreGeneratedOrNamedAlike() {
    rules(HIDES_CARD + ", new-columns: include");
    step(PEOPLE + "ALTER TABLE people ADD tail text GENERATED ALWAYS AS (right(card, 9)) STORED");
    step("ALTER TABLE people ADD city text DEFAULT 'Oslo', ADD \"Card\" text DEFAULT '#'");
    assertThat(query("SELECT * FROM people")).containsExactly("1|Ada|Oslo");
    assertThat(held()).containsExactly("people.tail", "people.Card");
  }

  @Test
  void aNameIsSuspectOnlyAfterTheFirstSync() {
    rules(HIDES_CARD);
    step(
        PEOPLE
            + "CREATE TABLE games (id int PRIMARY KEY, card text); INSERT INTO games VALUES (1,"
            + " 'ace'); CREATE TABLE old (id int PRIMARY KEY)");
    step(
        """
        CREATE TABLE backup (id int PRIMARY KEY, label text, card text); INSERT INTO backup SELECT * FROM people;
        ALTER TABLE old ADD card text; INSERT INTO old VALUES (1, '#');
        """);
    assertThat(query("SELECT * FROM games")).containsExactly("1|ace");
    assertThat(query("SELECT * FROM backup")).containsExactly("1|Ada");
    assertThat(held()).containsExactly("backup.card", "old.card");
    assertThat(warnings())
        .anyMatch(text -> text.startsWith("The column card of public.games is stored"));
  }

  @Test
  void aMistypedRuleHoldsColumnsUntilItIsMended() {
    rules(HIDES_CARD.replace("people", "poeple"));
    step(
        PEOPLE
            + "CREATE TABLE games (id int PRIMARY KEY, card text); INSERT INTO games VALUES (1,"
            + " 'ace')");
    step(
        "CREATE TABLE poeple (id int PRIMARY KEY, card text); ALTER TABLE people RENAME card TO"
            + " pan");
    assertThat(held()).containsExactly("games.card", "people.pan");

    rules(HIDES_CARD);
    pipeline.sync();
    assertThat(query("SELECT * FROM games")).containsExactly("1|ace");
    assertThat(query("SELECT * FROM people")).containsExactly("1|Ada");
    assertThat(held()).isEmpty();
  }

  @Test
  void aHeldKeyParksItsTableAlone() {
    rules(HIDES_CARD);
    step(PEOPLE);
    sql(
        "CREATE TABLE cards (card text PRIMARY KEY, n int); INSERT INTO cards VALUES ('#', 5);"
            + " UPDATE people SET name = 'Ida'");
    assertThat(pipeline.syncExpectingParked("public.cards"))
        .contains("card is part of the key, and is held", "firn recopy public.cards");
    assertThat(pipeline.engine().recopyAll().parked()).containsOnlyKeys("public.cards");
    assertThat(query("SELECT name FROM people")).containsExactly("Ida");

    rules(HIDES_CARD, "match: public.cards, columns: {card: {mask: hmac-sha256}}");
    pipeline.recopy("public.cards");
    assertThat(query("SELECT length(card), n FROM cards")).containsExactly("64|5");
  }

  @Test
  void aTableThatBecomesAPartitionHidesTheParentsColumn() {
    rules(HIDES_CARD);
    step(
        PEOPLE
            + "CREATE TABLE everyone (id int PRIMARY KEY, name text, card text) PARTITION BY RANGE"
            + " (id)");
    sql("ALTER TABLE everyone ATTACH PARTITION people FOR VALUES FROM (0) TO (10)");
    assertThat(pipeline.syncExpectingParked("public.everyone")).contains("card", "excluded");
    pipeline.recopy("public.everyone");
    assertThat(query("SELECT * FROM everyone")).containsExactly("1|Ada");
  }

  @Test
  void aWildcardRuleThatATablesOwnShadowsIsRefused() {
    rules("match: public.people", "match: 'public.*', columns: {card: {exclude: true}}");
    sql(PEOPLE);
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("would not hide card of public.people");
    assertThat(pipeline.lake().tables()).isEmpty();
  }

  @Test
  void anotherKeyIsRefusedUntilTheTableIsCopiedWithIt() {
    String rule = "tables: [{match: public.people, columns: {card: {mask: hmac-sha256}}}]";
    pipeline.settings("mask-key: " + KEY + "\n" + rule);
    step(PEOPLE);
    String first = pipeline.lake().value("SELECT card FROM people");

    pipeline.settings("mask-key: new" + KEY + "\n" + rule);
    sql("INSERT INTO people VALUES (2, 'Ida', '#')");
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("mask-key is not the key", "firn recopy public.people");
    assertThat(query("SELECT card FROM people")).containsExactly(first);
    pipeline.settings("tables: [{match: public.people}]");
    assertThatThrownBy(pipeline::sync).hasMessageContaining("has no mask-key");

    pipeline.settings("mask-key: new" + KEY + "\n" + rule).recopy("public.people");
    assertThat(query("SELECT count(*), card = '%s' FROM people GROUP BY card".formatted(first)))
        .containsExactly("2|false");
  }

  @Test
  void anotherKeyKeepsTheHistoryOfAnAppendTable() {
    String rule =
        "tables: [{match: public.people, mode: append, columns: {card: {mask: hmac-sha256}}}]";
    pipeline.settings("mask-key: " + KEY + "\n" + rule);
    step(PEOPLE);
    String first = pipeline.lake().value("SELECT card FROM people");

    pipeline.settings("mask-key: new" + KEY + "\n" + rule).recopy("public.people");
    assertThat(
            query("SELECT card_2, length(card) FROM people WHERE id = 1 ORDER BY __event_number"))
        .containsExactly(first + "|null", "null|64");
  }

  @Test
  void whatARuleLetsThroughForOtherTablesDoesNotFollowARename() {
    String others = "match: 'public.*', columns: {card: {}}";
    rules(HIDES_CARD + ", new-columns: include", others);
    step(PEOPLE);
    step("ALTER TABLE people RENAME TO customers; ALTER TABLE customers ADD pan text DEFAULT '#'");
    rules(others);
    pipeline.engine().recopyAll();
    assertThat(query("SELECT * FROM customers")).containsExactly("1|Ada");
  }

  @Test
  void aSharedTableSaysThatItCannotHideWhatItHas() {
    rules("match: public.people, shared: true");
    step(PEOPLE.replace("#", "shown"));
    rules("match: public.people, shared: true, columns: {card: {mask: sha256}}");
    assertThat(pipeline.engine().recopyAll().parked().get("public.people"))
        .contains("another table with to");

    rules("match: public.people, shared: true, to: public.next, columns: {card: {mask: sha256}}");
    step("UPDATE people SET card = '#'");
    assertThat(query("SELECT name, length(card) FROM next")).containsExactly("Ada|64");
  }

  /** Sets these rules, and a catch-all. */
  private void rules(String... rules) {
    pipeline.settings(
        "mask-key: %s\ntables: [%s{match: '*', %s}]"
            .formatted(
                KEY,
                Arrays.stream(rules)
                    .map(rule -> "{" + rule + ", " + PLAIN_FILES + "}, ")
                    .collect(Collectors.joining()),
                PLAIN_FILES));
  }

  private void sql(String script) {
    pipeline.sql(script.replace("#", SECRET));
  }

  private void step(String script) {
    sql(script);
    pipeline.sync();
  }

  private List<String> query(String sql) {
    return pipeline.lake().query(sql);
  }

  private List<String> held() {
    return pipeline.engine().status().tables().stream()
        .flatMap(
            table ->
                table.heldColumns().stream()
                    .map(held -> table.source().table() + "." + held.name()))
        .toList();
  }

  private List<String> warnings() {
    return pipeline.engine().check().stream()
        .filter(finding -> finding.level() == CheckFinding.Level.WARNING)
        .map(CheckFinding::text)
        .toList();
  }
}
