package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What events say of a table as a whole: its database, its DDL and its columns. */
class TableEventsTest {
  private static final String ID = "{'field':'id','type':'int32'}";

  private EventPipeline files;

  @BeforeEach
  void start(@TempDir Path folder) {
    files = new EventPipeline(folder);
  }

  @Test
  void aSecondDatabaseParksTheTableUntilOneIsChosen() {
    String event =
        "{'op':'c','after':{'id':%d,'v':'%2$s'},'source':{'name':'srv','db':'%2$s','schema':'public','table':'%3$s'}}";
    files.add("1", event.formatted(1, "north", "a"));
    files.sync();
    files.add(
        "1",
        event.formatted(1, "south", "a"),
        event.formatted(2, "north", "a"),
        event.formatted(1, "south", "b"));
    assertThat(files.parked().get("public.a"))
        .contains("srv/north", "srv/south", "databases", "firn recopy public.a");
    assertThat(files.rows("public.a")).containsExactly("1|north");
    assertThat(files.rows("public.b")).containsExactly("1|south");

    files.source("databases: [srv/north]");
    assertThat(files.recopy("public.a")).isEmpty();
    assertThat(files.rows("public.a")).containsExactly("1|north", "2|north");
  }

  @Test
  void ddlEmptiesATableOrParksItUntilASnapshot() {
    for (String table : new String[] {"a", "b", "c"}) {
      files.add("1", files.change(table, "c", "{'id':1}"));
    }
    files.add(
        "1",
        files.ddl("DROP TABLE IF EXISTS c").replace("'false'", "'true'"),
        files.ddl("TRUNCATE TABLE a"),
        files.change("a", "c", "{'id':2}"),
        files.change("c", "c", "{'id':2}"),
        files.ddl("ALTER TABLE b DROP PARTITION p0"),
        files.change("b", "c", "{'id':2}"));
    assertThat(files.parked()).containsOnlyKeys("mill.b");
    assertThat(files.rows("mill.a")).containsExactly("2");
    assertThat(files.rows("mill.b")).containsExactly("1");
    assertThat(files.rows("mill.c")).containsExactly("1", "2");
    assertThat(files.recopy("mill.b").get("mill.b")).contains("partition", "1, line 8", "snapshot");

    files.add("2", files.read("b", "{'id':2}", "first"), files.read("b", "{'id':3}", "last"));
    files.remove("1");
    assertThat(files.recopy("mill.b")).isEmpty();
    assertThat(files.rows("mill.b")).containsExactly("2", "3");

    files.add("2", files.ddl("DROP DATABASE mill"));
    files.sync();
    assertThat(files.rows("mill.c")).isEmpty();
  }

  @Test
  void manyTablesAreParkedAtOnce() {
    IntStream.range(0, 13).forEach(n -> files.add("1", files.change("t" + n, "c", "{'id':1}")));
    IntStream.range(0, 13)
        .forEach(n -> files.add("1", files.ddl("ALTER TABLE t" + n + " TRUNCATE PARTITION p")));
    assertThat(files.parked()).hasSize(13);
  }

  @Test
  void oldRowsGetOnlyADefaultThatIsSurelyTheirs() {
    String old = "{'field':'old','type':'int32'}";
    String grade = "{'field':'grade','type':'int32','default':5}";
    files.add(
        "1",
        typed("a", "{'id':1}", ID),
        typed("renamed", "{'id':1,'old':7}", ID, old),
        typed("dropped", "{'id':1,'old':7}", ID, old));
    files.sync();
    files.add(
        "1",
        typed("a", "{'id':2}", ID),
        typed(
            "a",
            "{'id':3,'grade':6,'maybe':6,'serial':6,'at':1000,'day':3}",
            ID,
            grade,
            "{'field':'maybe','type':'int32','optional':true,'default':5}",
            "{'field':'serial','type':'int32','default':0}",
            "{'field':'at','type':'int64','name':'io.debezium.time.Timestamp','default':-3600000}",
            "{'field':'day','type':'int32','name':'io.debezium.time.Date','default':2}"),
        typed("renamed", "{'id':2,'grade':6}", ID, grade),
        typed("dropped", "{'id':2}", ID),
        typed("dropped", "{'id':3,'grade':6}", ID, grade),
        typed("fresh", "{'id':1}", ID),
        typed("fresh", "{'id':2,'grade':6}", ID, grade));
    files.sync();
    assertThat(files.rows("mill.a"))
        .containsExactly(
            "1|5|null|null|null|1970-01-03",
            "2|5|null|null|null|1970-01-03",
            "3|6|6|6|1970-01-01T00:00:01|1970-01-04");
    assertThat(files.rows("mill.renamed")).containsExactly("1|7|null", "2|null|6");
    assertThat(files.rows("mill.dropped")).containsExactly("1|7|5", "2|null|5", "3|null|6");
    assertThat(files.rows("mill.fresh")).containsExactly("1|5", "2|6");

    files.add("1", typed("fresh", "{'id':3}", ID));
    assertThat(files.recopy("mill.a")).isEmpty();
    assertThat(files.rows("mill.a")).first().isEqualTo("1|5|null|null|null|1970-01-03");
    assertThat(files.rows("mill.fresh")).contains("3|null");
  }

  @Test
  void aTableWhosePassedEventsAreGoneIsParkedUntilThatIsAccepted() {
    files.settings("tables: [{match: mill.a, key: id}]");
    files.add("1", files.change("b", "c", "{'id':1}"));
    files.add("2", files.change("b", "c", "{'id':2}"), files.change("a", "c", "{'id':1}"));
    files.sync();
    files.remove("1");
    files.settings("tables: [{match: mill.*, key: id}]");
    Map<String, String> parked = files.parked();
    assertThat(parked.get("mill.b")).contains("earlier events", "firn recopy mill.b");
    assertThat(files.recopy("mill.b")).isEmpty();
    assertThat(files.rows("mill.b")).containsExactly("2");
  }

  @Test
  void aValueOfAnotherKindChangesItsColumnOrParksTheTable() {
    files.add("1", files.change("a", "c", "{'id':1,'n':1,'s':'x'}"));
    files.add("2", files.change("b", "c", "{'id':1,'n':1}"));
    files.sync();
    files.add("2", files.change("a", "c", "{'id':'k','n':'many','s':true}"));
    assertThat(files.parked()).isEmpty();
    assertThat(files.rows("mill.a")).containsExactly("1|1|x", "k|many|true");

    files.remove("1");
    files.add("2", files.change("b", "c", "{'id':2,'n':'many'}"));
    assertThat(files.parked().get("mill.b")).contains("column n", "on-type-conflict: rescue");
    assertThat(files.rows("mill.b")).containsExactly("1|1");
    files.source("on-type-conflict: rescue");
    assertThat(files.recopy("mill.b")).isEmpty();
    assertThat(files.rows("mill.b")).contains("2|null|{n=many}");
  }

  @Test
  void aKeyThatIsNotOfItsDeclaredTypeIsABadEvent() {
    files.settings("tables: [{match: mill.a, key: id, columns: {id: {type: long}}}]");
    files.add("1", files.change("a", "c", "{'id':'7'}"), files.change("a", "c", "{'id':'k'}"));
    assertThat(files.syncParking("mill.a")).contains("line 2", "declared type");
    assertThat(files.rows("mill.a")).containsExactly("7");
  }

  @Test
  void theDefaultOfAHeldColumnIsNotStored() {
    files.settings("tables: [{match: mill.a, key: id, columns: {card: {exclude: true}}}]");
    String card = "{'field':'card','type':'string','default':'sesame'}";
    files.add("1", typed("a", "{'id':1,'card':'x'}", ID, card));
    files.add(
        "1", typed("a", "{'id':2,'card':'x','pan':'x'}", ID, card, card.replace("card", "pan")));
    files.sync();
    assertThat(files.rows("mill.a")).containsExactly("1", "2");
    assertThat(files.properties("mill.a").toString()).contains("pan").doesNotContain("sesame");
  }

  private String typed(String table, String row, String... fields) {
    return "{'schema':{'fields':[{'field':'after','fields':[%s]}]},'payload':%s}"
        .formatted(String.join(",", fields), files.change(table, "c", row));
  }
}
