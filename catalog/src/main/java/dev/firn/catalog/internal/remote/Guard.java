package dev.firn.catalog.internal.remote;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.ClientFailures;
import dev.firn.catalog.internal.Failures;
import dev.firn.catalog.internal.storage.Storage;
import dev.firn.catalog.internal.storage.TableStorage;
import java.util.function.Supplier;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.BadRequestException;
import org.apache.iceberg.exceptions.NotAuthorizedException;
import org.jspecify.annotations.Nullable;

/**
 * Wraps a remote catalog and its tables to translate their failures. Each client has exceptions of
 * its own, some with a password in their message. Callers see only Iceberg's regular responses,
 * such as "no such table" or "commit refused", and {@link FirnException}.
 */
final class Guard {
  private final String subject;
  private final ClientFailures failures;
  private final boolean rest;
  private volatile boolean wasLetIn;

  Guard(RemoteLake lake) {
    this.subject = "The catalog " + lake;
    this.failures = new ClientFailures(lake.properties());
    this.rest = lake.kind() == RemoteLake.Kind.REST;
  }

  /**
   * Runs work that expects no regular response from the catalog, so every exception is translated.
   */
  <T> T call(Supplier<T> work) {
    try {
      return work.get();
    } catch (RuntimeException | LinkageError e) {
      throw failures.explain(subject, e);
    }
  }

  OpenCatalog around(Catalog catalog, Storage storage) {
    if (!(catalog instanceof SupportsNamespaces)) {
      close(catalog, storage);
      throw new FirnException.BadSettings(
          subject + " has no namespaces, which Firn needs. Choose another catalog-impl.");
    }
    return Interposed.before(
        catalog,
        OpenCatalog.class,
        call -> {
          if (call.is("close")) {
            close(catalog, storage);
            return null;
          }
          Object result = guarded(call);
          for (Object argument : call.arguments()) {
            if (argument instanceof TableIdentifier id) {
              return wrap(result, catalog, id);
            }
          }
          return result;
        });
  }

  /** Wraps the tables, and the builders of tables, that the catalog returns. */
  private @Nullable Object wrap(@Nullable Object result, Catalog catalog, TableIdentifier id) {
    if (result instanceof Catalog.TableBuilder builder) {
      return Interposed.before(
          builder, Catalog.TableBuilder.class, call -> wrap(guarded(call), catalog, id));
    }
    if (!(result instanceof BaseTable table)) {
      return result;
    }
    if (rest && table.io() instanceof TableStorage files) {
      files.renewWith(
          () -> {
            catalog.invalidateTable(id);
            return catalog.loadTable(id).io();
          });
    }
    // A plain table: scans are planned here, and no report of them goes to the server.
    return new BaseTable(
        Interposed.before(
            table.operations(),
            TableOperations.class,
            call ->
                rest && call.is("commit")
                    ? RestCatalogs.committing(
                        (TableMetadata) requireNonNull(call.arguments().get(0)),
                        () -> guarded(call))
                    : guarded(call)),
        "firn." + id);
  }

  private @Nullable Object guarded(Interposed.Call call) {
    try {
      Object result = call.proceed();
      wasLetIn = true;
      return result;
    } catch (RuntimeException | LinkageError e) {
      if (e instanceof RuntimeException answer
          && Failures.isAnswer(e)
          && Failures.explanation(e).isEmpty()) {
        throw answer;
      }
      // Both may pass with a retry: a token may have expired, and some servers reject a commit that
      // lost a race as malformed.
      boolean retryable =
          (e instanceof NotAuthorizedException && wasLetIn)
              || (e instanceof BadRequestException && call.is("commit"));
      throw retryable ? failures.outage(subject, e) : failures.explain(subject, e);
    }
  }

  private void close(Catalog catalog, Storage storage) {
    try (storage) {
      if (catalog instanceof AutoCloseable closeable) {
        closeable.close();
      }
    } catch (Exception e) {
      throw failures.outage(subject, e);
    }
  }
}
