package dev.firn.trino.changes;

import static io.trino.spi.StandardErrorCode.CONFIGURATION_INVALID;
import static io.trino.spi.StandardErrorCode.NOT_SUPPORTED;
import static java.util.stream.Collectors.toSet;

import io.trino.spi.TrinoException;
import io.trino.spi.connector.ColumnSchema;
import io.trino.spi.connector.ConnectorAccessControl;
import io.trino.spi.connector.SchemaTableName;
import io.trino.spi.security.AccessDeniedException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * Decides who may read a table's changes. The function reads files with the catalog's own
 * credentials, and Trino applies no table rule, row filter or column mask to a function's rows.
 *
 * <p>The rules of the Iceberg catalog cannot be seen from here, so a table must be on a list that
 * an administrator keeps. Trino's rules for the table's name in this catalog can be seen, and must
 * allow it too. A filter or mask cannot be applied, so it denies the call.
 */
final class ChangesAccess {
  private static final String PREFIX = "firn.changes.";
  private static final String ALLOWED_TABLES = "allowed-tables";
  private static final String PROPERTY = PREFIX + ALLOWED_TABLES;

  private final List<QualifiedTableName> allowed;

  /** Takes the catalog's properties for the function, without their prefix. */
  ChangesAccess(Map<String, String> properties) {
    for (String key : properties.keySet()) {
      if (!key.equals(ALLOWED_TABLES)) {
        throw new TrinoException(
            CONFIGURATION_INVALID,
            "The property %s%s is unknown. system.changes has only %s."
                .formatted(PREFIX, key, PROPERTY));
      }
    }
    String tables = properties.getOrDefault(ALLOWED_TABLES, "");
    this.allowed = tables.isBlank() ? List.of() : parse(tables);
  }

  /** Call it before looking for the table, so that the answer does not show whether it exists. */
  @SuppressWarnings("NullAway") // The access control that Trino gives a function takes no context.
  void checkTable(ConnectorAccessControl trino, SchemaTableName table) {
    if (allowed.stream().noneMatch(name -> name.matches(table))) {
      throw new AccessDeniedException(
          "Cannot read the changes of %s. An administrator can add it to %s in this catalog's properties."
              .formatted(table, PROPERTY));
    }
    checkSelect(trino, table, List.of());
    if (applies(() -> !trino.getRowFilters(null, table).isEmpty())) {
      throw new AccessDeniedException(
          "Cannot read the changes of %s, which has a row filter for this user.".formatted(table));
    }
  }

  @SuppressWarnings("NullAway")
  void checkColumns(
      ConnectorAccessControl trino, SchemaTableName table, List<ColumnSchema> columns) {
    checkSelect(trino, table, columns);
    if (applies(() -> !trino.getColumnMasks(null, table, columns).isEmpty())) {
      throw new AccessDeniedException(
          "Cannot read the changes of %s, which has a column mask for this user. Name the other columns in the argument columns."
              .formatted(table));
    }
  }

  @SuppressWarnings("NullAway")
  private static void checkSelect(
      ConnectorAccessControl trino, SchemaTableName table, List<ColumnSchema> columns) {
    trino.checkCanSelectFromColumns(
        null,
        table,
        Optional.empty(),
        columns.stream().map(ColumnSchema::getName).collect(toSet()));
  }

  private static List<QualifiedTableName> parse(String tables) {
    return QualifiedTableName.parseList(tables)
        .filter(names -> names.stream().noneMatch(QualifiedTableName::hasPartialWildcard))
        .orElseThrow(
            () ->
                new TrinoException(
                    CONFIGURATION_INVALID,
                    PROPERTY
                        + " takes names such as public.orders, with commas between them."
                        + " A * stands for a whole schema or table name, as in public.*"));
  }

  /** Where there is a filter or mask, Trino throws instead of showing it to a function. */
  private static boolean applies(BooleanSupplier found) {
    try {
      return found.getAsBoolean();
    } catch (TrinoException e) {
      if (e.getErrorCode().equals(NOT_SUPPORTED.toErrorCode())) {
        return true;
      }
      throw e;
    }
  }
}
