package dev.firn.engine.internal.postgres;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** The pipeline's publication. Firn changes it under a lock timeout, and never alters a table. */
final class Publication {
  /**
   * Whether publication p carries every change of its member r. Row filters came with version 15.
   */
  static final String UNFILTERED =
      """
      p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL
      """;

  private static final String BEGIN = "BEGIN READ WRITE; SET LOCAL lock_timeout = '5s'";
  private static final String OPTIONS =
      "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";

  private record Member(long oid, TableName name) {}

  private final Session session;
  private final String name;

  Publication(Session session, String name) {
    this.session = session;
    this.name = name;
  }

  /** Makes these the members, and returns whether that changed anything. */
  boolean publish(List<PgTable> tables) {
    String quoted = Sql.name(name);
    boolean exists =
        !session
            .query("SELECT FROM pg_publication WHERE pubname = " + Sql.literal(name), row -> true)
            .isEmpty();
    Set<Long> staying =
        tables.stream()
            .filter(table -> table.print().membership() != 0)
            .map(PgTable::oid)
            .collect(Collectors.toSet());
    List<String> leaving =
        members().stream()
            .filter(member -> !staying.contains(member.oid))
            .map(member -> "ONLY " + Sql.name(member.name))
            .toList();
    List<String> joining =
        tables.stream()
            .filter(table -> !staying.contains(table.oid()))
            .map(table -> "ONLY " + Sql.name(table.name()))
            .toList();
    // Each on its own: a table that lost its identity must leave even if another cannot join.
    if (!exists) {
      change("CREATE PUBLICATION " + quoted + " WITH " + OPTIONS);
    }
    if (!leaving.isEmpty()) {
      change("ALTER PUBLICATION " + quoted + " DROP TABLE " + String.join(", ", leaving));
    }
    if (!joining.isEmpty()) {
      // A table that cannot be read whole is refused here, before a slot holds the log for it.
      joining.forEach(table -> session.execute("SELECT FROM " + table + " LIMIT 0"));
      change(
          "ALTER PUBLICATION %1$s SET %2$s; ALTER PUBLICATION %1$s ADD TABLE %3$s"
              .formatted(quoted, OPTIONS, String.join(", ", joining)));
    }
    return !leaving.isEmpty() || !joining.isEmpty();
  }

  void drop() {
    change("DROP PUBLICATION IF EXISTS " + Sql.name(name));
  }

  private List<Member> members() {
    return session.query(
        """
        SELECT c.oid, n.nspname, c.relname FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
          JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = %s
        """
            .formatted(Sql.literal(name)),
        row -> new Member(row.getLong(1), new TableName(row.getString(2), row.getString(3))));
  }

  private void change(String sql) {
    if (session.value("SELECT pg_is_in_recovery()").equals("t")) {
      throw new FirnException.BadSettings(
          "The source is a standby, where Firn cannot change its publication. Run this on the"
              + " primary: "
              + sql
              + ";");
    }
    session.transaction(
        BEGIN,
        () -> {
          session.execute(sql);
          return true;
        });
  }
}
