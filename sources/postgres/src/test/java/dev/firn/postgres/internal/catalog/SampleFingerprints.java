package dev.firn.postgres.internal.catalog;

import dev.firn.postgres.types.PostgresType;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Fingerprints of a table of integers whose first column is its key. */
public final class SampleFingerprints {
  public static final long INT4 = 23;

  private SampleFingerprints() {}

  /** Takes the columns' names by number, with a dash for one that was dropped. */
  public static PostgresFingerprint of(String names) {
    List<PostgresFingerprint.Column> columns = new ArrayList<>();
    String[] all = names.split(" ", -1);
    for (int i = 0; i < all.length; i++) {
      if (!all[i].equals("-")) {
        columns.add(new PostgresFingerprint.Column(i + 1, all[i], INT4, "1", false, ""));
      }
    }
    return new PostgresFingerprint(
        1,
        2,
        List.of(1),
        3,
        all.length,
        columns,
        List.of(new PostgresFingerprint.Storage(1, 1, "", "true")),
        PublicationFingerprint.NONE);
  }

  static PostgresFingerprint with(
      PostgresFingerprint print, PostgresFingerprint.Storage... storage) {
    return new PostgresFingerprint(
        1,
        2,
        print.key(),
        3,
        print.lastColumnNumber(),
        print.columns(),
        List.of(storage),
        PublicationFingerprint.NONE);
  }

  public static PostgresFingerprint with(
      PostgresFingerprint print, PostgresFingerprint.Column changed) {
    List<PostgresFingerprint.Column> columns =
        print.columns().stream().map(c -> c.number() == changed.number() ? changed : c).toList();
    return new PostgresFingerprint(
        1,
        2,
        print.key(),
        3,
        print.lastColumnNumber(),
        columns,
        print.storage(),
        PublicationFingerprint.NONE);
  }

  public static PostgresTable table(PostgresFingerprint print) {
    PostgresType type = new PostgresType(PostgresType.Kind.INT4, -1, (char) 0);
    List<PostgresColumn> columns =
        print.columns().stream()
            .map(
                c -> new SourceColumn(c.number(), c.name(), "int", type.icebergType(), true, false))
            .map(column -> new PostgresColumn(column, type, "::int", null, null, null))
            .toList();
    boolean partitioned = print.storage().stream().noneMatch(part -> part.oid() == print.oid());
    return new PostgresTable(
        new TableName("public", "t"),
        1,
        partitioned,
        columns,
        print.key(),
        Optional.empty(),
        print,
        ReadScope.UNRESTRICTED,
        TableAccess.FULL,
        List.of());
  }
}
