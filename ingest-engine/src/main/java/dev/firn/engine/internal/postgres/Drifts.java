package dev.firn.engine.internal.postgres;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.RowCondition;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Works out from two fingerprints what may have happened to a table's rows without the log telling.
 *
 * <p>The catalog keeps no history, so it often cannot tell a harmless change from a harmful one:
 * {@code TYPE bigint} from {@code TYPE bigint USING n * 10}, or a new enum label from a renamed
 * one. Such columns are reported as doubtful, and the engine compares their values. The usual
 * migrations, which do not rewrite the table, and vacuuming, which changes no column, leave no
 * doubt.
 */
final class Drifts {
  private static final Set<PgType.Kind> PLAIN_TEXT = Set.of(PgType.Kind.TEXT, PgType.Kind.VARCHAR);

  private static final Pattern HASH_TEST =
      Pattern.compile("satisfies_hash_partition\\('(\\d+)'::oid");

  private Drifts() {}

  static Drift between(Fingerprint old, PgTable table) {
    Fingerprint now = table.print();
    if (old.equals(now)) {
      return Drift.NONE;
    }
    if (old.oid() != now.oid()) {
      return Drift.needsRecopy("another table has taken its name");
    }
    if (!old.key().equals(now.key())) {
      return Drift.needsRecopy("its key has changed");
    }
    if (old.membership() != now.membership()) {
      return Drift.needsRecopy("it was not in the publication all the time");
    }
    if (now.columns().stream()
        .anyMatch(
            c -> old.column(c.number()).filter(o -> o.generated() != c.generated()).isPresent())) {
      return Drift.needsRecopy("a column is no longer generated");
    }
    Set<Integer> doubtful = doubtful(old, table);
    Optional<Drift.RowFilter> stale =
        table.partitioned() ? staleRows(old, table) : Optional.empty();
    boolean sameNames =
        old.columns().stream()
            .allMatch(o -> now.column(o.number()).map(c -> c.name().equals(o.name())).orElse(true));
    if (stale.isPresent() && !sameNames) {
      return Drift.needsRecopy("its partitions and the names of its columns have both changed");
    }
    boolean reshaped = old.lastNumber() != now.lastNumber() || !shape(old).equals(shape(now));
    return new Drift(
        Optional.empty(), reshaped || !doubtful.isEmpty() || stale.isPresent(), doubtful, stale);
  }

  /**
   * A snapshot does not cover the catalog: a table that was rewritten since reads as empty, and a
   * name may now mean another column. New columns and changed partitions do no harm, as they show
   * as drift.
   */
  static boolean copiesAlike(Fingerprint old, PgTable table) {
    Fingerprint now = table.print();
    return old.oid() == now.oid()
        && old.publication().limit() == now.publication().limit()
        && (table.partitioned() || old.storage().equals(now.storage()))
        && old.columns().stream()
            .allMatch(
                o ->
                    now.column(o.number())
                        .filter(c -> c.version().equals(o.version()))
                        .isPresent());
  }

  /** Whether the table or a partition has new files. Columns added meanwhile are then doubtful. */
  static boolean wasRewritten(Fingerprint old, Fingerprint now) {
    return now.storage().stream()
        .anyMatch(
            s -> old.storage().stream().anyMatch(o -> o.oid() == s.oid() && o.file() != s.file()));
  }

  private static Set<Integer> doubtful(Fingerprint old, PgTable table) {
    Fingerprint now = table.print();
    boolean rewritten = wasRewritten(old, now);
    // With columns both added and dropped, only names tell which a row in the log had.
    boolean dropped =
        old.lastNumber() - old.columns().size() != now.lastNumber() - now.columns().size();
    boolean repartitioned = !old.storageOids().equals(now.storageOids());
    Set<Integer> doubtful =
        new TreeSet<>(old.keyObject() == now.keyObject() ? List.of() : now.key());
    for (Fingerprint.Column column : now.columns()) {
      Fingerprint.Column before = old.column(column.number()).orElse(null);
      boolean doubt =
          before == null
              ? rewritten || dropped || repartitioned || !column.meaning().isEmpty()
              : ((rewritten || mayBeMistaken(column, old, now))
                      && !before.version().equals(column.version()))
                  || !before.meaning().equals(column.meaning())
                  || !printsAlike(before.type(), column.type());
      if (doubt) {
        doubtful.add(column.number());
      }
    }
    // A rewritten partition is read again anyway.
    boolean lapsed =
        now.publication().mayHaveLapsedSince(old.publication(), rewritten && !table.partitioned());
    // The same keys may now belong to other rows, which only the rest of each row can show.
    if (lapsed || now.key().stream().anyMatch(doubtful::contains)) {
      now.columns().forEach(column -> doubtful.add(column.number()));
    }
    return doubtful;
  }

  /**
   * Whether counting cannot find an old column in the log's list: one before it was dropped, and
   * one after it came or went. See {@link Alignment}.
   */
  private static boolean mayBeMistaken(
      Fingerprint.Column column, Fingerprint old, Fingerprint now) {
    List<Integer> dropped =
        old.columns().stream()
            .map(Fingerprint.Column::number)
            .filter(number -> now.column(number).isEmpty())
            .toList();
    return dropped.stream().anyMatch(number -> number < column.number())
        && (now.lastNumber() > old.lastNumber()
            || dropped.stream().anyMatch(number -> number > column.number()));
  }

  private static boolean printsAlike(long before, long after) {
    return before == after
        || (PLAIN_TEXT.contains(PgType.Kind.of(before))
            && PLAIN_TEXT.contains(PgType.Kind.of(after)));
  }

  /** The rows of the partitions that came, went, or were truncated or attached again. */
  private static Optional<Drift.RowFilter> staleRows(Fingerprint old, PgTable table) {
    List<Fingerprint.Storage> gone = without(old.storage(), table.print().storage());
    List<Fingerprint.Storage> come = without(table.print().storage(), old.storage());
    if (gone.isEmpty() && come.isEmpty()) {
      return Optional.empty();
    }
    String condition =
        Stream.concat(gone.stream(), come.stream())
            .map(s -> "(" + withoutLostParents(s.condition(), table.print()) + ")")
            .distinct()
            .collect(joining(" OR "));
    List<Integer> columns =
        table.pgColumns().stream()
            .filter(c -> c.isNamedIn(condition))
            .map(PgColumn::number)
            .toList();
    return Optional.of(new Drift.RowFilter(new RowCondition(condition), columns, gone.isEmpty()));
  }

  /**
   * A hash partition's condition names its parent, and fails once that is dropped. Such a test
   * becomes one that takes the same arguments and always passes: reading too many rows again is
   * safe.
   */
  private static String withoutLostParents(String condition, Fingerprint now) {
    return HASH_TEST
        .matcher(condition)
        .replaceAll(
            test ->
                now.storage().stream().anyMatch(s -> s.condition().contains(test.group()))
                    ? "$0"
                    : "0 <= pg_catalog.num_nulls($1");
  }

  /**
   * Conditions are not compared: the default partition's changes with its siblings, and its rows do
   * not.
   */
  private static List<Fingerprint.Storage> without(
      List<Fingerprint.Storage> all, List<Fingerprint.Storage> others) {
    Function<Fingerprint.Storage, String> identity =
        s -> s.oid() + " " + s.file() + " " + s.attachment();
    Set<String> known = others.stream().map(identity).collect(Collectors.toSet());
    return all.stream().filter(s -> !known.contains(identity.apply(s))).toList();
  }

  private static List<String> shape(Fingerprint print) {
    return print.columns().stream().map(c -> c.number() + " " + c.type() + " " + c.name()).toList();
  }
}
