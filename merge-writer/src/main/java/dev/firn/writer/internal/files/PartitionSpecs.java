package dev.firn.writer.internal.files;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.writer.spec.TableSpec.Partitioning;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionField;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.PartitionSpecParser;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.JsonUtil;
import org.jspecify.annotations.Nullable;

/** Finds or makes the partition spec for a list of transforms. */
public final class PartitionSpecs {
  private PartitionSpecs() {}

  /** One of the table's specs if it has these transforms, else the one that it would add next. */
  static PartitionSpec findOrCreate(TableMetadata table, Schema schema, List<Partitioning> wanted) {
    requireFreeNames(table, schema);
    ObjectNode json = JsonUtil.mapper().createObjectNode();
    ArrayNode fields = json.put("spec-id", 0).putArray("fields");
    int lastFieldId = table.lastAssignedPartitionId();
    for (Partitioning partitioning : wanted) {
      String transform = partitioning.transform().toString();
      // A partition field keeps its id, and if it can its name, in every spec that has it.
      PartitionField known =
          Stream.concat(Stream.of(table.spec()), table.specs().stream())
              .flatMap(spec -> spec.fields().stream())
              .filter(field -> field.sourceId() == partitioning.fieldId())
              .filter(field -> field.transform().toString().equals(transform))
              .findFirst()
              .orElse(null);
      fields
          .addObject()
          .put("name", name(schema, partitioning, known))
          .put("transform", transform)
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

  /**
   * Iceberg writes null for a partition value whose column is gone, and then refuses to scan a data
   * file whose deletes seem to be in another partition.
   */
  public static void requireSources(Table table, int specId) {
    for (PartitionField field : requireNonNull(table.specs().get(specId)).fields()) {
      if (!field.transform().isVoid() && table.schema().findField(field.sourceId()) == null) {
        throw new FirnException.NeedsDecision(
            "Files of %s are partitioned by %s, whose column is dropped, and Iceberg cannot change such files. Nothing was committed. To copy the table again: firn recopy %s"
                .formatted(table.name(), field.name(), table.name()));
      }
    }
  }

  /** Iceberg binds every spec that a table ever had to its current schema, and checks the names. */
  private static void requireFreeNames(TableMetadata table, Schema schema) {
    for (PartitionSpec spec : table.specs()) {
      for (PartitionField field : spec.fields()) {
        NestedField namesake = schema.findField(field.name());
        NestedField source = schema.findField(field.sourceId());
        if (namesake != null && source != null && namesake.fieldId() != source.fieldId()) {
          throw new FirnException.NeedsDecision(
              "Iceberg cannot give a column the name %s, which belongs to a partition field of the column %s. Nothing was changed. Rename the column, or drop the table from the lake to have it copied afresh."
                  .formatted(field.name(), source.name()));
        }
      }
    }
  }

  private static String name(
      Schema schema, Partitioning partitioning, @Nullable PartitionField known) {
    String column = schema.findField(partitioning.fieldId()).name();

    if (known != null && schema.findField(known.name()) == null) {
      return known.name();
    }
    if (partitioning.transform().isIdentity()) {
      return column;
    }
    String name = column + "_" + partitioning.transform().toString().replaceAll("\\W+", "");
    while (schema.findField(name) != null) {
      name += "_";
    }
    return name;
  }
}
