package dev.firn.engine.internal.source;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** A table as its source described it at one moment. */
public interface SourceTable {
  TableName name();

  /** Tells this table from another that has had, or will have, its name. */
  String identity();

  default Lineage lineage() {
    return Lineage.UNKNOWN;
  }

  List<SourceColumn> columns();

  /** The ids of the columns from which the source computes a column. */
  default List<Integer> inputsOf(SourceColumn column) {
    return List.of();
  }

  /**
   * The type to start with, for a column whose numbers may not all fit one type of Iceberg's. The
   * source must write them as whatever type of number its projection has, and rescue those that do
   * not fit as a {@code RescuedNumber}.
   */
  default Optional<Type> firstNumberType(SourceColumn column) {
    return Optional.empty();
  }

  /** Whether the columns are only those that have been met so far. */
  default boolean mayHaveMoreColumns() {
    return false;
  }

  /** Where columns are met one by one: whether this one came after the first that a rule hides. */
  default boolean cameAfterHidden(SourceColumn column) {
    return false;
  }

  /** Whether the log may begin after some rows came to be, and so update rows that it never had. */
  default boolean mayLackRows() {
    return false;
  }

  /** Whether an update of some columns of a row that it lacks stops the table all the same. */
  default boolean needsKnownValues() {
    return false;
  }

  /** The ids of the columns by which the log identifies a row. None means the whole row. */
  List<Integer> key();

  /** Whether a column is in the key as part of a shard key. A row may have no value for it. */
  default boolean isInShardKey(SourceColumn column) {
    return false;
  }

  /** Why the log cannot follow the table, with the fix. Such a table can only be copied. */
  Optional<String> whyNotFollowed();

  /** Everything whose change the log would not tell. It holds no value of any row. */
  String fingerprint();

  /** What has happened to the table, behind the log's back, since it had that fingerprint. */
  Drift driftSince(String fingerprint);

  /** This table, with nothing in its fingerprint that tells of the values of some columns. */
  default SourceTable hiding(Predicate<SourceColumn> hidden) {
    return this;
  }

  /** Whether a copy that began under that fingerprint has read what its snapshot holds. */
  boolean copiesAlike(String fingerprint);

  /**
   * The value that a column added since that fingerprint has in the rows that were there before.
   */
  InitialValue initialValue(Projection.Output output, String fingerprint);

  /**
   * A value in Iceberg's internal form.
   *
   * @param exact false if the output's type cannot hold the source's value
   */
  record InitialValue(@Nullable Object value, boolean exact) {}
}
