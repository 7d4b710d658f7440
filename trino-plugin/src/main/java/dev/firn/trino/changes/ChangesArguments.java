package dev.firn.trino.changes;

import static io.trino.spi.type.BigintType.BIGINT;
import static io.trino.spi.type.BooleanType.BOOLEAN;
import static io.trino.spi.type.VarcharType.VARCHAR;
import static java.util.Objects.requireNonNull;

import io.airlift.slice.Slice;
import io.trino.spi.block.Block;
import io.trino.spi.connector.SchemaTableName;
import io.trino.spi.function.table.Argument;
import io.trino.spi.function.table.ArgumentSpecification;
import io.trino.spi.function.table.ScalarArgument;
import io.trino.spi.function.table.ScalarArgumentSpecification;
import io.trino.spi.type.ArrayType;
import io.trino.spi.type.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a call of {@code system.changes} asks for. A null means the same as leaving an argument out,
 * so that a model's first run needs no query of its own.
 *
 * @param columns none for all
 */
record ChangesArguments(
    SchemaTableName table,
    @Nullable Long from,
    @Nullable Long to,
    boolean net,
    List<String> columns) {
  // Trino compares these with the upper case of an unquoted name.
  private static final String TABLE = "TABLE_NAME";
  private static final String FROM = "FROM_SNAPSHOT";
  private static final String TO = "TO_SNAPSHOT";
  private static final String NET = "NET";
  private static final String COLUMNS = "COLUMNS";

  static final List<ArgumentSpecification> SPECIFICATION =
      List.of(
          ScalarArgumentSpecification.builder().name(TABLE).type(VARCHAR).build(),
          optional(FROM, BIGINT),
          optional(TO, BIGINT),
          optional(NET, BOOLEAN),
          optional(COLUMNS, new ArrayType(VARCHAR)));

  static ChangesArguments read(Map<String, Argument> arguments) {
    return new ChangesArguments(
        table((Slice) value(arguments, TABLE)),
        (Long) value(arguments, FROM),
        (Long) value(arguments, TO),
        value(arguments, NET) instanceof Boolean net && net,
        value(arguments, COLUMNS) instanceof Block names ? columns(names) : List.of());
  }

  private static SchemaTableName table(@Nullable Slice text) {
    return Optional.ofNullable(text)
        .map(Slice::toStringUtf8)
        .flatMap(QualifiedTableName::parse)
        .orElseThrow(
            () ->
                ChangesErrors.invalid(
                    "table_name takes a schema and a table without a catalog, such as"
                        + " 'public.orders'."))
        .resolve();
  }

  private static List<String> columns(Block array) {
    if (array.getPositionCount() == 0 || array.hasNull()) {
      throw ChangesErrors.invalid(
          "columns takes one or more names, such as ARRAY['id', 'status']. Leave it out for all.");
    }
    List<String> names = new ArrayList<>();
    for (int i = 0; i < array.getPositionCount(); i++) {
      names.add(VARCHAR.getSlice(array, i).toStringUtf8());
    }
    return names;
  }

  private static @Nullable Object value(Map<String, Argument> arguments, String name) {
    return ((ScalarArgument) requireNonNull(arguments.get(name))).getValue();
  }

  private static ArgumentSpecification optional(String name, Type type) {
    return ScalarArgumentSpecification.builder().name(name).type(type).defaultValue(null).build();
  }
}
