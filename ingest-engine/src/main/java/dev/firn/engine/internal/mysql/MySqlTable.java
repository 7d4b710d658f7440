package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsGeneratedColumns;
import dev.firn.engine.internal.source.SupportsNumberWidening;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/**
 * A table as it is today, with the shapes that the log has had for it since the lake's position.
 *
 * @param layouts in the log's order; the last is today's
 * @param initial by column id, the value of each newer column in the older rows, where that is
 *     known
 * @param loggedCascades whether the log was found to have every cascade since the lake's position
 */
record MySqlTable(
    CatalogTable catalog,
    Fingerprint print,
    List<Layout> layouts,
    Map<Integer, Row> initial,
    boolean loggedCascades)
    implements SourceTable, SupportsGeneratedColumns, SupportsNumberWidening {
  /**
   * The columns of the rows in the log, from a statement on.
   *
   * @param since null for the first
   */
  record Layout(@Nullable Begin since, List<Slot> slots) {}

  /** A logged column, by its place in today's table or -1, and how it was defined then. */
  record Slot(int place, Definition definition) {}

  @Override
  public TableName name() {
    return catalog.name();
  }

  @Override
  public String identity() {
    return Integer.toString(print.generation());
  }

  @Override
  public List<SourceColumn> columns() {
    return IntStream.range(0, width())
        .mapToObj(
            place -> {
              Fingerprint.Column column = print.columns().get(place);
              Definition definition = column.definition();
              CatalogTable.Default byDefault = column(place).byDefault();
              return new SourceColumn(
                  column.id(),
                  column.name(),
                  definition.declared(),
                  definition.icebergType(),
                  definition.nullable(),
                  byDefault == CatalogTable.Default.NONE
                      ? column.added()
                      : byDefault != CatalogTable.Default.NULL);
            })
        .toList();
  }

  @Override
  public Optional<Type> firstNumberType(SourceColumn column) {
    return print.columns().stream()
        .filter(own -> own.id() == column.id())
        .findAny()
        .flatMap(own -> own.definition().firstNumberType());
  }

  @Override
  public List<Integer> key() {
    return print.key();
  }

  @Override
  public List<Integer> inputsOf(SourceColumn column) {
    CatalogTable.Column computed = column(placeOf(column.id()));
    return IntStream.range(0, width())
        .filter(place -> computed.mayRead(column(place)))
        .mapToObj(place -> print.columns().get(place).id())
        .toList();
  }

  @Override
  public Optional<String> whyNotFollowed() {
    return catalog.problem();
  }

  @Override
  public TableFingerprint fingerprint() {
    return new TableFingerprint(print.toJson());
  }

  @Override
  public Drift driftSince(TableFingerprint fingerprint) {
    return print.driftSince(Fingerprint.fromJson(fingerprint.text()), loggedCascades);
  }

  /** A snapshot does not cover the catalog. DDL that leaves no trace there is met in the log. */
  @Override
  public boolean copiesAlike(TableFingerprint fingerprint) {
    return print.equals(Fingerprint.fromJson(fingerprint.text()));
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    Row value = initial.get(output.column().id());
    return value == null
        ? new InitialValue(null, false)
        : MySqlColumnDecoder.decodeOne(column(placeOf(output)).definition(), output, value);
  }

  MySqlTable rewritten(String cause) {
    return new MySqlTable(catalog, print.rewritten(cause), layouts, initial, loggedCascades);
  }

  MySqlTable withLoggedCascades() {
    return new MySqlTable(catalog, print, layouts, initial, true);
  }

  int width() {
    return catalog.columns().size();
  }

  CatalogTable.Column column(int place) {
    return catalog.columns().get(place);
  }

  int placeOf(Projection.Output output) {
    return placeOf(output.column().id());
  }

  private int placeOf(int id) {
    return print.columns().indexOf(print.column(id).orElseThrow());
  }

  /** The places of the key's columns. */
  int[] keyPlaces() {
    return catalog.key().columns().stream().mapToInt(Integer::intValue).toArray();
  }
}
