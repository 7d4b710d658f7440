package dev.firn.events.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RawMessage;
import dev.firn.source.table.TableName;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EventDecodingTest {
  private static final String DEBEZIUM = "debezium-json";
  private static final String MONGO = "mongodb-change-stream";
  private static final String SOURCE = "'source':{'db':'shop','table':'t'}";

  /** The types of MySQL's connector, and those of settings that are not the default. */
  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '`',
      textBlock =
          """
              'type':'int32','name':'io.debezium.time.Year'; 2155; int; 2155|null
              'type':'int64','name':'io.debezium.time.Timestamp'; -1; timestamp; -1000|null
              'type':'int64','name':'org.apache.kafka.connect.data.Timestamp'; 5; timestamp; 5000|null
              'type':'int64','name':'io.debezium.time.NanoTimestamp'; 1001; timestamp; 1|{c0=1970-01-01T00:00:00.000001001}
              'type':'int64','name':'io.debezium.time.MicroTime'; -3020399000001; time; null|{c0=-838:59:59.000001}
              'type':'int32','name':'org.apache.kafka.connect.data.Time'; 1500; time; 1500000|null
              'type':'string','name':'io.debezium.time.ZonedTimestamp'; '1970-01-01T00:00:01.5Z'; timestamptz; 1500000|null
              'type':'string','name':'io.debezium.time.ZonedTimestamp'; '1970-01-01T01:00:01+01:00'; timestamptz; 1000000|null
              'type':'string','name':'io.debezium.time.ZonedTimestamp'; '1970-02-30T00:00:00Z'; timestamptz; null|{c0=1970-02-30T00:00:00Z}
              'type':'string','name':'io.debezium.time.IsoDate'; '1970-01-03Z'; date; 2|null
              'type':'string','name':'io.debezium.time.IsoTimestamp'; '1970-01-01T00:00:02Z'; timestamp; 2000000|null
              'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'0'}; 'AP//////////'; decimal(38, 0); 18446744073709551615|null
              'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'2','connect.decimal.precision':'65'}; '/zk='; decimal(38, 2); -1.99|null
              'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'2','connect.decimal.precision':'4'}; 12.5; decimal(4, 2); 12.50|null
              'type':'bytes','name':'io.debezium.data.Bits','parameters':{'length':'10'}; 'AQI='; string; 1000000001|null
              'type':'string','name':'io.debezium.data.EnumSet'; 'a,b'; string; a,b|null
              'type':'struct','name':'io.debezium.data.geometry.Geometry'; {'wkb':'AQ==', 'srid':4326}; string; {"wkb":"AQ==","srid":4326}|null
              'type':'float'; 0.1; float; 0.1|null
              'type':'double'; 'NaN'; double; NaN|null
              'type':'double'; -0.0; double; -0.0|null
              'type':'int32'; 2147483648; int; null|{c0=2147483648}
              'type':'int64'; '7'; long; 7|null
          'type':'int32'; '07'; int; null|{c0=07}
          'type':'int32','name':'io.debezium.time.Date'; 2.0; date; 2|null
          """)
  void readsATypeOfTheSchema(String field, String value, String type, String row) {
    String schema =
        "'schema':{'fields':[{'field':'after','fields':[{'field':'v'," + field + "}]}]}";
    String payload = "'after':{'v':" + value + "}," + SOURCE;
    String usual = "{" + schema + ",'payload':{" + payload + ",'op':'c'}}";
    DecodedRows decoded =
        DecodedRows.of(
            DEBEZIUM,
            usual,
            usual,
            "{" + schema + ",'payload':{" + payload + "},'op':'c'}",
            "{'op':'c','payload':{" + payload + "}," + schema + "}");
    assertThat(decoded.types()).containsExactly(entry("v", type));
    assertThat(decoded.lines()).hasSize(4).containsOnly("INSERT|" + row);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '`',
      textBlock =
          """
          9007199254740993 -9223372036854775808; long; 9007199254740993 -9223372036854775808
          1 18446744073709551615; decimal(38, 0); 1 18446744073709551615
          2 2.5 1e300 0.30000000000000004; double; 2.0 2.5 1.0E300 0.30000000000000004
          0.5 1234567890.123456789012; decimal(38, 18); 0.500000000000000000 1234567890.123456789012000000
          0.5 9007199254740993; double; 0.5 9.007199254740992E15{c0=9007199254740993}
          1234567890123456789012345678901234567890 1; string; 1234567890123456789012345678901234567890 1
          1 1e999999999; long; 1 null{c0=1E+999999999}
          null true 'yes'; boolean; null true null{c0=yes}
          'a' 1 {'b':1.50}; string; a null{c0=1} null{c0={"b":1.50}}
          [1,2] 'a'; string; [1,2] null{c0=a}
          """)
  void infersATypeThatLosesNothing(String values, String type, String cells) {
    DecodedRows decoded =
        DecodedRows.of(
            DEBEZIUM,
            Stream.of(values.split(" "))
                .map(value -> "{'op':'c','after':{'v':" + value + "}," + SOURCE + "}")
                .toArray(String[]::new));
    assertThat(decoded.types()).containsExactly(entry("v", type));
    assertThat(decoded.rows().stream().map(row -> row.get(1) + Objects.toString(row.get(2), "")))
        .containsExactly(cells.split(" "));
  }

  @Test
  void passesWhatChangesNoRow() {
    assertThat(
            DecodedRows.of(
                    DEBEZIUM,
                    "",
                    " ",
                    "null",
                    "{'schema':null,'payload':null}",
                    "{'ts_ms':1}",
                    "{'schema':{},'payload':{'ts_ms':1}}",
                    "{'status':'END','id':'1','event_count':1}",
                    "{'ddl':'DROP TABLE t'," + SOURCE + "}",
                    "{'op':'m','message':{}}")
                .rows())
        .isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '`',
      textBlock =
          """
          {'id':1,'ts_ms':5,'name':'secret'}; it has no op
          {}; it has no op
          {'op':'x',SOURCE}; its op is none of
          {'op':'c','after':{'id':1}}; it names no table
          {'op':'c','after':null,SOURCE}; no row in after
          {'op':'d','after':{'id':1},SOURCE}; no row in before
          {'op':'c','after':'secret',SOURCE}; its after is not an object
          {'op':'c','after':{'a':1,'a':2},SOURCE}; the field a twice
          {'op':'c','op':'d','after':{'a':1},SOURCE}; the field op twice
          {'op':'u','after':{'a':1},SOURCE}; shop.t has no key
          {'op':'c','after':{'a':'secret\\ud800'},SOURCE}; not valid Unicode
          {'op':'c','after':{'a':secret}}; not valid JSON, near byte
          {'op':'c','after':{'a':'secret; ends too soon
          {'ts_ms':1} {'ts_ms':2}; more than one JSON value
          ['secret']; not a JSON object
          """)
  void refusesWithoutQuotingAValue(String line, String reason) {
    assertThatThrownBy(() -> DecodedRows.of(DEBEZIUM, line.replace("SOURCE", SOURCE)))
        .isInstanceOf(BadEventException.class)
        .hasMessageContaining(reason)
        .hasMessageNotContaining("secret");
  }

  @Test
  void limitsNesting() {
    IntFunction<String> nested =
        depth ->
            "{'op':'c',"
                + SOURCE
                + ",'after':{'a':"
                + "[".repeat(depth - 2)
                + "]".repeat(depth - 2)
                + "}}";
    assertThat(DecodedRows.of(DEBEZIUM, nested.apply(128)).rows()).hasSize(1);
    assertThatThrownBy(() -> DecodedRows.of(DEBEZIUM, nested.apply(129)))
        .hasMessageContaining("nested more than 128 deep");
  }

  @Test
  void readsExtendedJson() {
    DecodedRows decoded =
        DecodedRows.of(
            MONGO,
            mongo(
                "insert",
                "'fullDocument':{'_id':{'$oid':'ab'},'n':{'$numberInt':'1'},'d':1.2345678E7,'m':{'$numberDecimal':'1.10'},'at':{'$date':{'$numberLong':'-1'}},"
                    + "'u':{'$binary':{'base64':'AAAAAAAAAAAAAAAAAAAAAQ==','subType':'04'}},'ts':{'$timestamp':{'t':1,'i':2}}}"),
            mongo(
                "insert",
                "'fullDocument':{'_id':'ab','d':{'$numberDouble':'-Infinity'},'m':{'$numberDecimal':'NaN'},'at':{'$date':'1970-01-01T00:00:01Z'}}"),
            mongo(
                "update",
                "'updateDescription':{'updatedFields':{'n':{'x':1}},'removedFields':['d']}"));
    assertThat(decoded.types().toString())
        .isEqualTo(
            "{_id=string, n=long, d=double, m=decimal(38, 9), at=timestamptz, u=uuid, ts=string}");
    assertThat(decoded.lines())
        .containsExactly(
            "INSERT|ab|1|1.2345678E7|1.100000000|-1000|00000000-0000-0000-0000-000000000001|{\"$timestamp\":{\"t\":1,\"i\":2}}|null",
            "INSERT|ab|null|-Infinity|null|1000000|null|null|{c0=ab, c3=NaN}",
            "UPDATE|ab|null|null|(absent)|(absent)|(absent)|(absent)|{c1={\"x\":1}}");
  }

  @Test
  void takesAGraphsNameAndKindFromItsTopic() {
    byte[] bytes =
        "{\"op\":\"update\",\"schema\":\"Link\",\"key\":{\"_uuid\":5},\"after\":{\"w\":1}}"
            .getBytes(UTF_8);
    ChangeEvent event =
        EventFormat.named("graph-cdc", Optional.empty())
            .decode(new RawMessage(bytes, 0, bytes.length, null, "cdc.transit.edges", false));
    assertThat(event.table()).isEqualTo(new TableName("transit", "edges_Link"));
    assertThat(event.kind()).isEqualTo(ChangeEvent.Kind.PATCH);
    assertThat(event.after().names()).containsExactly("_uuid", "w");
  }

  @Test
  void takesATombstoneForADeleteOnlyWhereCompactionMayHaveRemovedThat() {
    byte[] key =
        "{\"schema\":{\"fields\":[{\"field\":\"day\",\"name\":\"io.debezium.time.Date\"}]},\"payload\":{\"day\":1}}"
            .getBytes(UTF_8);
    EventFormat format = EventFormat.named(DEBEZIUM, Optional.empty());
    assertThat(format.decode(new RawMessage(new byte[0], 0, 0, key, "shop.public.t", false)))
        .isNull();
    ChangeEvent event =
        format.decode(new RawMessage(new byte[0], 0, 0, key, "shop.public.t", true));
    assertThat(event.table()).isEqualTo(new TableName("public", "t"));
    assertThat(event.before().get("day")).isEqualTo(LocalDate.ofEpochDay(1));
  }

  @Test
  void aTombstoneIsOfItsTopicsLastTable() {
    byte[] key = "{\"id\":1}".getBytes(UTF_8);
    byte[] insert =
        "{\"op\":\"c\",\"after\":{\"id\":2},\"source\":{\"db\":\"d\",\"table\":\"t\"}}"
            .getBytes(UTF_8);
    EventFormat format = EventFormat.named(DEBEZIUM, Optional.empty());
    format.decode(new RawMessage(insert, 0, insert.length, null, "orders", false));
    assertThat(format.decode(new RawMessage(new byte[0], 0, 0, key, "orders", true)).table())
        .isEqualTo(new TableName("d", "t"));
  }

  @Test
  void namesVitessTablesByTheirKeyspace() {
    String event = "{'op':'c','after':{'id':1},'source':{'db':'','keyspace':'k','table':'t'}}";
    assertThat(
            EventFormat.named(DEBEZIUM, Optional.empty())
                .decode(RawMessage.of(event.replace('\'', '"')))
                .table())
        .isEqualTo(new TableName("k", "t"));
  }

  @Test
  void unwrapsAnUnsignedBigint() {
    String event =
        "{'schema':{'fields':[{'field':'after','fields':[{'field':'n','type':'int64','parameters':"
            + "{'__debezium.source.column.type':'BIGINT UNSIGNED'}}]}]},"
            + "'payload':{'op':'c','after':{'n':%d},"
            + SOURCE
            + "}}";
    DecodedRows decoded = DecodedRows.of(DEBEZIUM, event.formatted(7), event.formatted(-1));
    assertThat(decoded.types()).containsEntry("n", "decimal(20, 0)");
    assertThat(decoded.rows())
        .map(row -> row.get(1).toString())
        .containsExactly("7", "18446744073709551615");
  }

  @Test
  void readsAVariableScaleDecimalAsItsDeclaredType() {
    assertThat(
            DeclaredTypeReader.read(
                new Fields.JsonText("{\"scale\":2,\"value\":\"AJw=\"}"),
                Types.DecimalType.of(12, 4),
                "base64"))
        .isEqualTo(new BigDecimal("1.56"));
  }

  @Test
  void refusesAvrosJson() {
    for (String event :
        List.of(
            "{'op':'c','after':{'srv.d.t.Value':{'id':1}}," + SOURCE + "}",
            "{'op':'c','source':{'db':'d','table':{'string':'t'}}}")) {
      assertThatThrownBy(() -> DecodedRows.of(DEBEZIUM, event)).hasMessageContaining("Avro");
    }
  }

  private static String mongo(String operation, String rest) {
    return "{'operationType':'"
        + operation
        + "','ns':{'db':'a','coll':'b'},'documentKey':{'_id':{'$oid':'ab'}},"
        + rest
        + "}";
  }
}
