package dev.firn.postgres.internal.catalog;

import static java.util.stream.Collectors.joining;

import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.source.ability.SupportsGeneratedColumns;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.ability.SupportsRedaction;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableLineage;
import dev.firn.source.table.TableName;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** A table as PostgreSQL's catalog has it, without the columns that its publication withholds. */
public record PostgresTable(
    TableName name,
    long oid,
    boolean partitioned,
    List<PostgresColumn> postgresColumns,
    List<Integer> key,
    Optional<CaptureObstacle> whyNotCaptured,
    PostgresFingerprint currentFingerprint,
    ReadScope scope,
    TableAccess access,
    List<TableLineage.Ancestor> ancestors)
    implements SourceTable,
        SupportsLineage,
        SupportsGeneratedColumns,
        SupportsNumberWidening,
        SupportsRedaction,
        SupportsReadLimits {

  @Override
  public String identity() {
    return Long.toString(oid);
  }

  @Override
  public List<SourceColumn> columns() {
    return postgresColumns.stream().map(PostgresColumn::column).toList();
  }

  @Override
  public Optional<String> whyUnavailable() {
    return access.whyDenied().or(access::whyNotDescribed);
  }

  @Override
  public TableLineage lineage() {
    Set<String> identities = new HashSet<>(Set.of(identity()));
    currentFingerprint.storageOids().forEach(partition -> identities.add(partition.toString()));
    return new TableLineage(identities, ancestors);
  }

  @Override
  public List<Integer> inputsOf(SourceColumn column) {
    PostgresColumn.GenerationExpression generated = column(column.id()).generated();
    return generated == null
        ? List.of()
        : generated.inputs().stream().filter(input -> indexOf(input) >= 0).toList();
  }

  @Override
  public Optional<Type> firstNumberType(SourceColumn column) {
    return column(column.id()).type().firstNumberType();
  }

  @Override
  public Optional<String> whyNotRead(TableFingerprint fingerprint) {
    return scope.whyNotRead(
        fingerprint.isEmpty()
            ? PublicationFingerprint.NONE
            : PostgresFingerprint.fromJson(fingerprint).publication());
  }

  @Override
  public boolean mayHoldWithheldValues() {
    return scope.refusal().isPresent() && scope.howToPublish().isPresent();
  }

  @Override
  public Optional<String> withheldSince(TableFingerprint fingerprint) {
    return fingerprint.isEmpty() || !scope.filter().isLimited()
        ? Optional.empty()
        : scope.withheldSince(PostgresFingerprint.fromJson(fingerprint), currentFingerprint);
  }

  @Override
  public boolean withholdsRowsSince(TableFingerprint fingerprint) {
    return !fingerprint.isEmpty()
        && currentFingerprint
            .publication()
            .filtersOtherRowsThan(PostgresFingerprint.fromJson(fingerprint).publication());
  }

  @Override
  public TableFingerprint fingerprint() {
    return currentFingerprint.toJson();
  }

  @Override
  public SchemaDiff diffSince(TableFingerprint fingerprint) {
    return PostgresSchemaDiffer.between(PostgresFingerprint.fromJson(fingerprint), this);
  }

  /**
   * Partition bounds reveal values of a hidden column, so they are left out of the fingerprint. A
   * change of partitions then needs a copy of the whole table.
   */
  @Override
  public SourceTable redacted(Predicate<SourceColumn> hidden) {
    boolean boundsRevealHidden =
        postgresColumns.stream()
            .filter(column -> hidden.test(column.column()))
            .anyMatch(
                column ->
                    currentFingerprint.storage().stream()
                        .anyMatch(part -> column.isNamedIn(part.condition())));
    return boundsRevealHidden
        ? new PostgresTable(
            name,
            oid,
            partitioned,
            postgresColumns,
            key,
            whyNotCaptured,
            currentFingerprint.withoutBounds(),
            scope,
            access,
            ancestors)
        : this;
  }

  @Override
  public boolean isCopyStillValid(TableFingerprint fingerprint) {
    return PostgresSchemaDiffer.isCopyStillValid(PostgresFingerprint.fromJson(fingerprint), this);
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    PostgresColumn source = column(output.column().id());
    String text =
        fingerprint.isEmpty()
            ? source.initialText()
            : initialText(source, PostgresFingerprint.fromJson(fingerprint));
    try {
      return text == null
          ? new InitialValue(null, true)
          : PostgresColumnDecoder.initialValue(source.type(), output, text);
    } catch (IllegalArgumentException defaultOfAnotherType) {
      return new InitialValue(null, false);
    }
  }

  /**
   * A new column's value in the rows that are older than it. A rewrite makes the catalog forget
   * that. The present default is then the best guess, and the engine compares such a column with
   * the source.
   */
  public @Nullable String initialText(PostgresColumn column, PostgresFingerprint old) {
    return column.initialText() == null
            && PostgresSchemaDiffer.wasRewritten(old, currentFingerprint)
        ? column.defaultText()
        : column.initialText();
  }

  /** The index of a column among {@link #postgresColumns}, or -1. */
  public int indexOf(int number) {
    return IntStream.range(0, postgresColumns.size())
        .filter(i -> postgresColumns.get(i).number() == number)
        .findAny()
        .orElse(-1);
  }

  public int[] keyIndexes() {
    return key.stream().mapToInt(this::indexOf).toArray();
  }

  public PostgresColumn column(int number) {
    return postgresColumns.get(indexOf(number));
  }

  /**
   * The WHERE clause for the published rows that meet a condition, which may be empty. Every query
   * that reads rows needs it.
   */
  public String whereClause(String condition) {
    String all =
        Stream.of(scope.filter().rowFilter(), condition)
            .filter(part -> !part.isEmpty())
            .collect(joining(") AND ("));
    return all.isEmpty() ? "" : " WHERE (" + all + ")";
  }

  /** The table for a FROM clause. Children by inheritance are tables of their own. */
  public String fromItem() {
    return (partitioned ? "" : "ONLY ") + PostgresSql.identifier(name);
  }

  public String quotedKeyColumns() {
    return key.stream().map(number -> column(number).quotedName()).collect(joining(", "));
  }
}
