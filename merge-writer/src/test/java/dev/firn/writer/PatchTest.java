package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.JsonPatch;
import dev.firn.columnar.batch.JsonPatcher;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange.Patched;
import dev.firn.writer.fixtures.TestChange.Rescued;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PatchTest {
  private static final Schema DOCUMENTS =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "body", Types.StringType.get()),
          optional(3, "count", Types.LongType.get()));
  private static final TableSpec SPEC = TableFixture.keyedByFirst(DOCUMENTS);
  private static final Patched SET_A = new Patched(JsonPatch.set(List.of("a"), "1"));

  @TempDir Path folder;

  @Test
  void whatIsNotPatchedKeepsItsTextAndOrder() {
    String kept = "{ \"z\" : 1.10, \"s\":\"\\u00e9\\\"}\" }";
    assertThat(
            JsonPatcher.patched(
                "{\"n\":1E+400,\"k\":"
                    + kept
                    + ",\"gone\":0,\"l\":[-0.0, \"\\/\", 3],\"e\":9007199254740993}",
                List.of(
                    JsonPatch.remove(List.of("gone")),
                    JsonPatch.truncate(List.of("l"), 2),
                    JsonPatch.set(List.of("l", "4", "0"), "2.50"),
                    JsonPatch.set(List.of("a.b", "c"), "[]"))))
        .contains(
            "{\"n\":1E+400,\"k\":"
                + kept
                + ",\"l\":[-0.0,\"\\/\",null,null,{\"0\":2.50}],\"e\":9007199254740993,\"a.b\":{\"c\":[]}}");
  }

  @Test
  void takingAwayWhatIsNotThereChangesNothing() {
    List<JsonPatch> patches =
        List.of(JsonPatch.remove(List.of("a", "b")), JsonPatch.truncate(List.of(), 1));
    for (String earlier : Arrays.asList(null, "plain words", "{broken", "[1]", "{\"a\": 1}")) {
      assertThat(JsonPatcher.patched(earlier, patches)).isEmpty();
    }
  }

  @Test
  void anIndexThatMongoDbWouldRefuseIsNotPaddedTo() {
    assertThatThrownBy(
            () -> JsonPatcher.patched("[]", List.of(JsonPatch.set(List.of("999999999"), "1"))))
        .isInstanceOf(MissingRowException.class)
        .hasMessageContaining("element 999999999");
  }

  @Test
  void aColumnThatHoldsNoTextIsPatchedInItsRescuedText() {
    try (TableFixture lake = new TableFixture(folder, DOCUMENTS, 3)) {
      lake.commit(SPEC, insert(1L, "{}", null));
      lake.commit(SPEC, update(1L, SET_A, SET_A));
      lake.commit(SPEC, update(1L, ABSENT, new Patched(JsonPatch.set(List.of("b"), "2"))));
      lake.assertRows(row(1L, "{\"a\":1}", new Rescued(null, "{\"a\":1,\"b\":2}")));
    }
  }

  @Test
  void aPatchNeedsItsRow() {
    try (TableFixture lake = new TableFixture(folder, DOCUMENTS, 3)) {
      assertThatThrownBy(() -> lake.commit(SPEC, update(1L, SET_A, 5L)))
          .isInstanceOf(MissingRowException.class);
    }
  }

  @Test
  void aTableOfEventsKeepsThePatchesThemselves() {
    List<NestedField> fields = new ArrayList<>(DOCUMENTS.columns());
    FirnColumns.EVENT_COLUMNS.forEach(
        column -> fields.add(optional(1 + fields.size(), column.name(), column.type())));
    Schema schema = TypeUtil.assignIncreasingFreshIds(new Schema(fields));
    try (TableFixture lake = new TableFixture(folder, schema, 3)) {
      Patched patches =
          new Patched(
              JsonPatch.set(List.of("a\"", "0"), "1.0"),
              JsonPatch.remove(List.of("b")),
              JsonPatch.truncate(List.of(), 2));
      lake.commit(
          new TableSpec(schema, List.of(), List.of(), Set.of(), Map.of()),
          update(1L, patches, ABSENT));
      List<Object> event = lake.rows(Expressions.alwaysTrue()).get(0);
      assertThat(event.get(1))
          .isEqualTo(
              new Rescued(
                  null,
                  "{\"$patch\":[{\"set\":[\"a\\\"\",\"0\"],\"value\":1.0},{\"remove\":[\"b\"]},{\"truncate\":[],\"size\":2}]}"));
      assertThat(event.get(6)).isEqualTo(List.of("count"));
    }
  }
}
