package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Fingerprints of a table of integers whose first column is its key. */
final class Prints {
  static final long INT4 = 23;

  private Prints() {}

  /** Takes the columns' names by number, with a dash for one that was dropped. */
  static Fingerprint of(String names) {
    List<Fingerprint.Column> columns = new ArrayList<>();
    String[] all = names.split(" ", -1);
    for (int i = 0; i < all.length; i++) {
      if (!all[i].equals("-")) {
        columns.add(new Fingerprint.Column(i + 1, all[i], INT4, "1", false, ""));
      }
    }
    return new Fingerprint(
        1,
        2,
        List.of(1),
        3,
        all.length,
        columns,
        List.of(new Fingerprint.Storage(1, 1, "", "true")),
        PublicationTrace.NONE);
  }

  static Fingerprint with(Fingerprint print, Fingerprint.Storage... storage) {
    return new Fingerprint(
        1,
        2,
        print.key(),
        3,
        print.lastNumber(),
        print.columns(),
        List.of(storage),
        PublicationTrace.NONE);
  }

  static Fingerprint with(Fingerprint print, Fingerprint.Column changed) {
    List<Fingerprint.Column> columns =
        print.columns().stream().map(c -> c.number() == changed.number() ? changed : c).toList();
    return new Fingerprint(
        1, 2, print.key(), 3, print.lastNumber(), columns, print.storage(), PublicationTrace.NONE);
  }

  static PgTable table(Fingerprint print) {
    PgType type = new PgType(PgType.Kind.INT4, -1, (char) 0);
    List<PgColumn> columns =
        print.columns().stream()
            .map(
                c -> new SourceColumn(c.number(), c.name(), "int", type.icebergType(), true, false))
            .map(column -> new PgColumn(column, type, "::int", null, null, null))
            .toList();
    boolean partitioned = print.storage().stream().noneMatch(part -> part.oid() == print.oid());
    return new PgTable(
        new TableName("public", "t"),
        1,
        partitioned,
        columns,
        print.key(),
        Optional.empty(),
        print,
        ReadScope.WHOLE,
        List.of());
  }
}
