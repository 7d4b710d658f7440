package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.context.TableFailures;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reports each table once, and keeps one table's failure from ending the comparison. */
final class TableReports {
  private static final Logger LOG = LoggerFactory.getLogger(TableReports.class);

  private final Consumer<VerifyResult> report;
  private final Set<TableName> reported = new HashSet<>();

  TableReports(Consumer<VerifyResult> report) {
    this.report = report;
  }

  boolean has(TableName table) {
    return reported.contains(table);
  }

  void add(TableName table, VerifyResult result) {
    if (reported.add(table)) {
      report.accept(result);
    }
  }

  /** Counts a table as reported, whose result somebody else will report. */
  void leaveToCaller(TableName table) {
    reported.add(table);
  }

  /** Reports a table as unreadable, or throws a failure that would hit the next table too. */
  void addFailure(TableName table, String name, RuntimeException failure) {
    add(table, VerifyResult.unreadable(name, asTableFailure(failure).orElseThrow(() -> failure)));
  }

  /** Runs a step for one table. If that table cannot be read, reports so and returns false. */
  boolean isolate(TableName table, String name, Runnable step) {
    try {
      step.run();
      return true;
    } catch (RuntimeException e) {
      addFailure(table, name, e);
      return false;
    }
  }

  /** Empty for a failure that would hit the next table too, such as a lost connection. */
  static Optional<FirnException> asTableFailure(RuntimeException failure) {
    if (failure instanceof TableUnavailableException unavailable) {
      return Optional.of(new FirnException.NeedsDecision(unavailable.reason()));
    }
    if (failure instanceof TableOutOfSyncException behind) {
      return Optional.of(
          new FirnException.OutsideFailure(
              "The log cannot be followed for it, because %s. Run firn sync first, or let the service catch up."
                  .formatted(behind.reason())));
    }
    if (failure instanceof SnapshotUnavailableException) {
      return Optional.of(new FirnException.OutsideFailure(String.valueOf(failure.getMessage())));
    }
    if (!TableFailures.concernsOneTable(failure)) {
      return Optional.empty();
    }
    return Failures.findFirnException(failure)
        .or(
            () -> {
              LOG.warn("A table cannot be read: {}.", Failures.describe(failure));
              return Optional.of(new FirnException.NeedsDecision(TableFailures.explain(failure)));
            });
  }
}
