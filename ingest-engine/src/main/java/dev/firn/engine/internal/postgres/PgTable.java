package dev.firn.engine.internal.postgres;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.internal.postgres.values.ColumnDecoder;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Lineage;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.ReadLimits;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsGeneratedColumns;
import dev.firn.engine.internal.source.SupportsLineage;
import dev.firn.engine.internal.source.SupportsNumberWidening;
import dev.firn.engine.internal.source.SupportsRedaction;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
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
record PgTable(
    TableName name,
    long oid,
    boolean partitioned,
    List<PgColumn> pgColumns,
    List<Integer> key,
    Optional<String> whyNotFollowed,
    Fingerprint print,
    ReadScope scope,
    List<Lineage.Ancestor> ancestors)
    implements SourceTable,
        SupportsLineage,
        SupportsGeneratedColumns,
        SupportsNumberWidening,
        SupportsRedaction,
        ReadLimits {

  @Override
  public String identity() {
    return Long.toString(oid);
  }

  @Override
  public List<SourceColumn> columns() {
    return pgColumns.stream().map(PgColumn::column).toList();
  }

  @Override
  public Lineage lineage() {
    Set<String> identities = new HashSet<>(Set.of(identity()));
    print.storageOids().forEach(partition -> identities.add(partition.toString()));
    return new Lineage(identities, ancestors);
  }

  @Override
  public List<Integer> inputsOf(SourceColumn column) {
    PgColumn.Generated generated = column(column.id()).generated();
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
            ? PublicationTrace.NONE
            : Fingerprint.fromJson(fingerprint.text()).publication());
  }

  @Override
  public Optional<String> withheldSince(TableFingerprint fingerprint) {
    return fingerprint.isEmpty() || !scope.part().isLimited()
        ? Optional.empty()
        : scope.withheldSince(Fingerprint.fromJson(fingerprint.text()), print);
  }

  @Override
  public TableFingerprint fingerprint() {
    return new TableFingerprint(print.toJson());
  }

  @Override
  public Drift driftSince(TableFingerprint fingerprint) {
    return Drifts.between(Fingerprint.fromJson(fingerprint.text()), this);
  }

  /**
   * A partition's bounds are values. Without them, a change of partitions costs the whole table.
   */
  @Override
  public SourceTable hiding(Predicate<SourceColumn> hidden) {
    boolean tells =
        pgColumns.stream()
            .filter(column -> hidden.test(column.column()))
            .anyMatch(
                column ->
                    print.storage().stream().anyMatch(part -> column.isNamedIn(part.condition())));
    return tells
        ? new PgTable(
            name,
            oid,
            partitioned,
            pgColumns,
            key,
            whyNotFollowed,
            print.withoutBounds(),
            scope,
            ancestors)
        : this;
  }

  @Override
  public boolean copiesAlike(TableFingerprint fingerprint) {
    return Drifts.copiesAlike(Fingerprint.fromJson(fingerprint.text()), this);
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    PgColumn source = column(output.column().id());
    String text =
        fingerprint.isEmpty()
            ? source.initialText()
            : initialText(source, Fingerprint.fromJson(fingerprint.text()));
    try {
      return text == null
          ? new InitialValue(null, true)
          : ColumnDecoder.decodeOne(source.type(), output, text);
    } catch (IllegalArgumentException defaultOfAnotherType) {
      return new InitialValue(null, false);
    }
  }

  /**
   * A new column's value in the rows that are older than it. A rewrite makes the catalog forget
   * that. The present default is then the best guess, and as the column is doubtful, it will be
   * checked.
   */
  @Nullable String initialText(PgColumn column, Fingerprint old) {
    return column.initialText() == null && Drifts.wasRewritten(old, print)
        ? column.defaultText()
        : column.initialText();
  }

  /** The place of a column among {@link #pgColumns}, or -1. */
  int indexOf(int number) {
    return IntStream.range(0, pgColumns.size())
        .filter(i -> pgColumns.get(i).number() == number)
        .findAny()
        .orElse(-1);
  }

  PgColumn column(int number) {
    return pgColumns.get(indexOf(number));
  }

  /**
   * The WHERE clause for the published rows that meet a condition, which may be empty. Every query
   * that reads rows needs it.
   */
  String where(String condition) {
    String all =
        Stream.of(scope.part().rowFilter(), condition)
            .filter(part -> !part.isEmpty())
            .collect(joining(") AND ("));
    return all.isEmpty() ? "" : " WHERE (" + all + ")";
  }

  /** The table for a FROM clause. Children by inheritance are tables of their own. */
  String relation() {
    return (partitioned ? "" : "ONLY ") + Sql.name(name);
  }

  String keyList() {
    return key.stream().map(number -> column(number).quoted()).collect(joining(", "));
  }
}
