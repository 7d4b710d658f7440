package dev.firn.mysql.internal.catalog;

import static java.util.stream.Collectors.joining;

import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.MySqlColumnDecoder;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.ability.SupportsGeneratedColumns;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/**
 * A table as it is today, with each list of columns that its rows in the binlog have had since the
 * lake's position.
 *
 * @param layouts in the log's order; the last is today's
 * @param initialValues by column id, the value of each newer column in the older rows, where that
 *     is known
 * @param loggedCascades whether the log was found to have every cascade since the lake's position
 */
public record MySqlTable(
    InformationSchemaTable catalog,
    MySqlFingerprint currentFingerprint,
    List<RowLayout> layouts,
    Map<Integer, TextRow> initialValues,
    boolean loggedCascades)
    implements SourceTable, SupportsGeneratedColumns, SupportsNumberWidening {
  /**
   * The columns of the rows in the log, from a statement on.
   *
   * @param since the transaction of that statement; null for the first layout
   */
  public record RowLayout(@Nullable BinlogTransaction since, List<LoggedColumn> columns) {}

  /**
   * A logged column, by its index in today's table or -1 if it was dropped, and how it was defined
   * then.
   */
  public record LoggedColumn(int index, ColumnDefinition definition) {}

  @Override
  public TableName name() {
    return catalog.name();
  }

  @Override
  public String identity() {
    return Integer.toString(currentFingerprint.generation());
  }

  @Override
  public List<SourceColumn> columns() {
    return IntStream.range(0, columnCount())
        .mapToObj(
            index -> {
              MySqlFingerprint.Column column = currentFingerprint.columns().get(index);
              ColumnDefinition definition = column.definition();
              InformationSchemaTable.DefaultKind defaultKind = column(index).defaultKind();
              return new SourceColumn(
                  column.id(),
                  column.name(),
                  definition.declaredType(),
                  definition.icebergType(),
                  definition.nullable(),
                  defaultKind == InformationSchemaTable.DefaultKind.NONE
                      ? column.added()
                      : defaultKind != InformationSchemaTable.DefaultKind.NULL);
            })
        .toList();
  }

  @Override
  public Optional<Type> firstNumberType(SourceColumn column) {
    return currentFingerprint
        .column(column.id())
        .flatMap(found -> found.definition().firstNumberType());
  }

  @Override
  public List<Integer> key() {
    return currentFingerprint.key();
  }

  @Override
  public List<Integer> inputsOf(SourceColumn column) {
    InformationSchemaTable.Column computed = column(indexOf(column.id()));
    return IntStream.range(0, columnCount())
        .filter(index -> computed.mayRead(column(index)))
        .mapToObj(index -> currentFingerprint.columns().get(index).id())
        .toList();
  }

  @Override
  public Optional<CaptureObstacle> whyNotCaptured() {
    return catalog.problem();
  }

  @Override
  public TableFingerprint fingerprint() {
    return currentFingerprint.toJson();
  }

  @Override
  public SchemaDiff diffSince(TableFingerprint fingerprint) {
    return currentFingerprint.driftSince(MySqlFingerprint.fromJson(fingerprint), loggedCascades);
  }

  /**
   * A snapshot does not cover the catalog, so any change of definition invalidates a copy. DDL that
   * leaves no trace in the catalog is found in the binlog.
   */
  @Override
  public boolean isCopyStillValid(TableFingerprint fingerprint) {
    return currentFingerprint.equals(MySqlFingerprint.fromJson(fingerprint));
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    TextRow value = initialValues.get(output.column().id());
    return value == null
        ? new InitialValue(null, false)
        : MySqlColumnDecoder.initialValue(column(indexOf(output)).definition(), output, value);
  }

  MySqlTable rewritten(String cause) {
    return new MySqlTable(
        catalog, currentFingerprint.rewritten(cause), layouts, initialValues, loggedCascades);
  }

  MySqlTable withLoggedCascades() {
    return new MySqlTable(catalog, currentFingerprint, layouts, initialValues, true);
  }

  public int columnCount() {
    return catalog.columns().size();
  }

  public InformationSchemaTable.Column column(int index) {
    return catalog.columns().get(index);
  }

  public int indexOf(Projection.Output output) {
    return indexOf(output.column().id());
  }

  private int indexOf(int id) {
    return currentFingerprint.columns().indexOf(currentFingerprint.column(id).orElseThrow());
  }

  /** The names of some columns, as a list for SQL. */
  public String quotedNames(int[] indexes) {
    return Arrays.stream(indexes)
        .mapToObj(index -> column(index).quotedName())
        .collect(joining(", "));
  }

  /** The indexes of the key's columns. */
  public int[] keyIndexes() {
    return catalog.key().columns().stream().mapToInt(Integer::intValue).toArray();
  }
}
