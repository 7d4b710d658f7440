package dev.firn.mysql;

import static dev.firn.mysql.internal.sql.MySqlQuoting.identifier;
import static dev.firn.source.jdbc.JdbcSession.textOrEmpty;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.catalog.InformationSchemaTable;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.log.reader.BinlogFetcher;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.source.CheckFinding;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.SourceTable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** What Firn needs of a server, each with the setting or SQL that fixes it. */
final class MySqlRequirements {
  private static final Duration SHORT_RETENTION = Duration.ofDays(3);
  private static final String THEN_RECOPY =
      " If the lake has tables already, they may lack changes, so then run: firn recopy --all";

  private MySqlRequirements() {}

  /** The settings without which the log does not have every change. */
  static List<CheckFinding> checkSettings(MySqlServer server) {
    if (!server.variable("log_bin").equals("ON")) {
      return List.of(
          CheckFinding.failure(
              "log_bin",
              "The binlog is off. Put log_bin and a server_id into the server's option file, and"
                  + " restart it; on a managed service, turn on backups."
                  + THEN_RECOPY));
    }
    List<CheckFinding> findings = new ArrayList<>();
    // Later versions may drop a setting whose only value is the one needed.
    for (Map.Entry<String, String> needed :
        List.of(
            Map.entry("binlog_format", "ROW"),
            Map.entry("binlog_row_image", "FULL"),
            Map.entry("binlog_row_value_options", ""))) {
      String name = needed.getKey();
      String value = server.variable(name);
      if (!value.isEmpty()) {
        findings.add(
            value.equals(needed.getValue())
                ? CheckFinding.ok(name, "It is " + value + ".")
                : CheckFinding.failure(
                    name,
                    "%s is %s, so the log lacks values. Run SET %s %1$s = '%s'%s, and have the application connect anew."
                        .formatted(
                            name,
                            value,
                            server.isMariaDb() ? "GLOBAL" : "PERSIST",
                            needed.getValue(),
                            server.isMariaDb() ? ", put that into the option file too" : "")));
      }
    }
    if ((server.variable("log_slave_updates").equals("OFF")
            || server.variable("log_replica_updates").equals("OFF"))
        && isReplica(server)) {
      findings.add(
          CheckFinding.failure(
              "replica",
              "The server is a replica that does not log what it applies. Put log_slave_updates ="
                  + " ON into its option file, and restart it."
                  + THEN_RECOPY));
    } else if (server.variable("log_slave_updates").equals("OFF")
        && !server.variable("gtid_slave_pos").isEmpty()) {
      findings.add(
          CheckFinding.warning(
              "replica",
              "The server has been a replica, and does not log what it applies, so any change that"
                  + " it applies is a gap. If it still is one, put log_slave_updates = ON into its"
                  + " option file, and restart it."));
    }
    return findings;
  }

  /**
   * Any filter is a problem, even one that lets the tables' databases through. It judges a
   * statement by the session's default database, not by the table's.
   */
  static Optional<String> filterProblem(MySqlServer server) {
    boolean filters =
        server.binlogStatus(
            row -> !textOrEmpty(row, 3).isEmpty() || !textOrEmpty(row, 4).isEmpty());
    return filters
        ? Optional.of(
            "binlog_do_db or binlog_ignore_db is set, so a TRUNCATE from a session with another"
                + " default database can be missing from the log. Remove them from the server's"
                + " option file, and restart it."
                + THEN_RECOPY)
        : Optional.empty();
  }

  static List<CheckFinding> checkAll(MySqlServer server, List<SourceTable> tables, boolean gtids) {
    List<CheckFinding> findings = new ArrayList<>();
    findings.add(
        CheckFinding.ok(
            "version",
            "%s %s, %s TLS."
                .formatted(
                    server.isMariaDb() ? "MariaDB" : "MySQL",
                    server.variable("version"),
                    server.settings().sslMode().equals("disable") ? "without" : "with")));
    findings.addAll(checkSettings(server));
    if (server.variable("log_bin").equals("ON")) {
      findings.add(
          findingOrFailure(
              "grants",
              () -> {
                BinlogFetcher.fileCreationTime(server.settings(), server.binlogEnd().file());
                server.binlogFiles();
                return filterProblem(server)
                    .map(problem -> CheckFinding.failure("filters", problem))
                    .orElseGet(() -> CheckFinding.ok("grants", "The binlog can be read."));
              }));
      findings.add(
          gtids
              ? CheckFinding.ok("positions", "They are GTIDs, which hold on replicas too.")
              : CheckFinding.warning(
                  "positions",
                  "They are files and offsets, so a fail-over to a replica needs a new copy. With"
                      + " gtid_mode = ON, and source.positions left out, a new pipeline uses"
                      + " GTIDs."));
      findings.add(findingOrFailure("retention", () -> checkRetention(server)));
    }
    if (!server.hasGtids()) {
      findings.add(
          CheckFinding.warning(
              "gtid_mode",
              "Without GTIDs a copy can start only at a moment when no transaction is committing. A"
                  + " server that is never so quiet needs gtid_mode = ON."));
    }
    for (SourceTable table : tables) {
      if (table instanceof MySqlTable readable) {
        findings.addAll(checkTable(server, readable));
      }
    }
    return findings;
  }

  private static boolean isReplica(MySqlServer server) {
    if (server.isMariaDb()) {
      Map<String, String> status =
          server.session().show("SHOW GLOBAL STATUS LIKE 'Slaves_running'");
      return !status.getOrDefault("slaves_running", "0").equals("0");
    }
    boolean oldWords = server.variable("log_replica_updates").isEmpty();
    return server.session().hasRows(oldWords ? "SHOW SLAVE STATUS" : "SHOW REPLICA STATUS");
  }

  private static CheckFinding checkRetention(MySqlServer server) {
    String seconds = server.variable("binlog_expire_logs_seconds");
    Duration kept =
        Duration.ofSeconds(
            seconds.isEmpty()
                ? (long) (Double.parseDouble(server.variable("expire_logs_days")) * 86_400)
                : Long.parseLong(seconds));
    if (kept.isZero()) {
      return CheckFinding.ok(
          "retention",
          "The server itself removes no binlog. A managed service does, by its own setting; on"
              + " Amazon RDS: CALL mysql.rds_set_configuration('binlog retention hours', 168).");
    }
    String text =
        "The binlog is kept for %d hours. A longer pause or copy is a gap."
            .formatted(kept.toHours());
    return kept.compareTo(SHORT_RETENTION) >= 0
        ? CheckFinding.ok("retention", text)
        : CheckFinding.warning(
            "retention", text + " For a week, run: SET GLOBAL binlog_expire_logs_seconds = 604800");
  }

  private static List<CheckFinding> checkTable(MySqlServer server, MySqlTable table) {
    String name = table.name().toString();
    List<CheckFinding> findings = new ArrayList<>();
    Optional<CaptureObstacle> problem = table.whyNotCaptured();
    if (problem.isPresent()) {
      findings.add(
          CheckFinding.warning(
              name, "It is copied whole at each sync, because " + problem.get() + "."));
    }
    if (table.key().isEmpty()) {
      findings.add(
          CheckFinding.warning(
              name,
              "It has no key, so its copy is neither parallel nor resumable, and may lock it for a moment. Run: ALTER TABLE %s ADD PRIMARY KEY (…)"
                  .formatted(identifier(table.name()))));
    }
    if (!table.currentFingerprint().cascades().isEmpty()
        && (!server.logsCascades() || isReplica(server))) {
      findings.add(
          CheckFinding.warning(
              name,
              "Foreign keys cascade into it, which the server does not log%s. It is copied again after %s. To avoid that, make the keys RESTRICT, and have the application change its rows."
                  .formatted(
                      server.logsCascades() ? " if its primary is older than MySQL 9.6" : "",
                      table.catalog().cascades().stream()
                          .map(cascade -> cascade.describe("key changes"))
                          .distinct()
                          .sorted()
                          .collect(joining(" or ")))));
    }
    for (InformationSchemaTable.Column column : table.catalog().columns()) {
      ColumnDefinition definition = column.definition();
      if (definition.kind() == ColumnDefinition.Kind.TIME) {
        findings.add(
            CheckFinding.warning(
                name + "." + column.name(),
                "Times below zero or from 24 hours on are null in the lake, with their text in"
                    + " _rescued. If there are such, set the column's type to string."));
      }
    }
    return findings;
  }

  private static CheckFinding findingOrFailure(String subject, Supplier<CheckFinding> test) {
    try {
      return test.get();
    } catch (FirnException e) {
      return CheckFinding.failure(subject, String.valueOf(e.getMessage()));
    }
  }
}
