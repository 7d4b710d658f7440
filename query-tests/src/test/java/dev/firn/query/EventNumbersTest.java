package dev.firn.query;

import static dev.firn.query.DebeziumEvents.delete;
import static dev.firn.query.DebeziumEvents.insert;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Numbers of events that outgrow the type which their first ones, or their schema, gave. */
class EventNumbersTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose
  private final PipelineFixture fixture =
      new PipelineFixture("numbers" + COUNT.incrementAndGet())
          .sourceKeys("{type: files, path: in, format: debezium-json}");

  @Test
  void inferredColumnsGrowThoughTheLogIsNoLongerWhole() throws IOException {
    fixture.sourceKeys("{type: files, path: in, format: debezium-json, on-type-conflict: rescue}");
    rules("", "{match: public.t, key: id}");
    add("1", insert("t", "{'id':1,'a':1,'b':9007199254740993,'c':0.5,'d':1,'e':1}"));
    add("2", insert("t", "{'id':2,'a':'7','e':'2.5'}"));
    fixture.sync();
    Files.delete(fixture.folder().resolve("in/1"));
    add(
        "2",
        insert(
            "t",
            "{'id':3,'a':2.5,'b':0.5,'c':9007199254740993,'d':10000000000000000000,'e':1e-50}"),
        insert("t", "{'id':4,'e':1%s1}".formatted("0".repeat(40))));

    fixture.sync();

    assertThat(ExactNumbersTest.types(fixture.lake().table("t")))
        .isEqualTo("long double decimal(38,9) decimal(38,9) decimal(38,9) string");
    assertThat(
            query(
                "SELECT id, a, CAST(b AS varchar), CAST(c AS varchar), CAST(d AS varchar), e,"
                    + " json_format(CAST(_rescued AS json)) FROM t"))
        .containsExactly(
            "1|1.0|9007199254740993.000000000|0.500000000|1.000000000|1|null",
            "2|null|null|null|null|null|{\"a\":\"7\",\"e\":\"2.5\"}",
            "3|2.5|0.500000000|9007199254740993.000000000|10000000000000000000.000000000|0.%s1|null"
                .formatted("0".repeat(49)),
            "4|null|null|null|null|1%s1|null".formatted("0".repeat(40)));
  }

  @Test
  void deletesAreStillRememberedWhenTheKeyAndTheVersionGrow() {
    rules("", "{match: public.t, key: id, version-column: v, partition-by: ['bucket(2, id)']}");
    add("1", insert("t", "{'id':1,'v':1}"), insert("t", "{'id':2,'v':1}"));
    add("1", delete("t", "{'id':1,'v':5}"));
    fixture.sync();
    add("1", insert("t", "{'id':2.5,'v':1.5}"), insert("t", "{'id':1,'v':4}"));

    fixture.sync();

    assertThat(query("SELECT CAST(id AS varchar), v FROM t"))
        .containsExactly("2.000000000|1.0", "2.500000000|1.5");
    add("1", insert("t", "{'id':3,'v':1%s1}".formatted("0".repeat(40))));
    assertThat(fixture.syncExpectingParked("public.t")).contains("version-column v");
  }

  @Test
  void decimalsOfASchemaAreExactAndALargeTableParks() throws IOException {
    rules("recopy-max-size: 1B\n", "{match: public.t, key: id}");
    add("1", described(1, "0.000000000123", "1.25"));
    add("2", described(2, "1", "2.00"));
    fixture.sync();
    assertThat(ExactNumbersTest.types(fixture.lake().table("t")))
        .isEqualTo("int decimal(38,12) list<decimal(38,12)> decimal(38,2)");
    Files.delete(fixture.folder().resolve("in/1"));
    add("2", described(3, "0.0000000000001", "1" + "0".repeat(40) + ".50"));

    assertThat(fixture.syncExpectingParked("public.t"))
        .contains("recopy-max-size", "firn recopy public.t");
    assertThat(query("SELECT id FROM t")).containsExactly("1", "2");
    fixture.recopy("public.t");

    assertThat(query("SELECT id, CAST(free AS varchar), free = list[1], wide FROM t"))
        .containsExactly(
            "1|0.0000000001230|true|1.25",
            "2|1.0000000000000|true|2",
            "3|0.0000000000001|true|1" + "0".repeat(40) + ".5");
  }

  @Test
  void aFractionThatTheFirstReleaseRoundedIsMended() {
    rules("", "{match: public.t, key: id, columns: {n: {type: long}}}");
    add("1", insert("t", "{'id':1,'n':1}"));
    fixture.sync();
    add("1", insert("t", "{'id':2,'n':3.5}"));
    fixture.sync();
    assertThat(query("SELECT n, _rescued FROM t")).containsExactly("1|null", "4|{n=3.5}");
    ExactNumbersTest.asIfNoTypeWasDeclared(fixture.lake().table("t"));
    rules("", "{match: public.t, key: id}");

    fixture.sync();

    assertThat(query("SELECT n, _rescued FROM t")).containsExactly("1.0|null", "3.5|null");
  }

  @Test
  void aRescuedListsNumbersCountWhenItsColumnIsRewritten() {
    fixture.sourceKeys("{type: files, path: in, format: debezium-json, on-type-conflict: rescue}");
    rules("", "{match: public.t, key: id}");
    add("1", described(1, "12345.5", "1").replace("\"list\":[", "\"list\":[\"NaN\","));
    fixture.sync();
    String third = "0." + "3".repeat(34);
    add("1", described(2, third, "1"));

    fixture.sync();

    assertThat(query("SELECT list FROM t"))
        .containsExactlyInAnyOrder("[NaN, 12345.5]", "[" + third + "]");
  }

  /** An insert with its schema: a numeric, an array of one, and a numeric(50,2). */
  static String described(int id, String free, String wide) {
    String variable = "'type':'struct','name':'io.debezium.data.VariableScaleDecimal'";
    String value = "{'scale':%d,'value':'%s'}".formatted(new BigDecimal(free).scale(), bytes(free));
    return DebeziumEvents.json(
            """
            {'schema':{'type':'struct','fields':[{'field':'after','type':'struct','fields':[
            {'field':'id','type':'int32'},{'field':'free',%s},{'field':'list','type':'array','items':{%1$s}},
            {'field':'wide','type':'bytes','name':'org.apache.kafka.connect.data.Decimal',
            'parameters':{'scale':'2','connect.decimal.precision':'50'}}]}]},'payload':%s}
            """
                .formatted(
                    variable,
                    insert(
                        "t",
                        "{'id':%d,'free':%s,'list':[%2$s],'wide':'%s'}"
                            .formatted(id, value, bytes(wide)))))
        .replace("\n", "");
  }

  private static String bytes(String number) {
    return Base64.getEncoder().encodeToString(new BigDecimal(number).unscaledValue().toByteArray());
  }

  private void rules(String more, String rule) {
    fixture.settings(more + "maintenance: {enabled: false}\ntables: [" + rule + "]");
  }

  private void add(String file, String... lines) {
    DebeziumEvents.append(fixture.folder().resolve("in").resolve(file), lines);
  }

  private List<String> query(String select) {
    return fixture.lake().query(select + " ORDER BY 1");
  }
}
