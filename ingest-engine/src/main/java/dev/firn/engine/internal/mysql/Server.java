package dev.firn.engine.internal.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Polling;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/** A server's settings and the state of its binlog, asked over one session. Any thread may ask. */
final class Server implements AutoCloseable {
  static final Duration COMMIT_PATIENCE = Duration.ofSeconds(15);
  private static final String VARIABLES =
      """
      SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'binlog_format', 'binlog_row_image',
        'binlog_row_value_options', 'gtid_mode', 'server_id', 'server_uuid', 'lower_case_table_names',
        'log_slave_updates', 'log_replica_updates', 'gtid_slave_pos', 'binlog_expire_logs_seconds',
        'expire_logs_days', 'innodb_native_foreign_keys')
      """;

  private final Session session;
  private final Map<String, String> variables;
  private final Charsets charsets;
  private final boolean foldsNames;

  private Server(Session session) {
    this.session = session;
    this.variables = session.show(VARIABLES);
    this.charsets = new Charsets(session);
    this.foldsNames = !variable("lower_case_table_names").equals("0");
  }

  static Server connect(MySqlSettings settings) {
    Session session = Session.open(settings);
    try {
      return new Server(session);
    } catch (RuntimeException e) {
      session.close();
      throw e;
    }
  }

  Session session() {
    return session;
  }

  MySqlSettings settings() {
    return session.settings();
  }

  Charsets charsets() {
    return charsets;
  }

  boolean isMariaDb() {
    return session.isMariaDb();
  }

  /** As of the connection's start. Empty if the server has no such variable. */
  String variable(String name) {
    return variables.getOrDefault(name, "");
  }

  /** Tells it from its replicas. */
  String identity() {
    return variable(isMariaDb() ? "server_id" : "server_uuid");
  }

  boolean hasGtids() {
    return isMariaDb() || variable("gtid_mode").equals("ON");
  }

  /**
   * MySQL 9.6 carries out foreign keys above InnoDB, where the binlog sees them. That holds only
   * for its own sessions: see {@link RowsEvent#mayCascadeUnlogged}.
   */
  boolean logsOwnCascades() {
    return variable("innodb_native_foreign_keys").equals("OFF");
  }

  ReplicaState replicaState() {
    return new ReplicaState(
        isMariaDb() ? session.value("SELECT @@global.gtid_slave_pos") : "",
        !variable("log_slave_updates").equals("OFF"));
  }

  /** A table's name in the form in which the server compares it. */
  TableName fold(String database, String table) {
    return foldsNames
        ? new TableName(database.toLowerCase(Locale.ROOT), table.toLowerCase(Locale.ROOT))
        : new TableName(database, table);
  }

  Progress progress(String position) {
    return Position.parse(position, isMariaDb()).progress();
  }

  /** The end of each file of the binlog, the oldest first. */
  List<Coordinates> files() {
    return session.query(
        "SHOW BINARY LOGS", row -> new Coordinates(row.getString(1), row.getLong(2)));
  }

  /**
   * It is past every transaction that a reader can see, and maybe some that are still committing.
   */
  Coordinates end() {
    return status(row -> new Coordinates(row.getString(1), row.getLong(2)));
  }

  <T> T status(Session.RowReader<T> reader) {
    boolean renamed = !isMariaDb() && !variable("version").matches("8\\.[01]\\..*");
    return session.query(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", reader).get(0);
  }

  /** It is past every transaction whose commit has returned. */
  Progress mark(boolean gtids) {
    return gtids
        ? progress(
            session.value("SELECT @@global." + (isMariaDb() ? "gtid_binlog_pos" : "gtid_executed")))
        : end();
  }

  /**
   * Like {@link #mark}, but also past any transaction that the log has and that is still
   * committing.
   */
  Progress furthest(boolean gtids) {
    if (!gtids || isMariaDb()) {
      return mark(gtids);
    }
    List<String> sets = new ArrayList<>(committingGtids());
    sets.add(session.value("SELECT @@global.gtid_executed"));
    sets.remove("");
    return progress(String.join(",", sets));
  }

  /** The earliest position that can still be read. */
  Progress start(boolean gtids, List<Coordinates> files) {
    Coordinates first = files.get(0).at(Coordinates.FIRST_OFFSET);
    if (!gtids) {
      return first;
    }
    return isMariaDb()
        ? gtidsAt(first)
            .orElseThrow(
                () ->
                    new FirnException.OutsideFailure(
                        "%s of %s cannot be read, or has just been purged. Nothing is lost; try again."
                            .formatted(first.file(), settings())))
        : progress(session.value("SELECT @@global.gtid_purged"));
  }

  /** Only MariaDB can tell. Empty if no event starts there. */
  Optional<Progress> gtidsAt(Coordinates place) {
    return session
        .query(
            "SELECT BINLOG_GTID_POS(%s, %s)".formatted(Sql.literal(place.file()), place.offset()),
            row -> Optional.ofNullable(row.getString(1)))
        .get(0)
        .map(this::progress);
  }

  /**
   * A recent position, all of whose transactions a snapshot will see from now on. Empty if none was
   * found in time.
   */
  Optional<Progress> visible(boolean gtids, Duration patience) {
    Progress mark = mark(gtids);
    return mark instanceof GtidSet || awaitCommits(patience) ? Optional.of(mark) : Optional.empty();
  }

  /**
   * A transaction is written to the log before others see it. Waits for those that are written by
   * now, and returns whether they were done in time.
   */
  boolean awaitCommits(Duration patience) {
    BooleanSupplier done;
    if (isMariaDb()) {
      Coordinates end = end();
      done =
          () -> {
            Map<String, String> last = session.show("SHOW STATUS LIKE 'binlog_snapshot_%'");
            return progress(
                    last.get("binlog_snapshot_file") + ":" + last.get("binlog_snapshot_position"))
                .covers(end);
          };
    } else if (hasGtids()) {
      List<String> committing = committingGtids();
      done = () -> Collections.disjoint(committing, committingGtids());
    } else {
      // A transaction counts as anonymous from its write to the log until its commit.
      done =
          () ->
              session
                  .show("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
                  .containsValue("0");
    }
    return Polling.until(done, patience, Duration.ofMillis(1));
  }

  @Override
  public void close() {
    session.close();
  }

  /** The server lists them as in a set, each with a mark and its thread. */
  private List<String> committingGtids() {
    List<String> gtids = new ArrayList<>();
    for (String entry :
        session.value("SELECT @@global.gtid_owned").replaceAll("\\s", "").split(",", -1)) {
      String[] parts = entry.split(":", -1);
      String source = parts[0];
      for (String part : Arrays.asList(parts).subList(1, parts.length)) {
        if (part.contains("#")) {
          gtids.add(source + ":" + part.substring(0, part.indexOf('#')));
        } else {
          source = parts[0] + ":" + part;
        }
      }
    }
    return gtids;
  }
}
