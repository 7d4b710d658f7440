package dev.firn.postgres.internal.catalog;

import static java.util.stream.Collectors.joining;

import dev.firn.postgres.internal.catalog.PostgresFingerprint.Column;
import dev.firn.postgres.internal.catalog.PostgresFingerprint.Storage;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Compares a table's stored fingerprint with the current one, to find what may have changed its
 * rows without events in the log.
 *
 * <p>The catalog keeps no history, so it often cannot tell a harmless change from a harmful one:
 * {@code TYPE bigint} from {@code TYPE bigint USING n * 10}, or a new enum label from a renamed
 * one. Such columns are reported as doubtful, which makes the engine compare their values with the
 * source. The usual migrations, which do not rewrite the table, and vacuuming, which changes no
 * column, need no comparison.
 */
final class PostgresSchemaDiffer {
  private static final Set<PostgresType.Kind> PLAIN_TEXT =
      Set.of(PostgresType.Kind.TEXT, PostgresType.Kind.VARCHAR);

  private static final Pattern HASH_TEST =
      Pattern.compile("satisfies_hash_partition\\('(\\d+)'::oid");

  private PostgresSchemaDiffer() {}

  static SchemaDiff between(PostgresFingerprint old, PostgresTable table) {
    PostgresFingerprint now = table.currentFingerprint();
    if (old.equals(now)) {
      return SchemaDiff.NONE;
    }
    if (old.oid() != now.oid()) {
      return SchemaDiff.needsRecopy("another table has taken its name");
    }
    if (!old.key().equals(now.key())) {
      return SchemaDiff.needsRecopy("its key has changed");
    }
    if (old.publicationMembership() != now.publicationMembership()) {
      return SchemaDiff.needsRecopy("it was not in the publication all the time");
    }
    if (now.columns().stream()
        .anyMatch(
            c -> old.column(c.number()).filter(o -> o.generated() != c.generated()).isPresent())) {
      return SchemaDiff.needsRecopy("a column is no longer generated");
    }
    Set<Integer> doubtful = columnsToCompare(old, table);
    Optional<SchemaDiff.RowFilter> stale =
        table.partitioned() ? staleRows(old, table) : Optional.empty();
    boolean sameNames =
        old.columns().stream()
            .allMatch(o -> now.column(o.number()).map(c -> c.name().equals(o.name())).orElse(true));
    if (stale.isPresent() && !sameNames) {
      return SchemaDiff.needsRecopy(
          "its partitions and the names of its columns have both changed");
    }
    boolean columnsChanged =
        old.lastColumnNumber() != now.lastColumnNumber()
            || !columnSignatures(old).equals(columnSignatures(now));
    return new SchemaDiff(
        Optional.empty(),
        columnsChanged || !doubtful.isEmpty() || stale.isPresent(),
        doubtful,
        stale);
  }

  /**
   * Whether a copy that started under the old fingerprint read what it meant to read. A snapshot
   * does not cover the catalog: a table that was rewritten since reads as empty, and a name may now
   * mean another column. A partition that has gone is missing from the ranges that were read
   * afterwards. New columns and partitions do no harm: the copy leaves them out, and the next
   * comparison of fingerprints finds them.
   */
  static boolean isCopyStillValid(PostgresFingerprint old, PostgresTable table) {
    PostgresFingerprint now = table.currentFingerprint();
    return old.oid() == now.oid()
        && old.publication().filterOid() == now.publication().filterOid()
        && without(old.storage(), now.storage()).isEmpty()
        && old.columns().stream()
            .allMatch(
                o -> now.column(o.number()).filter(c -> c.xmin().equals(o.xmin())).isPresent());
  }

  /**
   * Whether the table or a partition has new files. Columns that were added meanwhile must then be
   * compared.
   */
  static boolean wasRewritten(PostgresFingerprint old, PostgresFingerprint now) {
    return now.storage().stream()
        .anyMatch(
            s ->
                old.storage().stream()
                    .anyMatch(o -> o.oid() == s.oid() && o.fileNode() != s.fileNode()));
  }

  private static Set<Integer> columnsToCompare(PostgresFingerprint old, PostgresTable table) {
    PostgresFingerprint now = table.currentFingerprint();
    boolean rewritten = wasRewritten(old, now);
    // If columns were both added and dropped, only their names tell which ones a row in the log
    // had.
    boolean dropped =
        old.lastColumnNumber() - old.columns().size()
            != now.lastColumnNumber() - now.columns().size();
    boolean repartitioned = !old.storageOids().equals(now.storageOids());
    Set<Integer> doubtful =
        new TreeSet<>(old.keyConstraintOid() == now.keyConstraintOid() ? List.of() : now.key());
    for (Column column : now.columns()) {
      Column before = old.column(column.number()).orElse(null);
      boolean doubt =
          before == null
              ? rewritten || dropped || repartitioned || !column.definitionDigest().isEmpty()
              : ((rewritten || mayBeMismatched(column, old, now))
                      && !before.xmin().equals(column.xmin()))
                  || !before.definitionDigest().equals(column.definitionDigest())
                  || !haveSameText(before.type(), column.type());
      if (doubt) {
        doubtful.add(column.number());
      }
    }
    // A rewritten partition is read again anyway.
    boolean missedChanges =
        now.publication()
            .mayHaveMissedChangesSince(old.publication(), rewritten && !table.partitioned());
    // The same keys may now belong to other rows, which only the rest of each row can show.
    if (missedChanges || now.key().stream().anyMatch(doubtful::contains)) {
      now.columns().forEach(column -> doubtful.add(column.number()));
    }
    return doubtful;
  }

  /**
   * Whether an old column cannot be found in a Relation message by counting: a column before it was
   * dropped, and one after it was added or dropped. See {@code RelationColumnMatcher}.
   */
  private static boolean mayBeMismatched(
      Column column, PostgresFingerprint old, PostgresFingerprint now) {
    List<Integer> dropped =
        old.columns().stream()
            .map(Column::number)
            .filter(number -> now.column(number).isEmpty())
            .toList();
    return dropped.stream().anyMatch(number -> number < column.number())
        && (now.lastColumnNumber() > old.lastColumnNumber()
            || dropped.stream().anyMatch(number -> number > column.number()));
  }

  private static boolean haveSameText(long before, long after) {
    return before == after
        || (PLAIN_TEXT.contains(PostgresType.Kind.of(before))
            && PLAIN_TEXT.contains(PostgresType.Kind.of(after)));
  }

  /**
   * A filter for the rows of the partitions that were attached, detached, truncated or attached
   * again.
   */
  private static Optional<SchemaDiff.RowFilter> staleRows(
      PostgresFingerprint old, PostgresTable table) {
    List<Storage> removed = without(old.storage(), table.currentFingerprint().storage());
    List<Storage> added = without(table.currentFingerprint().storage(), old.storage());
    if (removed.isEmpty() && added.isEmpty()) {
      return Optional.empty();
    }
    String condition =
        Stream.concat(removed.stream(), added.stream())
            .map(s -> "(" + withoutDroppedParents(s.condition(), table.currentFingerprint()) + ")")
            .distinct()
            .collect(joining(" OR "));
    List<Integer> columns =
        table.postgresColumns().stream()
            .filter(c -> c.isNamedIn(condition))
            .map(PostgresColumn::number)
            .toList();
    return Optional.of(
        new SchemaDiff.RowFilter(new RowCondition(condition), columns, removed.isEmpty()));
  }

  /**
   * A hash partition's condition names its parent, and fails once that is dropped. Such a test
   * becomes one that takes the same arguments and always passes: reading too many rows again is
   * safe.
   */
  private static String withoutDroppedParents(String condition, PostgresFingerprint now) {
    return HASH_TEST
        .matcher(condition)
        .replaceAll(
            test ->
                now.storage().stream().anyMatch(s -> s.condition().contains(test.group()))
                    ? "$0"
                    : "0 <= pg_catalog.num_nulls($1");
  }

  /**
   * The partitions of the first list that the second lacks. Conditions are not compared, because
   * the default partition's condition changes with its siblings while its rows do not.
   */
  private static List<Storage> without(List<Storage> all, List<Storage> others) {
    Function<Storage, String> identity = s -> s.oid() + " " + s.fileNode() + " " + s.attachment();
    Set<String> known = others.stream().map(identity).collect(Collectors.toSet());
    return all.stream().filter(s -> !known.contains(identity.apply(s))).toList();
  }

  private static List<String> columnSignatures(PostgresFingerprint fingerprint) {
    return fingerprint.columns().stream()
        .map(c -> c.number() + " " + c.type() + " " + c.name())
        .toList();
  }
}
