package dev.firn.engine.context;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.failure.ServerErrorException;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import dev.firn.writer.table.OutsideChanges;
import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import java.util.zip.ZipException;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.ServiceUnavailableException;
import org.apache.iceberg.jdbc.UncheckedInterruptedException;
import org.apache.iceberg.jdbc.UncheckedSQLException;
import org.jspecify.annotations.Nullable;

/** Tells the failures of one table from those of the whole pipeline. */
public final class TableFailures {
  /** The libraries that read the lake's files, and so are the ones to find one damaged. */
  private static final List<String> FORMAT_PACKAGES =
      List.of("org.apache.avro.", "org.apache.parquet.", "com.fasterxml.jackson.");

  /** A suppressed note with the name of a history, which leaves the failure's type as it is. */
  private static final class OfHistory extends Exception {
    private static final long serialVersionUID = 1L;

    OfHistory(String history) {
      super(history, null, false, false);
    }
  }

  private TableFailures() {}

  /** Has {@link #explain} give the remedies for a history table, and not those for its table. */
  public static void markAsOfHistory(RuntimeException failure, String history) {
    failure.addSuppressed(new OfHistory(history));
  }

  /**
   * Whether a failure of the work on one table leaves the others able to go on, as a damaged file
   * or a missing right does. An outage of the source, the catalog or the storage does not. If what
   * looks like one table's trouble is the whole lake's, the next checkpoint fails as well. So an
   * answer of 500 or above counts too, although its table is parked only once the lake is seen to
   * work otherwise.
   */
  public static boolean concernsOneTable(RuntimeException failure) {
    if (tableOf(failure).isPresent()
        || failure.getCause() instanceof OutsideChanges.Conflict
        || Failures.isServerError(failure)) {
      return true;
    }
    Optional<FirnException> explained = Failures.findFirnException(failure);
    if (explained.isPresent()) {
      return !(explained.get() instanceof FirnException.OutsideFailure);
    }
    if (failure instanceof UncheckedIOException) {
      return causes(failure).anyMatch(TableFailures::isAboutOneFile);
    }
    return causes(failure).noneMatch(TableFailures::isAboutAllTables);
  }

  /** The failures that name a table: this one, and those that it wraps or has suppressed. */
  public static List<RuntimeException> namingTables(Throwable failure) {
    List<RuntimeException> found = new ArrayList<>();
    collect(failure, Collections.newSetFromMap(new IdentityHashMap<>()), found);
    return found;
  }

  public static Optional<TableName> tableOf(Throwable failure) {
    if (failure instanceof TableUnavailableException unavailable) {
      return Optional.of(unavailable.table());
    }
    if (failure instanceof TableOutOfSyncException lost) {
      return Optional.of(lost.table());
    }
    return failure instanceof ParkTableException park
        ? Optional.of(park.table())
        : Optional.empty();
  }

  /**
   * Whole sentences for a failure that {@link #concernsOneTable}. The text of an unknown exception
   * may quote a row, so it is left out.
   */
  public static String explain(RuntimeException failure) {
    if (Failures.isServerError(failure)) {
      return "The catalog or the store fails for this table, and works otherwise: %s. Nothing is lost, and it comes back by itself once they are mended."
          .formatted(describeAnswer(failure));
    }
    Optional<FirnException> explained = Failures.findFirnException(failure);
    if (explained.isPresent()) {
      return String.valueOf(explained.get().getMessage());
    }
    String cause =
        failure instanceof UncheckedIOException || Failures.isCatalogResponse(failure)
            ? Failures.describe(failure)
            : failure.getClass().getSimpleName() + ", which Firn's log has in full";
    for (Throwable note : failure.getSuppressed()) {
      if (note instanceof OfHistory) {
        return "The history %1$s cannot be kept up to date: %2$s. Mend the rights, restore a damaged file, or turn history off. If a file of that history is lost for good, drop only %1$s, which then begins anew without its earlier versions."
            .formatted(note.getMessage(), cause);
      }
    }
    return "Its table in the lake cannot be read or written: %s. Mend the rights, or restore a damaged file; or else drop that table, and Firn copies it anew."
        .formatted(cause);
  }

  /** What the catalog or the store has said, without the remedy that Firn has added to it. */
  public static String describeAnswer(RuntimeException failure) {
    return Failures.describe(
        causes(failure).filter(ServerErrorException.class::isInstance).findAny().orElse(failure));
  }

  private static void collect(
      @Nullable Throwable failure, Set<Throwable> seen, List<RuntimeException> found) {
    if (failure == null || !seen.add(failure)) {
      return;
    }
    if (failure instanceof RuntimeException unchecked && tableOf(failure).isPresent()) {
      found.add(unchecked);
    }
    collect(failure.getCause(), seen, found);
    for (Throwable other : failure.getSuppressed()) {
      collect(other, seen, found);
    }
  }

  private static Stream<Throwable> causes(Throwable failure) {
    return Stream.iterate(failure, cause -> cause != null, Throwable::getCause);
  }

  private static boolean isAboutOneFile(Throwable cause) {
    return cause instanceof FileNotFoundException
        || cause instanceof AccessDeniedException
        || cause instanceof EOFException
        || cause instanceof ZipException
        || FORMAT_PACKAGES.stream().anyMatch(cause.getClass().getName()::startsWith);
  }

  private static boolean isAboutAllTables(Throwable cause) {
    return cause instanceof CancellationException
        || cause instanceof OutOfMemoryException
        || cause instanceof ServiceUnavailableException
        || cause instanceof UncheckedSQLException
        || cause instanceof UncheckedInterruptedException
        || cause instanceof CommitFailedException
        || cause instanceof CommitStateUnknownException
        || (cause instanceof UncheckedIOException io && !concernsOneTable(io));
  }
}
