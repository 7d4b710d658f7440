package dev.firn.catalog.remote;

import static java.util.stream.Collectors.toSet;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.apache.iceberg.MetadataUpdate;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.UpdateRequirement;
import org.apache.iceberg.catalog.TableCommit;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.BadRequestException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.ForbiddenException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotAuthorizedException;
import org.apache.iceberg.exceptions.RESTException;
import org.apache.iceberg.rest.Endpoint;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.rest.responses.ConfigResponse;

/**
 * Commits several tables through a REST catalog's {@code commitTransaction}.
 *
 * <p>The reply has no body, and its yes is not taken on trust. Iceberg's reference server checks
 * all tables and then commits them one by one. It skips a table that has changed in between, and
 * still reports success.
 *
 * <p>A server may list the endpoint and refuse it, or limit the size of a transaction, and no reply
 * says so in a standard way. So after a few failures in a row, transactions of that size pause.
 */
final class RestTransactions implements CatalogTransactions {
  private static final int MAX_FAILURES = 3;
  private static final Duration PAUSE = Duration.ofMinutes(5);

  /** A server may work through the tables in turn, so the timeout counts for each so many. */
  private static final int TABLES_PER_TIMEOUT = 50;

  private record Commit(
      TableIdentifier identifier,
      List<UpdateRequirement> requirements,
      List<MetadataUpdate> updates)
      implements TableCommit {}

  private final RESTCatalog catalog;
  private final UnaryOperator<RuntimeException> translate;
  private volatile boolean unsupported;
  private int failures;
  private int smallestFailed = Integer.MAX_VALUE;
  private long failedAtNanos;

  RestTransactions(RESTCatalog catalog, UnaryOperator<RuntimeException> translate) {
    this.catalog = catalog;
    this.translate = translate;
  }

  /** A server that lists no endpoints has, by the specification, a default set with this one. */
  static boolean areOffered(ConfigResponse config) {
    return config.endpoints().isEmpty()
        || config.endpoints().contains(Endpoint.V1_COMMIT_TRANSACTION);
  }

  @Override
  public StagedChange stage(
      TableIdentifier table, TableOperations operations, TableMetadata base, TableMetadata next) {
    for (MetadataUpdate snapshot : RestCatalogs.updatesAhead(next.changes())) {
      RestCatalogs.sendOnly(List.of(snapshot), () -> operations.commit(base, next));
    }
    return new StagedChange(table, operations, base, next, null);
  }

  @Override
  public TransactionResult commit(List<StagedChange> changes, Duration timeout) {
    CompletableFuture<TransactionResult> reply =
        CompletableFuture.supplyAsync(
            () -> send(changes), task -> DaemonThreads.newThread("firn-transaction", task).start());
    if (!timeout.equals(NO_TIMEOUT)) {
      reply.completeOnTimeout(
          new TransactionResult(
              TransactionResult.Answer.UNKNOWN,
              new CommitStateUnknownException(new TimeoutException("No answer in time")),
              changes.stream().map(StagedChange::table).collect(toSet())),
          timeout.multipliedBy(1 + changes.size() / TABLES_PER_TIMEOUT).toMillis(),
          TimeUnit.MILLISECONDS);
    }
    TransactionResult result = reply.join();
    record(result, changes.size());
    return result;
  }

  @Override
  public void commitAlone(StagedChange change) {
    RestCatalogs.sendOnly(
        RestCatalogs.decidingUpdates(change.next().changes()),
        () -> change.operations().commit(change.base(), change.next()));
  }

  @Override
  public boolean confirmsEveryChange() {
    return false;
  }

  @Override
  public boolean mayDropTransactions() {
    return true;
  }

  @Override
  public synchronized boolean accepts(int tables) {
    return !unsupported
        && (failures < MAX_FAILURES
            || tables < smallestFailed
            || System.nanoTime() - failedAtNanos > PAUSE.toNanos());
  }

  private TransactionResult send(List<StagedChange> changes) {
    try {
      post(changes);
      return TransactionResult.ACCEPTED;
    } catch (CommitFailedException e) {
      return TransactionResult.refused(e);
    } catch (UnsupportedOperationException e) {
      // The server has answered 501.
      unsupported = true;
      return TransactionResult.refused(translate.apply(e));
    } catch (RuntimeException e) {
      return isRefusal(e)
          ? TransactionResult.refused(translate.apply(e))
          : TransactionResult.unknown(translate.apply(e));
    }
  }

  private void post(List<StagedChange> changes) {
    OptionalUpdates optional = new OptionalUpdates();
    changes.forEach(change -> optional.add(change.base(), change.next().changes()));
    optional.send(
        isSent -> {
          catalog.commitTransaction(changes.stream().map(each -> toCommit(each, isSent)).toList());
          return null;
        });
  }

  /** A conflict is the tables' own affair, and says nothing of the server. */
  private synchronized void record(TransactionResult result, int tables) {
    if (result.failure() == null) {
      failures = 0;
      smallestFailed = Integer.MAX_VALUE;
    } else if (!(result.failure() instanceof CommitFailedException)) {
      failures++;
      smallestFailed = Math.min(smallestFailed, tables);
      failedAtNanos = System.nanoTime();
    }
  }

  private static TableCommit toCommit(StagedChange change, Predicate<MetadataUpdate> isSent) {
    List<MetadataUpdate> updates = change.next().changes();
    return new Commit(
        change.table(),
        RestCatalogs.requirements(change.base(), updates),
        RestCatalogs.decidingUpdates(updates).stream().filter(isSent).toList());
  }

  /**
   * An answer from 400 to 499, except for those that pass: 408 and 429. If a 401 is not only about
   * this endpoint, the loads that follow fail too.
   */
  static boolean isRefusal(RuntimeException failure) {
    return failure instanceof BadRequestException
        || failure instanceof IllegalArgumentException
        || failure instanceof NotAuthorizedException
        || failure instanceof ForbiddenException
        || failure instanceof NoSuchTableException
        || (failure instanceof RESTException
            && String.valueOf(failure.getMessage())
                .matches("(?s)Unable to process \\(code: (?!408|429)4\\d\\d,.*"));
  }
}
