package dev.firn.events.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RawMessage;
import dev.firn.source.column.ValueText;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.testing.ByteMutations;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Any bytes are an event or a bad event, in every format. What is read is JSON to a parser of trees
 * too, has that parser's strings and whole numbers, and is read alike after a known schema.
 */
class EventFuzzTest {
  private static final String ENVELOPE =
      """
      {"schema":{"fields":[{"field":"after","fields":[{"field":"id","type":"int32","default":1},\
      {"field":"m","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"8"}},\
      {"field":"v","name":"io.debezium.data.VariableScaleDecimal"},{"field":"t","name":"io.debezium.time.MicroTimestamp"},\
      {"field":"z","name":"io.debezium.time.ZonedTimestamp"},{"field":"b","name":"io.debezium.data.Bits"},\
      {"field":"a","type":"array","items":{"name":"io.debezium.time.Date"}}]}]},"payload":{"op":"c","source":{"db":"d","table":"t"},\
      "after":{"id":1,"m":"BOI=","v":{"scale":3,"value":"BQ=="},"t":1750000000000000,"z":"2025-01-01T00:00:00.5Z","b":"AQ==","a":[1,null]}}}\
      """;

  @Test
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void changedEventsAreReadRightOrRefused() {
    ByteMutations.check(seeds(), 4000, EventFuzzTest::check);
  }

  /** Off by default, as Jazzer would instrument every other test in this JVM too. */
  @EnabledIfEnvironmentVariable(named = "JAZZER_FUZZ", matches = "1")
  @MethodSource("seeds")
  @FuzzTest(maxDuration = "60s")
  void anyBytesAreReadRightOrRefused(byte[] bytes) {
    if (bytes != null) {
      check(bytes);
    }
  }

  static List<byte[]> seeds() {
    return Stream.of(
            ENVELOPE,
            "{'op':'c','source':{'schema':'s','table':'t','lsn':5,'ts_ms':9},'after':{'id':12,'s':'é\\n"
                + "','f':1.5e3,'big':123456789012345678901,'j':{'k':[1.0]}}}",
            "{'op':'d','source':{'db':'s','table':'t'},'before':{'id':12,'s':''}}",
            "{'operationType':'insert','ns':{'db':'a','coll':'b'},'wallTime':{'$date':'2025-01-01T00:00:00Z'},'fullDocument':{'_id':{'$oid':'ab'},'n':{'$numberLong':'12'},"
                + "'m':{'$numberDecimal':'1.5E+3'},'at':{'$date':{'$numberLong':'99'}},'b':{'$binary':{'base64':'AQ==','subType':'00'}}}}",
            "{'operationType':'update','ns':{'db':'a','coll':'b'},'documentKey':{'_id':1},'updateDescription':{'updatedFields':{'a.0.b':2,'c':3},'removedFields':['d.e'],"
                + "'truncatedArrays':[{'field':'a','newSize':1}],'disambiguatedPaths':{'a.0.b':['a',0,'b']}}}",
            "{'op':'UPDATE','graph':'g','schema':'S','db_type':'node','key':{'_uuid':1},'before':{'z':2},'after':{'z':9.25}}",
            "{'table':'s.t','key':{'id':7},'op':'insert','time':'2025-01-01T00:00:00Z'}")
        .map(line -> line.replace('\'', '"').getBytes(UTF_8))
        .toList();
  }

  private static void check(byte[] bytes) {
    RawMessage message = RawMessage.of(bytes, 0, bytes.length);
    message.isUnfinished();
    for (String name : EventFormat.NAMES) {
      ChangeEvent event = decode(EventFormat.named(name, Optional.empty()), message);
      if (name.equals("debezium-json")) {
        EventFormat warm = EventFormat.named(name, Optional.empty());
        warm.decode(RawMessage.of(ENVELOPE));
        assertThat(describe(decode(warm, message))).isEqualTo(describe(event));
        decode(warm, new RawMessage(new byte[0], 0, 0, bytes, "a.b", true));
      }
      if (event != null) {
        JsonNode tree = JsonTrees.parse(new String(bytes, UTF_8));
        if (name.equals("debezium-json") && !tree.has("schema") && !tree.has("payload")) {
          assertSame(event.after(), tree.path("after"));
        }
        try {
          DecodedRows.of(name, List.of(message));
        } catch (BadEventException refused) {
          assertThat(refused.table()).contains(event.table());
        }
      }
    }
  }

  private static void assertSame(Fields fields, JsonNode tree) {
    tree.properties()
        .forEach(
            field -> {
              Object value = fields.get(field.getKey());
              if (value != Fields.UNCHANGED
                  && (field.getValue().isTextual() || field.getValue().isIntegralNumber())) {
                assertThat(ValueText.of(value)).isEqualTo(field.getValue().asText());
              }
            });
  }

  private static ChangeEvent decode(EventFormat format, RawMessage message) {
    try {
      return format.decode(message);
    } catch (BadEventException refused) {
      return null;
    }
  }

  private static List<Object> describe(ChangeEvent event) {
    return event == null
        ? List.of()
        : List.of(
            event.table(),
            event.kind(),
            event.row().names(),
            IntStream.range(0, event.row().size()).mapToObj(event.row()::value).toList());
  }
}
