package dev.firn.catalog.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;

/**
 * Remembers the ids and names of dropped and renamed columns when expiry removes the schemas that
 * had them. Old files still hold their values, which a rule may come to hide.
 */
public final class FormerColumns {
  public static final String PROPERTY = "firn.former-columns";

  private FormerColumns() {}

  /** The table's schemas, and for each remembered column a schema of it alone, typed as text. */
  public static Stream<Schema> allSchemas(Table table) {
    return Stream.concat(
        table.schemas().values().stream(), stored(table.properties()).map(FormerColumns::toSchema));
  }

  /** The property for a commit that removes these schemas, if it is needed. */
  public static Map<String, String> toProperties(TableMetadata table, Collection<Schema> removed) {
    Set<String> columns = new TreeSet<>();
    removed.stream().flatMap(FormerColumns::columnsOf).forEach(columns::add);
    columnsOf(table.schema()).forEach(columns::remove);
    stored(table.properties()).forEach(columns::add);
    return columns.isEmpty() ? Map.of() : Map.of(PROPERTY, String.join(",", columns));
  }

  private static Stream<String> stored(Map<String, String> properties) {
    return Stream.ofNullable(properties.get(PROPERTY))
        .flatMap(text -> Arrays.stream(text.split(",", -1)));
  }

  private static Stream<String> columnsOf(Schema schema) {
    return schema.columns().stream()
        .map(field -> field.fieldId() + ":" + URLEncoder.encode(field.name(), UTF_8));
  }

  private static Schema toSchema(String column) {
    String[] parts = column.split(":", 2);
    return new Schema(
        Types.NestedField.optional(
            Integer.parseInt(parts[0]),
            URLDecoder.decode(parts[1], UTF_8),
            Types.StringType.get()));
  }
}
