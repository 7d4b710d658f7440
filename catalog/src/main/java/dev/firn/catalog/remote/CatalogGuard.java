package dev.firn.catalog.remote;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.internal.client.ClientFailureTranslator;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.catalog.storage.RoutingFileIO;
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
final class CatalogGuard {
  private final String subject;
  private final ClientFailureTranslator failures;
  private final boolean rest;

  /** Whether calls wait for a service, other than through the {@link RequestLimit}. */
  private final boolean waits;

  private volatile boolean wasAuthorized;

  CatalogGuard(RemoteLake lake) {
    this.subject = "The catalog " + lake;
    this.failures = new ClientFailureTranslator(lake.properties());
    this.rest = lake.catalogType() == RemoteLake.CatalogType.REST;
    this.waits = !rest && lake.catalogType() != RemoteLake.CatalogType.JDBC;
  }

  /**
   * Runs work that expects no regular response from the catalog, so every exception is translated.
   */
  <T> T call(Supplier<T> work) {
    try {
      return work.get();
    } catch (RuntimeException | LinkageError e) {
      throw failures.translate(subject, e);
    }
  }

  CloseableCatalog wrapCatalog(Catalog catalog, LakeStorage storage) {
    if (!(catalog instanceof SupportsNamespaces)) {
      close(catalog, storage);
      throw new FirnException.BadSettings(
          subject + " has no namespaces, which Firn needs. Choose another catalog-impl.");
    }
    return CallInterceptor.proxy(
        catalog,
        CloseableCatalog.class,
        call -> {
          if (call.is("close")) {
            close(catalog, storage);
            return null;
          }
          Object result = guarded(call);
          storage.usage().record();
          for (Object argument : call.arguments()) {
            if (argument instanceof TableIdentifier id) {
              return wrapResult(result, catalog, id);
            }
          }
          return result;
        });
  }

  /** Wraps the tables, and the builders of tables, that the catalog returns. */
  private @Nullable Object wrapResult(
      @Nullable Object result, Catalog catalog, TableIdentifier id) {
    if (result instanceof Catalog.TableBuilder builder) {
      return CallInterceptor.proxy(
          builder, Catalog.TableBuilder.class, call -> wrapResult(guarded(call), catalog, id));
    }
    if (!(result instanceof BaseTable table)) {
      return result;
    }
    if (rest && table.io() instanceof RoutingFileIO files) {
      files.renewWith(
          () -> {
            catalog.invalidateTable(id);
            return catalog.loadTable(id).io();
          });
    }
    // A plain table: scans are planned here, and no report of them goes to the server.
    return new BaseTable(
        CallInterceptor.proxy(
            table.operations(),
            TableOperations.class,
            call ->
                rest && call.is("commit")
                    ? RestCatalogs.commitFrom(
                        (TableMetadata) requireNonNull(call.arguments().get(0)),
                        () -> guarded(call))
                    : guarded(call)),
        "firn." + id);
  }

  private @Nullable Object guarded(CallInterceptor.Call call) {
    if (waits && (call.is("loadTable") || call.is("refresh") || call.is("commit"))) {
      Overlap.beforeWaiting();
    }
    try {
      Object result = call.proceed();
      wasAuthorized = true;
      return result;
    } catch (RuntimeException | LinkageError e) {
      throw translate(e, call.is("commit"));
    }
  }

  /** Translates the failure of a commit that has not gone through a table's operations. */
  RuntimeException translateCommitFailure(RuntimeException failure) {
    return translate(failure, true);
  }

  private RuntimeException translate(Throwable failure, boolean ofCommit) {
    if (failure instanceof RuntimeException answer
        && Failures.isCatalogResponse(failure)
        && Failures.findFirnException(failure).isEmpty()) {
      return answer;
    }
    // Both may pass with a retry: a token may have expired, and some servers reject a commit that
    // lost a race as malformed.
    boolean retryable =
        (failure instanceof NotAuthorizedException && wasAuthorized)
            || (failure instanceof BadRequestException && ofCommit);
    return retryable ? failures.outage(subject, failure) : failures.translate(subject, failure);
  }

  private void close(Catalog catalog, LakeStorage storage) {
    try (storage) {
      if (catalog instanceof AutoCloseable closeable) {
        closeable.close();
      }
    } catch (Exception e) {
      throw failures.outage(subject, e);
    }
  }
}
