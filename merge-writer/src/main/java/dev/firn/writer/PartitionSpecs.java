package dev.firn.writer;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionField;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.PartitionSpecParser;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.JsonUtil;
import org.jspecify.annotations.Nullable;

/** Finds or makes the partition spec for a list of transforms. */
final class PartitionSpecs {
  private PartitionSpecs() {}

  /** One of the table's specs if it has these transforms, else the one that it would add next. */
  static PartitionSpec fit(
      TableMetadata table, Schema schema, List<TableShape.Partitioning> wanted) {
    ObjectNode json = JsonUtil.mapper().createObjectNode();
    ArrayNode fields = json.put("spec-id", 0).putArray("fields");
    int lastFieldId = table.lastAssignedPartitionId();
    for (TableShape.Partitioning partitioning : wanted) {
      // A partition field keeps its id, and if it can its name, in every spec that has it.
      PartitionField known =
          Stream.concat(Stream.of(table.spec()), table.specs().stream())
              .flatMap(spec -> spec.fields().stream())
              .filter(field -> field.sourceId() == partitioning.fieldId())
              .filter(
                  field -> field.transform().toString().equals(partitioning.transform().toString()))
              .findFirst()
              .orElse(null);
      fields
          .addObject()
          .put("name", name(schema, partitioning, known))
          .put("transform", partitioning.transform().toString())
          .put("source-id", partitioning.fieldId())
          .put("field-id", known == null ? ++lastFieldId : known.fieldId());
    }
    PartitionSpec candidate = PartitionSpecParser.fromJson(schema, json);
    int specId =
        table.specs().stream()
            .filter(candidate::compatibleWith)
            .mapToInt(PartitionSpec::specId)
            .findFirst()
            .orElse(Collections.max(table.specsById().keySet()) + 1);
    return PartitionSpecParser.fromJson(schema, json.put("spec-id", specId));
  }

  private static String name(
      Schema schema, TableShape.Partitioning partitioning, @Nullable PartitionField known) {
    String column = schema.findField(partitioning.fieldId()).name();
    boolean identity = partitioning.transform().isIdentity();
    if (known != null && schema.findField(known.name()) == null) {
      return known.name();
    }
    if (identity) {
      return column;
    }
    String name = column + "_" + partitioning.transform().toString().replaceAll("\\W+", "");
    while (schema.findField(name) != null) {
      name += "_";
    }
    return name;
  }
}
